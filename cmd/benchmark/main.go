// Command benchmark measures Drawbridge against its peers, and prints a table. Run it in the checkout.
//
// The sides of each comparison take turns, and each figure is a median.
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/sandbox"
)

//go:embed scripts peers
var files embed.FS

var (
	python = flag.String("python", "", "the `bundle` to measure, if not the interpreter in use")
	native = flag.String("native", "python3", "a native CPython of the same version")
	only   = flag.String("only", "", "run only the benchmarks whose names match this `regexp`")
)

// A bench is what the benchmarks share. Any fault ends the program, by a panic that removes its folder.
type bench struct {
	ctx         context.Context
	dir, self   string
	program     string // drawbridge
	interpreter sandbox.Interpreter
	sandbox     *sandbox.Sandbox
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	if flag.Parse(); flag.NArg() > 0 {
		map[string]func([]string){"server": serve, "throughput": throughput}[flag.Arg(0)](flag.Args()[1:])
		return
	}
	b := &bench{ctx: context.Background(), dir: must(os.MkdirTemp("", "drawbridge-benchmark")), self: must(os.Executable())}
	defer os.RemoveAll(b.dir)
	b.program, b.sandbox = filepath.Join(b.dir, "drawbridge"), must(sandbox.Open(b.ctx, sandbox.Options{Python: *python}))
	defer b.sandbox.Close()
	b.interpreter = must(sandbox.Interpreters(sandbox.Options{Python: *python}))[0]
	check(os.Setenv("DRAWBRIDGE_PYTHON", must(filepath.Abs(b.interpreter.Path))))
	if b.interpreter.Name == sandbox.NPM {
		check(os.Unsetenv("DRAWBRIDGE_PYTHON"))
	}
	output(exec.Command("go", "build", "-o", b.program, "github.com/drawbridge/drawbridge/cmd/drawbridge"))
	*native = strings.TrimSpace(output(exec.Command(*native, "-c", "import sys; print(sys.executable)"))) // and no wrapper script
	fmt.Printf("Python %s (%s) against native %s, on %d cores of %s/%s.\n\n", b.interpreter.Version, b.interpreter.Flags,
		strings.TrimSpace(output(exec.Command(*native, "--version"))), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	fmt.Print("| Work | Drawbridge | Compared with | Its figure | Ratio |\n|---|---|---|---|---|\n")
	for _, one := range []struct {
		name string
		run  func()
	}{
		{"start", b.start}, {"mcp", b.overMCP}, {"reads", b.reads}, {"parallel", b.parallel}, {"json", b.parsing}, {"cpu", b.computing},
		{"cores", b.cores}, {"process", b.process}, {"replay", b.replay}, {"sizes", b.sizes},
	} {
		if regexp.MustCompile(*only).MatchString(one.name) {
			one.run()
		}
	}
}

func output(cmd *exec.Cmd) string {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", cmd, err, &stderr))
	}
	return string(out)
}

// A side does its work once, and says how long the part that counts took.
type side func() time.Duration

func timed(work func()) side {
	return func() time.Duration {
		began := time.Now()
		work()
		return time.Since(began)
	}
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// burst is the median of n in a row, for work that is too short to time alone.
func (s side) burst(n int) side {
	return func() time.Duration {
		times := make([]time.Duration, n)
		for i := range times {
			times[i] = s()
		}
		return median(times)
	}
}

// compare returns each side's median, after a round that warms them up.
func compare(rounds int, sides ...side) []time.Duration {
	times := make([][]time.Duration, len(sides))
	for range rounds + 1 {
		for i, s := range sides {
			times[i] = append(times[i], s())
			time.Sleep(20 * time.Millisecond) // for what it has left to do in the background
		}
	}
	medians := make([]time.Duration, len(sides))
	for i := range sides {
		medians[i] = median(times[i][1:])
	}
	return medians
}

func brief(d time.Duration) string {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

func ratio(ours, theirs float64) string {
	if ours <= theirs {
		return fmt.Sprintf("%.3g times faster", theirs/ours)
	}
	return fmt.Sprintf("%.3g times as long", ours/theirs)
}

func row(work string, ours time.Duration, peer string, theirs time.Duration) {
	if theirs == 0 {
		fmt.Printf("| %s | %s | %s | cannot run it | |\n", work, brief(ours), peer)
		return
	}
	fmt.Printf("| %s | %s | %s | %s | %s |\n", work, brief(ours), peer, brief(theirs), ratio(float64(ours), float64(theirs)))
}
