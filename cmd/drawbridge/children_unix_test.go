//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAStubbornServerEndsWithAKilledHost(t *testing.T) {
	// The shell stands for npx: the server is not the host's own child. It holds a FIFO open for as long as it lives.
	s := newSite(t, `servers:
  m:
    command: sh
    args: [-c, "mock 3>alive; true"]
    env: {MOCK_MODE: stubborn, MOCK_LEDGER: ledger}
    trust_annotations: true`)
	s.check(syscall.Mkfifo(filepath.Join(s.dir, "alive"), 0o600))
	s.write("script.py", `call_tool("mcp:m:slow", {"ms": 600000})`)
	run := s.command("run", "script.py")
	s.check(run.Start())
	alive, err := os.Open(filepath.Join(s.dir, "alive"))
	s.check(err)
	defer alive.Close()
	eventually(t, "the server is called", func() bool { return strings.Contains(s.read("ledger"), "slow") })
	s.check(run.Process.Kill())
	_ = run.Wait()
	_, err = io.ReadAll(alive)
	s.check(err)
	if strings.Contains(s.read("ledger"), "stayed") {
		t.Error("the server was left to run its course")
	}
}

func TestAServerGetsTheHostsProxySettings(t *testing.T) {
	s := newSite(t, "servers:\n  m: {command: mock, env: {MOCK_MODE: plain}, trust_annotations: true}")
	s.run(0, "check") // the interpreter is fetched with no proxy
	t.Setenv("HTTPS_PROXY", "http://proxy.invalid:3128")
	t.Setenv("no_proxy", ".internal")
	report := s.script(0, `[call_tool("mcp:m:get", {"key": k})["value"] for k in ("$HTTPS_PROXY", "$no_proxy")]`)
	contains(t, string(report.Result), "http://proxy.invalid:3128", ".internal")
}
