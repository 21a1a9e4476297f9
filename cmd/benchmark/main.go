// Command benchmark measures Drawbridge against its peers, and prints a table. Run it in the checkout.
//
// The sides of each comparison take turns, and each figure is a median. The benchmarks run one at a time.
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
	"strings"

	"github.com/drawbridge/drawbridge/sandbox"
)

//go:embed scripts peers
var files embed.FS

var (
	python = flag.String("python", "", "the `bundle` to measure, if not the interpreter in use")
	data   = flag.String("data", "", "the data `bundle`, whose packages the native CPython must then have")
	native = flag.String("native", "python3", "a native CPython of the same version")
	tools  = flag.String("tools", "", "a JSON `file` with the tools of each MCP server, to search among")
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

// childCommands are what the program does when it runs itself as a child process.
var childCommands = map[string]func(args []string){"server": serve, "throughput": throughput}

// benchmarks are in the order of the table.
var benchmarks = []struct {
	name string
	run  func(*bench)
}{
	{"start", (*bench).start},
	{"mcp", (*bench).overMCP},
	{"reads", (*bench).reads},
	{"parallel", (*bench).parallel},
	{"json", (*bench).parsing},
	{"cpu", (*bench).computing},
	{"data", (*bench).dataWork},
	{"search", (*bench).search},
	{"cores", (*bench).cores},
	{"process", (*bench).process},
	{"replay", (*bench).replay},
	{"sizes", (*bench).sizes},
}

func main() {
	flag.Parse()
	if flag.NArg() > 0 {
		child, isKnown := childCommands[flag.Arg(0)]
		if !isKnown {
			flag.Usage()
			os.Exit(2)
		}
		child(flag.Args()[1:])
		return
	}

	dir := must(os.MkdirTemp("", "drawbridge-benchmark"))
	defer os.RemoveAll(dir)
	b := newBench(dir)
	defer b.sandbox.Close()

	// The peer is the interpreter itself, so that no wrapper script is timed with it.
	*native = output(exec.Command(*native, "-c", "import sys; print(sys.executable)"))
	nativeVersion := output(exec.Command(*native, "--version"))
	fmt.Printf("Python %s (%s) against native %s, on %d cores of %s/%s.\n\n",
		b.interpreter.Version, b.interpreter.Flags, nativeVersion, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	fmt.Print("| Work | Drawbridge | Compared with | Its figure | Ratio |\n|---|---|---|---|---|\n")

	wanted := regexp.MustCompile(*only)
	for _, benchmark := range benchmarks {
		if wanted.MatchString(benchmark.name) {
			benchmark.run(b)
		}
	}
}

// newBench opens a sandbox, has child processes use the same interpreter, and builds drawbridge in dir.
func newBench(dir string) *bench {
	ctx := context.Background()
	options := sandbox.Options{Python: *python}
	b := &bench{
		ctx:         ctx,
		dir:         dir,
		self:        must(os.Executable()),
		program:     filepath.Join(dir, "drawbridge"),
		sandbox:     must(sandbox.Open(ctx, options)),
		interpreter: must(sandbox.Interpreters(options))[0],
	}
	if b.interpreter.Name == sandbox.NPM {
		check(os.Unsetenv("DRAWBRIDGE_PYTHON"))
	} else {
		check(os.Setenv("DRAWBRIDGE_PYTHON", must(filepath.Abs(b.interpreter.Path))))
	}
	output(exec.Command("go", "build", "-o", b.program, "github.com/drawbridge/drawbridge/cmd/drawbridge"))
	return b
}

// output runs a command, and returns its stdout without the space around it.
func output(cmd *exec.Cmd) string {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", cmd, err, &stderr))
	}
	return strings.TrimSpace(string(out))
}
