package main

import (
	"os/exec"
	"time"

	"github.com/drawbridge/drawbridge/sandbox"
)

const smallTable = `import pandas as pd
table = pd.DataFrame({"kind": ["a", "b", "a"], "n": [1, 2, 3]})
print(table.n.sum())`

// largeTable prints how many nanoseconds its work took, after it has made its file.
const largeTable = `import io, time
import numpy as np, pandas as pd
n = np.arange(1_000_000)
made = pd.DataFrame({"id": n, "customer": n * 7919 % 50_000, "cents": n * 104729 % 90_000, "weight": n % 997 / 8})
made["region"] = np.array(["north", "south", "east", "west"])[n * 31 % 4]
file = io.BytesIO(made.to_csv(index=False).encode())
customers = pd.DataFrame({"customer": np.arange(50_000), "segment": np.arange(50_000) % 12})

began = time.monotonic_ns()
orders = pd.read_csv(file)
totals = orders.groupby(["customer", "region"]).agg(cents=("cents", "sum"), weight=("weight", "mean"))
joined = orders.merge(customers, on="customer").groupby("segment").cents.sum()
print(time.monotonic_ns() - began)`

// dataWork needs the data bundle, and a native Python with its packages.
func (b *bench) dataWork() {
	if *data == "" {
		return
	}
	s := must(sandbox.Open(b.ctx, sandbox.Options{Python: *data}))
	defer s.Close()
	natively := func(code string) string { return output(exec.Command(*native, "-c", code)) }

	t := compare(11, inSandbox(s, smallTable, nil).burst(5), timed(func() { natively(smallTable) }))
	row("A small DataFrame, on the data bundle", t[0], "`python -c`, which imports pandas", t[1])

	t = compare(7,
		func() time.Duration { return nanoseconds(runIn(s, largeTable, nil).Stdout.String()) },
		func() time.Duration { return nanoseconds(natively(largeTable)) },
	)
	row("Read, group and join 1,000,000 rows", t[0], "Native pandas, once imported", t[1])

	t = compare(21, inSandbox(s, "print(1)", nil).burst(21), inSandbox(b.sandbox, "print(1)", nil).burst(21))
	row("Warm `print(1)` on the data bundle", t[0], "The plain bundle", t[1])
}
