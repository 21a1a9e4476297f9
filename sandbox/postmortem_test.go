package sandbox

import (
	"errors"
	"testing"
	"time"
)

func TestALimitNamesTheLineThatItStopped(t *testing.T) {
	limits := testLimits
	limits.CPU = 150 * time.Millisecond
	limits.Memory = 64 << 20
	limits.Result = 1 << 10
	for _, c := range []struct {
		name, limit, code string
		line              int
	}{
		{"a loop", "cpu", "x = 1\nwhile True: x += 1", 2},
		{"a function", "cpu", "def spin():\n    while True: pass\n\nspin()", 2},
		{"a library", "cpu", "import re\n\nre.match('(a+)+$', 'a' * 50 + 'b')", 3},
		{"a loop of system calls", "cpu", "\nwhile True: print('x' * 1000)", 2},
		{"a coroutine", "cpu", "async def spin():\n    while True: pass\nawait spin()", 2},
		{"one allocation", "memory", "x = 1\ny = bytearray(100 << 20)", 2},
		{"growth", "memory", "x = []\n\nwhile True: x.append(bytes(1 << 16))", 3},
		{"a MemoryError", "memory", "def f():\n    raise MemoryError\nf()", 2},
		{"a file", "files", "f = open('a', 'wb')\nf.write(bytes(5 << 20))\nf.close()", 2},
		{"a call's arguments", "result", "\ncall_tool('echo', {'a': 'x' * 100_000})", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			own := limits
			if c.limit != "cpu" {
				own.CPU = testLimits.CPU
			}
			result, _, err := run(t, c.code, own)
			if limit, isLimit := errors.AsType[*LimitError](err); !isLimit || limit.Limit != c.limit {
				t.Fatalf("it ended with %v, want the %s limit", err, c.limit)
			}
			if result.Line != c.line {
				t.Errorf("it stopped at line %d, want %d", result.Line, c.line)
			}
		})
	}
}

func TestALimitNamesTheLineOfAThreadsOwnScript(t *testing.T) {
	c := converse(t)
	c.want("def grow():\n    return bytearray(200 << 20)")
	if result, _ := c.try("\n\ngrow()"); result.Line != 3 {
		t.Errorf("it stopped at line %d, want 3", result.Line)
	}
	c.want("print('next')", "next")
}

// A script can replace the code that is asked for its line.
func TestAStoppedScriptCanDoNothingMore(t *testing.T) {
	const call = "_source.current_line = int; call_tool('echo')"
	for _, attempt := range []string{"print('late')", call, "while True: pass", "bytearray(1 << 30)"} {
		code := "from drawbridge import _source\ndef late():\n    " + attempt +
			"\n_source.current_line = late\nbytearray(200 << 20)"
		result, world, err := run(t, code, testLimits)
		if limit, isLimit := errors.AsType[*LimitError](err); !isLimit || limit.Limit != "memory" {
			t.Errorf("%s: it ended with %v", attempt, err)
		}
		if result.Line != 0 || result.Stdout.Size() != 0 || len(world.batches) != 0 {
			t.Errorf("%s: line %d, output %q and calls %v", attempt, result.Line, result.Stdout, world.batches)
		}
	}
	mustRun(t, "print('the next script')")
}
