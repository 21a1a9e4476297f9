package main

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A world answers every call with the same JSON.
type world []byte

func (world) Now() (wall, monotonic int64, err error) {
	return time.Now().UnixNano(), time.Now().UnixNano(), nil
}

func (world) Sleep(context.Context, *sandbox.Meter, time.Duration) error { return nil }

func (w world) Call(context.Context, sandbox.Progress, []guest.Call) ([]guest.Answer, error) {
	return []guest.Answer{{Kind: guest.Value, Data: w}}, nil
}

func inSandbox(s *sandbox.Sandbox, code string, w world) side {
	return timed(func() { runIn(s, code, w) })
}

func runIn(s *sandbox.Sandbox, code string, w world) sandbox.Result {
	limits := sandbox.Limits{
		CPU:    time.Minute,
		Wall:   time.Minute,
		Memory: 1 << 30,
		Output: 1 << 16,
		Files:  1 << 20,
		Result: 64 << 20,
	}
	result := must(s.Run(context.Background(), sandbox.Job{Code: code, Limits: limits, World: w}))
	if result.Exit.How != guest.Returned {
		panic(result.Exit.Traceback)
	}
	return result
}

func (b *bench) start() {
	const code = "print(1)"
	fresh, done := b.fresh(code)
	defer done()
	pyodide := b.peer("pyodide")
	defer pyodide.close()
	monty := b.peer("monty")
	defer monty.close()

	warm := inSandbox(b.sandbox, code, nil)
	hundred := timed(func() { warm.burst(100)() })
	sustained := func() time.Duration { return hundred() / 100 }
	t := compare(21, warm.burst(21), sustained, fresh, pyodide.running(code).burst(21), monty.running(code).burst(21))
	row("Warm `print(1)` in the sandbox", t[0], "A fresh CPython on wazero", t[2])
	row("", t[0], "Pyodide, in one interpreter that all scripts share", t[3])
	row("", t[0], "Monty, a subset of Python", t[4])
	row("The mean of 100 in a row, with the refilling of memory", t[1], "A fresh CPython on wazero", t[2])
}

// rows returns a JSON list of about so many bytes.
func rows(size int) []byte {
	text := []byte("[")
	for i := 0; len(text) < size; i++ {
		text = fmt.Appendf(text, `{"id":%d,"customer":"customer %d","cents":%d,"paid":true,"tags":["web","eu"]},`,
			i, i%997, i*7919%50000)
	}
	return append(text[:len(text)-1], ']')
}

const summing = `sum(row["cents"] for row in %s)`

func (b *bench) parsing() {
	python := b.peer("native")
	defer python.close()
	host := b.host("")
	defer host.close()

	python.running(fmt.Sprintf("# shared\ndata = %q.encode()", rows(1e6)))()
	code := fmt.Sprintf(summing, `call_tool("rows")`)
	t := compare(11,
		inSandbox(b.sandbox, code, rows(1e6)),
		python.running("# shared\n"+fmt.Sprintf(summing, "json.loads(data)")),
		inSandbox(b.sandbox, code, rows(1e7)),
		host.running(fmt.Sprintf(summing, `call_tool("mcp:s:rows", {"size": 1_000_000})`)),
	)
	row("A 1 MB JSON result, parsed and summed", t[0], "Native CPython", t[1])
	row("A 10 MB one", t[2], "The 1 MB one", t[0])
	row("The 1 MB one from an MCP server, whole pipeline", t[3], "Native CPython, with no fetch", t[1])
}

// A geometricMean is that of some durations.
type geometricMean struct {
	sumOfLogs float64
	count     int
}

func (m *geometricMean) add(d time.Duration) {
	m.sumOfLogs += math.Log(float64(d))
	m.count++
}

func (m *geometricMean) value() time.Duration {
	return time.Duration(math.Exp(m.sumOfLogs / float64(max(m.count, 1))))
}

func (b *bench) computing() {
	// Each peer is compared only on the scripts that it can run.
	type comparison struct {
		label        string
		peer         *peer
		ours, theirs geometricMean
	}
	comparisons := []*comparison{
		{label: "Native CPython", peer: b.peer("native")},
		{label: "Pyodide", peer: b.peer("pyodide")},
		{label: "Monty", peer: b.peer("monty")},
	}
	for _, c := range comparisons {
		defer c.peer.close()
	}

	for _, script := range must(files.ReadDir("scripts")) {
		code := string(must(files.ReadFile("scripts/" + script.Name())))
		sides := []side{inSandbox(b.sandbox, code, nil)}
		for _, c := range comparisons {
			sides = append(sides, c.peer.running(code))
		}
		t := compare(5, sides...)
		ours, theirs := t[0], t[1:]
		row("`"+script.Name()+"`", ours, comparisons[0].label, theirs[0])
		for i, c := range comparisons {
			if theirs[i] > 0 {
				c.ours.add(ours)
				c.theirs.add(theirs[i])
			}
		}
	}

	for _, c := range comparisons {
		work := fmt.Sprintf("The geometric mean of %d of those, metered", c.ours.count)
		row(work, c.ours.value(), c.label, c.theirs.value())
	}
}

// throughput is a child process. It runs a script on two goroutines for a second, and prints the elapsed nanoseconds
// divided by the number of runs.
func throughput(args []string) {
	s := must(sandbox.Open(context.Background(), sandbox.Options{}))
	run := inSandbox(s, args[0], nil)
	run.burst(20)()
	var runs atomic.Int64
	var working sync.WaitGroup
	began := time.Now()
	for range 2 {
		working.Go(func() {
			for time.Since(began) < time.Second {
				run()
				runs.Add(1)
			}
		})
	}
	working.Wait()
	fmt.Println(int64(time.Since(began)) / runs.Load())
}

// cores needs taskset, from util-linux.
func (b *bench) cores() {
	on := func(cores string) side {
		return func() time.Duration {
			return nanoseconds(output(exec.Command("taskset", "-c", cores, b.self, "throughput", "print(1)")))
		}
	}
	t := compare(5, on("0,1"), on("0"))
	fmt.Printf("| Runs of `print(1)` a second, on two cores | %d | One core | %d | %.3g times as many |\n",
		time.Second/t[0], time.Second/t[1], float64(t[1])/float64(t[0]))
}
