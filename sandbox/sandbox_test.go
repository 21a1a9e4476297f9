package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drawbridge/drawbridge/guest"
)

var testLimits = Limits{CPU: time.Minute, Wall: 2 * time.Minute, Memory: 128 << 20, Output: 64 << 10, Files: 4 << 20, Result: 8 << 20}

var openShared = sync.OnceValues(func() (*Sandbox, error) { return Open(context.Background(), Options{}) })

func shared(t testing.TB) *Sandbox {
	t.Helper()
	s, err := openShared()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// echoWorld has a real clock, and answers each call with its own arguments.
type echoWorld struct {
	batches [][]guest.Call
}

var testStart = time.Now()

func (*echoWorld) Now() (int64, int64, error) {
	return time.Now().UnixNano(), int64(time.Since(testStart)), nil
}

func (*echoWorld) Sleep(_ context.Context, _ *Meter, d time.Duration) error {
	time.Sleep(d)
	return nil
}

func (w *echoWorld) Call(_ context.Context, _ Progress, calls []guest.Call) ([]guest.Answer, error) {
	w.batches = append(w.batches, calls)
	var answers []guest.Answer
	for _, call := range calls {
		answer := guest.Answer{Kind: guest.Value, Data: call.Arguments}
		if call.Tool == "fail" {
			answer = guest.Answer{Kind: "ToolError", Data: []byte("it failed")}
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

func run(t testing.TB, code string, limits Limits) (Result, *echoWorld, error) {
	t.Helper()
	world := &echoWorld{}
	result, err := shared(t).Run(t.Context(), Job{Code: code, Limits: limits, World: world})
	return result, world, err
}

func mustRun(t testing.TB, code string) Result {
	t.Helper()
	result, _, err := run(t, code, testLimits)
	if err != nil {
		t.Fatalf("%v\nstderr: %s", err, result.Stderr)
	}
	if result.Exit.How != guest.Returned {
		t.Fatalf("%s\n%s", result.Exit.How, result.Exit.Traceback)
	}
	return result
}

func TestEndings(t *testing.T) {
	for _, tt := range []struct{ code, result string }{
		{"", "null"},
		{"x = 2\nx * 21", "42"},
		{"x = 1", "null"},
		{`return await call_tool("echo", {"a": 1})`, `{"a":1}`},
		{"import drawbridge\nawait drawbridge.call_tool('echo')", "{}"},
		{"await call_tools([('echo', None)])", "[{}]"},
		{"async def call_tool(x): return x\nawait call_tool(3)", "3"},
		{"import asyncio\nasync def main(): return await call_tool('echo', {})\nasyncio.run(main())", "{}"},
		{"if __name__ == '__main__':\n    return 'main'", `"main"`},
		{"import sys\nsys.exit(0)\n1", "null"},
		{"exit()", "null"},
		{"import os\nos._exit(0)", "null"},
		{"for i in range(9):\n    try:\n        if i == 3: return i\n    except: pass", "3"},
		{"n: int = 1\nfrom math import *\ndef f():\n    global n\n    n += floor(1.5)\nf()\nreturn [n for _ in 'a']", "[2]"},
		{"from __future__ import annotations\ndef f(x: Nope): return 1\nreturn f(0)", "1"},
		{"if False: return 1\n2", "2"},
		{"```python\nx = 1\nx\n```\n", "1"},
		{"\n    x = 1\n    if x:\n        x = 2\n    x", "2"},
		{"\ufeffx = 1\r\nx\r\n", "1"},
		{"{'s': {2, 1}, 'n': float('nan'), (1, 2): b'hi', 'big': 2**70}", `{"s":[1,2],"n":"nan","(1, 2)":"aGk=","big":1180591620717411303424}`},
		{"call_tools([('fail', {}), ('echo', {'x': {1}})])[0]", `"ToolError('it failed')"`},
	} {
		t.Run(tt.code, func(t *testing.T) {
			got := string(mustRun(t, tt.code).Exit.Result)
			if got != tt.result && (got != "" || tt.result != "null") {
				t.Errorf("result = %s, want %s", got, tt.result)
			}
		})
	}
}

func TestWhatPackagesUseAtImport(t *testing.T) {
	result := mustRun(t, `from concurrent.futures import *
import pathlib, zipfile, zoneinfo
pathlib.Path("a").touch()
pathlib.Path("a").touch()
zipfile.ZipFile("b.zip", "w").write("a")
zones = {zoneinfo.ZoneInfo(name).key for name in zoneinfo.available_timezones()}
list(ProcessPoolExecutor().map(abs, [-1])), len(zones) > 590, "Europe/Kyiv" in zones, zipfile.ZipInfo.from_file("a").date_time[0]`)
	if got := string(result.Exit.Result); got != "[[1],true,true,2000]" {
		t.Error(got)
	}
}

func TestExceptionsSayWhatToDo(t *testing.T) {
	for _, tt := range []struct{ code, want string }{
		{"import pydantic", "and cannot install packages; use dataclasses."},
		{"import bs4", "use html.parser or xml.etree.ElementTree. If it is a pure-Python package, the host's owner could run `drawbridge libraries add beautifulsoup4`"},
		{"import requests", "use call_tool"},
		{"input()", "EOFError: input() has nobody to ask"},
		{"import sys; sys.exit(2)", "SystemExit: 2"},
		{"import urllib.request as u; u.urlopen('http://localhost/')", "no network"},
		{"import subprocess; subprocess.run(['ls'])", "no processes"},
		{"import threading; threading.Thread().start()", "use call_tools"},
		{"def f(): f()\nf()", "RecursionError"},
		{"import functools\n@functools.cache\ndef f(n): f(n + 1)\nf(0)", "RecursionError"},
		{"def f(x): sorted([x], key=f)\nf(0)", "RecursionError"},
		{"import functools, sys\nsys.setrecursionlimit(10**6)\n@functools.cache\ndef f(n): f(n + 1)\nf(0)", "RecursionError"},
		{"import os; os.system('ls')", "call_tool"},
		{"def f(): return sum(f() for _ in 'a')\nf()", "RecursionError"},
		{"class A:\n    def __repr__(self): return f'{self!r}'\nrepr(A())", "RecursionError"},
		{"x = (", "SyntaxError: '(' was never closed"},
		{"import asyncio; await asyncio.Event().wait()", "deadlock"},
		{"async def main(): pass\nmain()", "await it"},
		{"call_tool('echo', '{}')", "arguments must be a dict, not str"},
		{"call_tool('echo', {'a': [object()]})", "arguments['a'][0] has type object"},
		{"call_tool('echo', {'a': float('nan')})", "arguments['a'] is the float nan"},
		{"call_tool('echo', {'a': {1}})", "arguments['a'] has type set"},
		{"call_tool('echo', {'a': '\\ud800'})", "lone surrogate"},
		{"a = {}; a['a'] = a; call_tool('echo', a)", "arguments['a'] contains itself"},
	} {
		t.Run(tt.code, func(t *testing.T) {
			result, world, err := run(t, tt.code, testLimits)
			if err != nil {
				t.Fatal(err)
			}
			if result.Exit.How != guest.Raised || !strings.Contains(result.Exit.Message, tt.want) {
				t.Errorf("%s: %q, want %q", result.Exit.How, result.Exit.Message, tt.want)
			}
			if len(world.batches) > 0 {
				t.Errorf("calls were made: %v", world.batches)
			}
		})
	}
}

func TestTracebackShowsOnlyTheScript(t *testing.T) {
	result, _, err := run(t, "print('before')\ndef f():\n    call_tool('fail')\ntry: f()\nexcept ToolError: [][1]\n", testLimits)
	if err != nil {
		t.Fatal(err)
	}
	want := `Traceback (most recent call last):
  File "<script>", line 4, in <module>
    try: f()
         ^^^
  File "<script>", line 3, in f
    call_tool('fail')
ToolError: it failed

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "<script>", line 5, in <module>
    except ToolError: [][1]
                      ~~^^^
IndexError: list index out of range
`
	carets := regexp.MustCompile(`(?m)^ +[~^]+\n`) // which differ between versions
	if diff := cmp.Diff(carets.ReplaceAllString(want, ""), carets.ReplaceAllString(result.Exit.Traceback, "")); diff != "" || result.Stdout.String() != "before\n" {
		t.Errorf("stdout %q; traceback (-want +got):\n%s", result.Stdout, diff)
	}
}

func TestArgumentsConvert(t *testing.T) {
	got := mustRun(t, `
import dataclasses, datetime, decimal, enum, uuid
@dataclasses.dataclass
class P: x: int
call_tool("echo", {"v": [9007199254740993, 1.0, (1,), datetime.date(2026, 1, 2), decimal.Decimal("19.90"),
    uuid.UUID(int=1), P(1), enum.Enum("E", {"A": "a"}).A, "é"]})["v"]`).Exit.Result
	want := `[9007199254740993,1.0,[1],"2026-01-02","19.90","00000000-0000-0000-0000-000000000001",{"x":1},"a","é"]`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestConcurrentCallsFormOneBatch(t *testing.T) {
	result, world, err := run(t, `
import asyncio
async def twice(n):
    first = await call_tool("echo", {"n": n})
    return await call_tool("echo", {"n": first["n"] * 10})
await asyncio.gather(twice(1), twice(2), call_tool_async("fail"), return_exceptions=True)`, testLimits)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, batch := range world.batches {
		var line string
		for _, call := range batch {
			line += fmt.Sprintf("%s%s@%d ", call.Tool, call.Arguments, call.Line)
		}
		got = append(got, line)
	}
	want := []string{`fail{}@6 echo{"n":1}@4 echo{"n":2}@4 `, `echo{"n":10}@5 echo{"n":20}@5 `}
	if diff := cmp.Diff(want, got); diff != "" || string(result.Exit.Result) != `[{"n":10},{"n":20},"ToolError('it failed')"]` {
		t.Errorf("result %s; batches (-want +got):\n%s", result.Exit.Result, diff)
	}
}

func TestRunawaysEndWithANamedCause(t *testing.T) {
	limits := testLimits
	limits.Memory = 64 << 20
	brief := limits
	brief.CPU = 300 * time.Millisecond
	for _, tt := range []struct {
		name, code, want string
		limits           Limits
	}{
		{"endless loop", "while True: pass", "the cpu limit (300ms)", brief},
		{"loop that catches", "while True:\n    try:\n        while True: pass\n    except BaseException: pass", "cpu limit", brief},
		{"regex", "import re; re.match(r'(a+)+$', 'a' * 99 + 'b')", "cpu limit", brief},
		{"power", "9**9**9", "cpu limit", brief},
		{"work in the host", "import os\nwhile True: os.urandom(20_000_000)", "cpu limit", brief},
		{"memory bomb", "x = []\nwhile True: x.append(bytearray(1 << 20))", "the memory limit (64 MiB)", limits},
		{"one huge list", "[0] * 10**9", "memory limit", limits},
		{"Python recursion", "import sys; sys.setrecursionlimit(10**9)\ndef f(): f()\nf()", "memory limit", limits},
		{"C recursion", "import sys; sys.setrecursionlimit(10**9)\nx = iter([])\nfor _ in range(200000): x = map(abs, x)\nnext(x)", "stack overflow", limits},
		{"output flood", "while True: print('x' * 999)", "cpu limit", brief},
		{"huge arguments", "call_tool('echo', {'x': 'x' * 8_500_000})", "the result limit (8.0 MiB)", testLimits},
		{"garbage", "import os; os.write(1, b'garbage')", "file descriptor 1", limits},
		{"forged length", `import os; os.write(1, b'\xc1\0\0\0\5\xdd\xff\xff\xff\xff')`, "file descriptor 1", limits},
		{"half a frame", `import os; os.write(1, b'\xc1\0\0\0\5')`, "file descriptor 1", limits},
		{"full /tmp", "f = open('big', 'wb')\nwhile True: f.write(bytes(1 << 16))", "the files limit (4.0 MiB)", limits},
		{"sparse file", "f = open('big', 'wb'); f.truncate(1 << 40)", "files limit", limits},
		{"empty files", "import os\nfor i in range(10**6): os.mkdir(str(i))", "files limit", limits},
		{"open files", "fs = [open('f', 'w', buffering=1) for _ in range(999)]", "512 open at once", limits},
		{"abort", "import os; os.abort()", "the interpreter crashed", limits},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			ended := make(chan struct{})
			var others sync.WaitGroup
			others.Go(func() {
				for {
					if result, _, err := run(t, "6 * 7", testLimits); err != nil || string(result.Exit.Result) != "42" {
						t.Errorf("another run: %+v, %v", result.Exit, err)
					}
					select {
					case <-ended:
						return
					case <-time.After(50 * time.Millisecond):
					}
				}
			})
			result, _, err := run(t, "print('kept')\n"+tt.code, tt.limits)
			close(ended)
			others.Wait()
			if err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("error = %v (exit %+v), want %q", err, result.Exit, tt.want)
			}
			if !strings.HasPrefix(result.Stdout.String(), "kept\n") {
				t.Errorf("earlier output was lost: %.20q", result.Stdout)
			}
		})
	}
}

func TestCancelStopsALoop(t *testing.T) {
	cause := errors.New("enough")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, cause)
	defer cancel()
	if _, err := shared(t).Run(ctx, Job{Code: "while True: pass", Limits: testLimits, World: &echoWorld{}}); !errors.Is(err, cause) {
		t.Errorf("error = %v", err)
	}
}

func TestNothingCarriesOverOrLeaksIn(t *testing.T) {
	t.Setenv("DRAWBRIDGE_TEST_SECRET", "x")
	for range 8 { // enough to meet recycled memory
		got := mustRun(t, `
import builtins, json, os
seen = [hasattr(builtins, "mark"), json.dumps(1), os.listdir("/tmp"), dict(os.environ), os.path.exists("/etc/passwd"),
        os.path.exists("/tmp/../etc"), os.path.exists("/zoneinfo/../../etc/passwd")]
builtins.mark = bytearray(b"\xff" * 3_000_000)
json.dumps = None
open("/tmp/mark", "w").close()
seen`).Exit.Result
		if want := `[false,"1",[],{},false,false,false]`; string(got) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestSeedDecidesRandomness(t *testing.T) {
	draw := func(seed byte) string {
		result, err := shared(t).Run(t.Context(), Job{Seed: [32]byte{seed}, Limits: testLimits, World: &echoWorld{},
			Code: "import random, secrets, uuid\n[random.random(), uuid.uuid4(), secrets.token_hex(), id(object()), list({'a', 'b', 'c'})]"})
		if err != nil {
			t.Fatal(err)
		}
		return string(result.Exit.Result)
	}
	if first, again, other := draw(1), draw(1), draw(2); first != again || first[:12] == other[:12] {
		t.Errorf("seed 1: %s\nseed 1: %s\nseed 2: %s", first, again, other)
	}
}

func TestOpenExplainsAMissingInterpreter(t *testing.T) {
	t.Setenv("DRAWBRIDGE_PYTHON", "")
	t.Setenv("PATH", t.TempDir())
	notWasm := filepath.Join(t.TempDir(), "python")
	if err := os.WriteFile(notWasm, []byte("#!/bin/sh"), 0o600); err != nil {
		t.Fatal(err)
	}
	for python, want := range map[string]string{"": "Install Node.js", notWasm: "not a WebAssembly module", "absent.wasm": "`python:`"} {
		_, err := Open(t.Context(), Options{CacheDir: t.TempDir(), Python: python})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("python %q: error = %v, want %q", python, err, want)
		}
	}
}

func TestDamagedImageIsNotLoaded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "image")
	if err := (&image{code: []byte("code"), memory: []byte("memory")}).save(path); err != nil {
		t.Fatal(err)
	}
	if img := loadImage(path); img == nil || string(img.code)+string(img.memory) != "codememory" {
		t.Fatalf("loaded %+v", img)
	}
	data, _ := os.ReadFile(path)
	if err := os.WriteFile(path, data[:len(data)-1], 0o600); err != nil {
		t.Fatal(err)
	}
	if loadImage(path) != nil {
		t.Error("a file that was cut short was loaded")
	}
}
