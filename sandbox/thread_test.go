package sandbox

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/sandbox/internal/rewrite"
)

// A conversation runs scripts in one thread, which it keeps as a store would.
type conversation struct {
	*testing.T
	thread  Thread
	content map[string][]byte
}

func converse(t *testing.T) *conversation { return &conversation{T: t, content: map[string][]byte{}} }

func (c *conversation) try(code string) (Result, error) {
	turn := &Turn{Thread: c.thread, Read: func(path string) ([]byte, error) { return append([]byte{}, c.content[path]...), nil }}
	result, err := shared(c).Run(c.Context(), Job{Code: code, Limits: testLimits, World: &echoWorld{}, Turn: turn})
	if result.Thread != nil {
		c.thread = *result.Thread
		for _, f := range c.thread.Files {
			if f.Data != nil {
				c.content[f.Path] = f.Data
			}
		}
	}
	return result, err
}

func (c *conversation) want(code string, parts ...string) {
	c.Helper()
	result, err := c.try(code)
	if err != nil {
		c.Fatal(err, result.Stderr.String())
	}
	got := result.Stdout.String() + string(result.Exit.Result) + result.Exit.Traceback
	if result.Thread == nil || parts == nil && result.Exit.Traceback != "" {
		c.Fatalf("%s\nleft %v, with %s", code, result.Thread != nil, got)
	}
	for _, part := range parts {
		if !strings.Contains(got, part) {
			c.Fatalf("%s\ngave %s, want %q", code, got, part)
		}
	}
}

func TestAThreadKeepsGlobals(t *testing.T) {
	c := converse(t)
	c.want("import time, asyncio, dataclasses, logging, sys\n@dataclasses.dataclass\nclass Point: x: int\ndef half(n):\n    return 10 / n\nbig = [Point(i) for i in range(100000)]\nt0 = time.monotonic()\n" +
		"logging.basicConfig(stream=sys.stdout)\n'first'")
	c.want("y = await call_tool('echo', {'x': big[-1].x})\nlogging.warning('logged')\nreturn y", "logged", `{"x":99999}`)
	c.want("z = 1\nhalf(0)", `File "<script 3>", line 2`, `File "<script 1>", line 5, in half`, "return 10 / n")
	c.want("import io\nsys.stdout, sys.stderr = io.TextIOWrapper(sys.stdout.buffer), io.TextIOWrapper(sys.stderr.detach())")
	c.want("async def count():\n    for i in range(9): yield i\ncounter = count()\nasyncio.create_task(asyncio.sleep(99))\nawait anext(counter)")
	c.want("open('helper.py', 'w').write('N = 4'); import helper, os; os.remove('helper.py')\nprint(file=sys.stderr)\nawait anext(counter), helper.N", "[1,4]")
	before := c.thread.Variables.Size()
	if c.want("noise = os.urandom(30 << 20)"); c.thread.Variables.Size() < 30<<20 {
		t.Error("the variable takes no room")
	} else if c.want("del noise"); c.thread.Variables.Size() > before+1<<20 {
		t.Errorf("with the variable deleted, the thread has grown from %d bytes to %d", before, c.thread.Variables.Size())
	}
	c.want("print(z, y, time.monotonic() >= t0)", "1 {'x': 99999} True\nnull")

	if result, err := c.try("z = 2\nopen('lost', 'w')\nx = bytearray(1 << 30)"); err == nil || result.Thread != nil {
		t.Errorf("a run that a limit stopped left %v", result.Thread)
	}
	c.want("import os\nz, os.listdir()", "[1,[]]")

	for _, chunk := range c.thread.Variables.Chunks {
		chunk[0] ^= 1
	}
	if _, err := c.try("z"); !errors.Is(err, ErrVariables) {
		t.Errorf("damaged variables gave %v", err)
	}
}

func TestOpenFilesAreRestoredOrStale(t *testing.T) {
	c := converse(t)
	c.want(`import os, shutil, sqlite3
gap, scratch, log, replaced, deleted = (open(name, "w+") for name in ["gap", "/tmp/scratch", "log", "replaced", "deleted"])
gap.close(); os.remove("deleted")
log.write("unflushed ")
os.makedirs("a/empty"); os.rename("log", "a/log")
db = sqlite3.connect("data.db"); db.execute("create table t (x)"); db.commit()`)
	if got := string(c.content["a/log"]); got != "unflushed " {
		t.Errorf("the file holds %q", got)
	}
	for i, f := range c.thread.Files {
		if f.Path == "replaced" {
			c.thread.Files[i] = NewFile(f.Path, []byte("uploaded"), 0)
			c.content[f.Path] = []byte("uploaded")
		}
	}
	c.want(`others = [open(f"/tmp/other{i}", "w") for i in range(9)]
log.write("and more"); log.seek(0)
db.execute("insert into t values (7)"); db.commit()
shutil.move("/tmp/other0", "moved")
log.read(), os.path.isdir("a/empty")`, `["unflushed and more",true]`)
	for _, stale := range []string{"scratch", "replaced", "deleted"} {
		c.want(`others = [open(f"/tmp/other{i}", "w") for i in range(9)]
os.write(`+stale+`.fileno(), b"astray")`, "Bad file descriptor", "Open it again")
	}
	c.thread.Variables = nil
	c.want(`import sqlite3
sqlite3.connect("data.db").execute("select * from t").fetchall(), open("replaced").read()`, `[[[7]],"uploaded"]`)
}

func TestWithNoThreadThereIsNoFolder(t *testing.T) {
	if result, _, err := run(t, `open("/thread/a", "w")`, testLimits); err != nil || !strings.Contains(result.Exit.Traceback, "sent with a `thread`") {
		t.Errorf("%+v, %v", result.Exit, err)
	}
}

// Hosts on one database share their threads' variables only if this holds.
func TestEveryHostBuildsTheSameImage(t *testing.T) {
	s := shared(t)
	module, err := rewritten(t)
	if err != nil {
		t.Fatal(err)
	}
	again, err := s.buildImage(t.Context(), module)
	if err != nil || again.id() != s.Image() {
		t.Errorf("the images differ: %v", err)
	}
}

func rewritten(t *testing.T) (*rewrite.Module, error) {
	opts, other := Options{}, &Sandbox{}
	if err := opts.setDefaults(); err != nil {
		return nil, err
	}
	_, read, err := other.identify(t.Context(), opts.choose(), opts)
	if err != nil {
		return nil, err
	} else if other.bundle != nil {
		defer other.bundle.Close()
	}
	wasm, err := read()
	if err != nil {
		return nil, err
	}
	return rewrite.Rewrite(wasm)
}

// The loop counter alone would let this go on for minutes, on a build that copies in one instruction.
func TestLargeCopiesAreMetered(t *testing.T) {
	limits := testLimits
	limits.CPU = 500 * time.Millisecond
	result, _, err := run(t, "a, b = bytearray(40 << 20), bytes(40 << 20)\nwhile True: a[:] = b", Limits{CPU: limits.CPU, Wall: limits.Wall, Memory: 1 << 30, Output: 1, Files: 1, Result: 1})
	if limit, ok := errors.AsType[*LimitError](err); !ok || limit.Limit != "cpu" || result.Usage.CPU > 10*limits.CPU {
		t.Errorf("%v, after %s", err, result.Usage.CPU)
	}
}
