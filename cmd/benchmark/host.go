package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

type object = map[string]any

// A client is go-sdk's MCP client, connected to a child process's stdio.
type client struct {
	*bench
	*mcp.ClientSession
	cmd *exec.Cmd
}

func (b *bench) connect(cmd *exec.Cmd) client {
	sdk := mcp.NewClient(&mcp.Implementation{Name: "benchmark"}, nil)
	session := must(sdk.Connect(b.ctx, &mcp.CommandTransport{Command: cmd}, nil))
	return client{bench: b, ClientSession: session, cmd: cmd}
}

// writeConfig writes a config with a new state.
func (b *bench) writeConfig(yaml string) (path string) {
	path = filepath.Join(must(os.MkdirTemp(b.dir, "site")), "drawbridge.yaml")
	check(os.WriteFile(path, []byte(yaml), 0o600))
	return path
}

// configure writes a config that also has the server "s".
func (b *bench) configure(yaml string) (path string) {
	return b.writeConfig(fmt.Sprintf("servers: {s: {command: %q, args: [server], trust_annotations: true}}\n", b.self) + yaml)
}

func (b *bench) serve(config string) client {
	return b.connect(exec.Command(b.program, "serve", "--config", config))
}

// host starts `drawbridge serve`, with every default that yaml does not change.
func (b *bench) host(yaml string) client { return b.serve(b.configure(yaml)) }

func (c client) close() { check(c.Close()) }

func (c client) call(name string, arguments object) string {
	result := must(c.CallTool(c.ctx, &mcp.CallToolParams{Name: name, Arguments: arguments}))
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		panic(text)
	}
	return text
}

func (c client) running(code string) side {
	return timed(func() {
		text := c.call("execute_python", object{"code": code})
		var report host.Report
		if err := json.Unmarshal([]byte(text), &report); err != nil || report.Status != host.Completed {
			panic(text)
		}
	})
}

func (b *bench) overMCP() {
	h := b.host("")
	defer h.close()
	subprocess := timed(func() { output(exec.Command(*native, "-I", "-c", "import json; print(1)")) })
	t := compare(21, h.running("print(1)").burst(21), subprocess.burst(3))
	row("`execute_python` of `print(1)` over MCP, stored and audited", t[0],
		"`python3 -I -c \"import json; print(1)\"`", t[1])
}

const reading = "for n in range(1000): call_tool('mcp:s:get', {'n': n})\n"

func (b *bench) reads() {
	h := b.host("")
	defer h.close()
	direct := b.connect(exec.Command(b.self, "server"))
	defer direct.close()
	t := compare(11, h.running(reading), timed(func() {
		for n := range 1000 {
			direct.call("get", object{"n": n})
		}
	}))
	row("1,000 reads in turn from one script, whole pipeline", t[0], "A go-sdk client of the same server", t[1])
}

func (b *bench) parallel() {
	h := b.host("limits: {parallel_calls: 64}")
	defer h.close()
	many := h.running("assert all(type(r) is dict for r in call_tools([('mcp:s:get', {'ms': 100})] * 64))")
	one := h.running("call_tool('mcp:s:get', {'ms': 100})")
	t := compare(11, many, one)
	row("64 reads of 100 ms through `call_tools`", t[0], "One such read", t[1])
}

func (b *bench) process() {
	path := b.configure("")
	run := timed(func() {
		cmd := exec.Command(b.program, "run", "-", "--config", path)
		cmd.Stdin = strings.NewReader("print(1)")
		output(cmd)
	})
	loadPyodide := func() time.Duration {
		p := b.peer("pyodide")
		defer p.close()
		return p.loading
	}
	t := compare(7, run, loadPyodide)
	row("`drawbridge run` as a new process, caches warm", t[0], "Loading Pyodide, in a Node.js that has started", t[1])
}

// embedded opens a host inside this process.
func (b *bench) embedded(yaml string) (*host.Host, *host.Session) {
	h := must(host.Open(b.ctx, must(config.Load(b.configure(yaml))), host.Options{Sandbox: b.sandbox}))
	return h, must(h.As(""))
}

func (b *bench) replay() {
	h, s := b.embedded("")
	defer h.Close()
	var paused *host.Report
	first := timed(func() { paused = must(s.Run(b.ctx, host.Script{Code: reading + "call_tool('mcp:s:put')"})) })
	resume := timed(func() {
		if report := must(s.Resume(b.ctx, paused.RunID)); report.Status != host.Completed {
			panic(report.Status)
		}
	})
	approveAndResume := func() time.Duration {
		// Any other approval makes the reads again, which would measure those and not the replay.
		asShown := actions.Decision{Approve: true, Digest: paused.Action.Digest, AsShown: true}
		must(s.Decide(b.ctx, paused.Action.ID, asShown))
		return resume()
	}
	t := compare(7, first, approveAndResume)
	row("Continuing a run after 1,000 journalled calls, approved as shown", t[1], "Its first pass", t[0])
}

// resident is Linux's proportional set size, which counts a shared page once.
func (c client) resident() (mib float64) {
	time.Sleep(time.Second)
	rollup := must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", c.cmd.Process.Pid)))
	_, rest, _ := strings.Cut(string(rollup), "\nPss:")
	kib := must(strconv.Atoi(strings.Fields(rest)[0]))
	return float64(kib) / 1024
}

func (b *bench) sizes() {
	b.memorySize()
	b.storedSize()
}

func (b *bench) memorySize() {
	const live = 30
	c := b.host("")
	defer c.close()
	c.running("print(1)")()
	idle := c.resident()
	var sleeping sync.WaitGroup
	for range live {
		sleeping.Go(func() { c.running("import time; time.sleep(3)")() })
	}
	busy := c.resident()
	fmt.Printf("| Memory of an idle host | %.0f MiB | | | |\n", idle)
	fmt.Printf("| Memory of each live sandbox | %.1f MiB | | | |\n", (busy-idle)/live)
	sleeping.Wait()
}

func (b *bench) storedSize() {
	const paused = 300
	h, s := b.embedded("limits: {pending_actions: 1000}")
	defer h.Close()
	stored := func() int64 {
		path := filepath.Join(must(os.MkdirTemp(b.dir, "copy")), "backup")
		check(h.BackUp(b.ctx, path))
		return must(os.Stat(path)).Size()
	}
	before := stored()
	for n := range paused {
		code := fmt.Sprintf("call_tool('mcp:s:put', {'n': call_tool('mcp:s:get', {'n': %d})['id']})", n)
		must(s.Run(b.ctx, host.Script{Code: code}))
	}
	kilobytes := float64(stored()-before) / paused / 1000
	fmt.Printf("| Stored for a run that has made one read and waits at one write | %.1f kB | | | |\n", kilobytes)
}
