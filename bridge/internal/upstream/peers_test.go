package upstream_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/bridge/internal/upstream"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// wantFate calls a tool of a careless server, which must act once unless it refuses the arguments.
func wantFate(t *testing.T, s *upstream.Server, ledger, name string, want tool.Fate) {
	t.Helper()
	if err := os.WriteFile(ledger, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := call(t, s, name, "{}"); err == nil || err.Fate != want {
		t.Errorf("%s: %#v, want fate %d", name, err, want)
	}
	wantEffects := name + "\n"
	if name == "needs_argument" || name == "absent" {
		wantEffects = ""
	}
	if effects, _ := os.ReadFile(ledger); string(effects) != wantEffects {
		t.Errorf("%s had the effects %q", name, effects)
	}
}

func TestWhatTheErrorsOfRealSDKsProve(t *testing.T) {
	for name, fates := range map[string]map[string]tool.Fate{
		"typescript high": {
			"wrong_output": tool.Uncertain, "wrong_content": tool.Uncertain, "exit": tool.Uncertain,
			"refuse": tool.Declined, "needs_argument": tool.Declined, "absent": tool.Declined,
		},
		"typescript low": {"wrong_content": tool.Uncertain, "raise": tool.Uncertain, "refuse": tool.Declined},
		"python high": {
			"wrong_output": tool.Uncertain,
			"refuse":       tool.Declined, "needs_argument": tool.Declined, "absent": tool.Declined,
		},
		"python low": {"wrong_output": tool.Uncertain, "wrong_content": tool.Uncertain, "wrong_type": tool.Uncertain},
	} {
		t.Run(name, func(t *testing.T) {
			language, level, _ := strings.Cut(name, " ")
			program, script := "node", "../../../testdata/programs/careless.py"
			if language == "python" {
				program = programs.Python(t, "mcp")
			} else {
				script = filepath.Join(programs.Peers(t), "careless.js")
			}
			ledger := filepath.Join(t.TempDir(), "ledger")
			s := open(t, upstream.Config{Command: program, Args: []string{script, ledger, level}})
			for name, fate := range fates {
				wantFate(t, s, ledger, name, fate)
			}
		})
	}
}

// startProxy puts npm's mcp-proxy in front of the careless server, and returns its origin.
func startProxy(t *testing.T, ledger string) string {
	peers := programs.Peers(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().(*net.TCPAddr)
	listener.Close()
	proxy := exec.CommandContext(t.Context(), "node", filepath.Join(peers, "node_modules", ".bin", "mcp-proxy"),
		"--host", "127.0.0.1", "--port", strconv.Itoa(address.Port),
		"--", "node", filepath.Join(peers, "careless.js"), ledger, "low")
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = proxy.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address.String()); err == nil {
			conn.Close()
			return fmt.Sprint("http://", address)
		}
	}
	t.Fatal("mcp-proxy did not start")
	return ""
}

func TestAServerThatActsAndExitsBehindMCPProxy(t *testing.T) {
	for _, path := range []string{"/mcp", "/sse"} {
		t.Run(path, func(t *testing.T) {
			ledger := filepath.Join(t.TempDir(), "ledger")
			s := open(t, upstream.Config{URL: startProxy(t, ledger) + path, SSE: path == "/sse"})
			wantFate(t, s, ledger, "refuse", tool.Declined)
			wantFate(t, s, ledger, "wrong_content", tool.Uncertain)
			wantFate(t, s, ledger, "exit", tool.Uncertain)
		})
	}
}
