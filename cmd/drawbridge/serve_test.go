//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`

// serve starts a server, and returns a function that sends it a line and reads one.
func (s *site) serve(cmd *exec.Cmd) (exchange func(string) string, in io.WriteCloser) {
	in, err := cmd.StdinPipe()
	s.check(err)
	out, err := cmd.StdoutPipe()
	s.check(err)
	s.check(cmd.Start())
	s.Cleanup(func() { _ = cmd.Process.Kill() })
	lines := bufio.NewReader(out)
	return func(line string) string {
		fmt.Fprintln(in, line)
		reply, _ := lines.ReadString('\n')
		return reply
	}, in
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func TestNoProcessRemains(t *testing.T) {
	for name, stop := range map[string]func(*exec.Cmd, io.Closer) error{
		"EOF":     func(_ *exec.Cmd, in io.Closer) error { return in.Close() },
		"SIGTERM": func(cmd *exec.Cmd, _ io.Closer) error { return cmd.Process.Signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "servers:\n  m: {command: sh, args: [-c, 'mock; true'], env: {MOCK_MODE: stubborn, MOCK_LEDGER: ledger}}")
			cmd := s.command("serve")
			exchange, in := s.serve(cmd)
			contains(t, exchange(initialize), "drawbridge")
			eventually(t, "the server starts", func() bool { return strings.HasSuffix(s.read("ledger"), "\n") })
			fmt.Fprintln(in, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"execute_python","arguments":{"code":"import time; time.sleep(300)"}}}`)
			s.check(stop(cmd, in))
			s.check(cmd.Wait())
			eventually(t, "the server is gone", func() bool {
				state, _ := exec.Command("sh", "-c", "cat /proc/$0/stat || ps -o stat= -p $0", strings.Fields(s.read("ledger"))[1]).Output()
				return len(state) == 0 || strings.Contains(string(state), "Z")
			})
		})
	}
}

func TestTheHandshakeWaitsForNothing(t *testing.T) {
	s := newSite(t, "servers:\n  m: {command: mock, env: {MOCK_MODE: silent}, start_timeout: 1h}")
	s.write("bin/npm", "#!/bin/sh\nexec sleep 600\n")
	s.check(syscall.Chmod(s.dir+"/bin/npm", 0o700))
	cmd := s.command("serve")
	cmd.Env = append(cmd.Environ(), "DRAWBRIDGE_CACHE="+t.TempDir(), "PATH="+s.dir+"/bin:"+os.Getenv("PATH"))
	exchange, in := s.serve(cmd)
	contains(t, exchange(initialize), "drawbridge")
	contains(t, exchange("not JSON"), "-32700")
	contains(t, exchange(`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`), "execute_python")
	in.Close()
	s.check(cmd.Wait())
}
