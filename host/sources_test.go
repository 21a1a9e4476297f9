package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func listen(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// directAndGated calls a source's "read" and then its "write". writes counts what the source has received.
func (f *fixture) directAndGated(prefix, want string, writes func() int) {
	f.Helper()
	report := f.run(fmt.Sprintf(`arguments = {"id": 9007199254740993, "text": "$(touch x); ../y"}
print(call_tool("%sread", arguments))
print(call_tool("%[1]swrite", arguments))`, prefix), host.AwaitingApproval)
	equal(f, writes(), 0)
	want = strings.ReplaceAll(want, "ARGS", "{'id': 9007199254740993, 'text': '$(touch x); ../y'}") + "\n"
	equal(f, f.approve(report, host.Completed).Stdout, want+want)
	equal(f, writes(), 1)
	records, err := f.Audit(f.Context(), host.Filter{RunID: report.RunID})
	f.check(err)
	equal(f, len(records), 5) // the read is made again before the write
}

func TestHTTPTools(t *testing.T) {
	var writes atomic.Int32
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Method != http.MethodPost || r.Header.Get("X-Team") != "a" || r.Header.Get("Content-Type") != "application/json":
			w.WriteHeader(http.StatusBadRequest)
		case strings.Contains(string(body), "busy"):
			http.Error(w, "try later", http.StatusBadGateway)
		case strings.Contains(string(body), "moved"):
			http.Redirect(w, r, "/write", http.StatusTemporaryRedirect)
		case strings.Contains(string(body), "large"):
			_, _ = w.Write(make([]byte, 2000))
		default:
			writes.Add(int32(strings.Count(r.URL.Path, "write")))
			_, _ = w.Write(body)
		}
	})
	yaml := `limits: {result: 1KiB}
http:
  api:
    headers: {X-Team: a}
    allow_addresses: *lo
    tools:
      read: {url: URL/read, description: Read., class: read_only, input_schema: {properties: {id: {type: integer}}}}
      write: {url: URL/write, description: Write.}`
	f := start(t, strings.ReplaceAll(yaml, "URL", url))
	f.directAndGated("http:api:", "ARGS", func() int { return int(writes.Load()) })
	for arguments, want := range map[string]string{`{"id": "a"}`: "want integer", `{"a": "busy"}`: "502 Bad Gateway: try later",
		`{"a": "moved"}`: "redirects are not followed", `{"a": "large"}`: "result limit"} {
		contains(t, f.run(`call_tool("http:api:read", `+arguments+`)`, host.Failed).Error.Message, want)
	}
	f.approve(f.run(`call_tool("http:api:write", {"a": "busy"})`, host.AwaitingApproval), host.AwaitingResolution)

	// Only a change to the tool's own URL voids an approval.
	kept, voided := f.run(`call_tool("http:api:write")`, host.AwaitingApproval), f.run(`call_tool("http:api:write")`, host.AwaitingApproval)
	f.restart(strings.ReplaceAll(strings.Replace(yaml, "URL/read", "URL/other", 1), "URL", url))
	f.approve(kept, host.Completed)
	f.restart(strings.ReplaceAll(strings.Replace(yaml, "URL/write", "URL/write2", 1), "URL", url))
	f.wantRows(f.approve(voided, host.Failed), "lapsed")
	equal(t, writes.Load(), 2)
}

func TestCLITools(t *testing.T) {
	f := start(t, fmt.Sprintf(`limits: {result: 1KiB, call_timeout: 3s}
cli:
  local:
    env: {MOCK_MODE: filter, MOCK_LEDGER: ledger, GORACE: atexit_sleep_ms=0}
    tools:
      read: {command: [%q, "a b; c"], description: Read., class: read_only}
      write: {command: [%[1]q, "a b; c"], description: Write.}
      absent: {command: [no-such-program], description: Fail., class: read_only}`, os.Args[0]))
	f.directAndGated("cli:local:", "{'argv': ['a b; c'], 'input': ARGS}", func() int {
		ledger, _ := os.ReadFile(filepath.Join(f.dir, "ledger"))
		return strings.Count(string(ledger), "filter") / 3 // the read is made twice, and looks the same
	})
	contains(t, f.run(`call_tool("cli:local:read", {"exit": 3})`, host.Failed).Error.Message, "exit status 3", "on stderr")
	contains(t, f.run(`call_tool("cli:local:read", {"size": 2000000})`, host.Failed).Error.Message, "result limit")
	contains(t, f.run(`call_tool("cli:local:absent")`, host.Failed).Error.Message, "could not be started")
	f.wantRows(f.approve(f.run(`call_tool("cli:local:write", {"exit": 3})`, host.AwaitingApproval), host.Failed), "failed")
	f.wantRows(f.approve(f.run(`call_tool("cli:local:write", {"ms": 60000})`, host.AwaitingApproval), host.AwaitingResolution), "unknown")
}

func TestGoFunctions(t *testing.T) {
	var writes atomic.Int32
	f := start(t, "")
	f.options.Functions = []host.Function{
		{Source: "app", Name: "read", Declaration: config.Declaration{Rule: tool.Rule{Class: tool.ReadOnly}},
			Call: func(_ context.Context, arguments json.RawMessage) (any, error) { return arguments, nil }},
		{Source: "app", Name: "write", Call: func(_ context.Context, arguments json.RawMessage) (any, error) {
			switch string(arguments) {
			case `{"do":"panic"}`:
				panic("a bug")
			case `{"do":"refuse"}`:
				return nil, errors.New("not today")
			}
			writes.Add(1)
			return arguments, nil
		}},
	}
	f.restart(`identities: {agent: {roles: [operator], servers: ["go:app"]}, lead: {roles: [reviewer]}}`)
	f.directAndGated("go:app:", "ARGS", func() int { return int(writes.Load()) })
	contains(t, f.approve(f.run(`call_tool("go:app:write", {"do": "refuse"})`, host.AwaitingApproval), host.Failed).Error.Message, "not today")
	contains(t, f.approve(f.run(`call_tool("go:app:write", {"do": "panic"})`, host.AwaitingApproval), host.AwaitingResolution).Action.Rows[0].Note, "a bug")

	_, err := host.Open(t.Context(), config.Config{State: t.TempDir()}, host.Options{Functions: append(f.options.Functions, f.options.Functions[0])})
	contains(t, err, "a Name of its own")
}

// peer is a go-sdk server with a "read" and a "write" that return their arguments.
func peer() (server *mcp.Server, writes func() int) {
	var count atomic.Int32
	server = mcp.NewServer(&mcp.Implementation{Name: "peer"}, nil)
	for _, name := range []string{"read", "write"} {
		offer(server, name, "The "+name+" tool.", func() { count.Add(int32(strings.Count(name, "write"))) })
	}
	return server, func() int { return int(count.Load()) }
}

func offer(server *mcp.Server, name, description string, called func()) {
	server.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name != "write"}},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			called()
			return &mcp.CallToolResult{StructuredContent: r.Params.Arguments}, nil
		})
}

func streamable(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

func TestMCPOverHTTPFollowsListChangedNotices(t *testing.T) {
	for transport, handler := range map[string]func(*mcp.Server) http.Handler{
		"http": streamable,
		"sse": func(server *mcp.Server) http.Handler {
			return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
		},
	} {
		t.Run(transport, func(t *testing.T) {
			server, writes := peer()
			var lists atomic.Int32
			server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
				return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
					lists.Add(int32(strings.Count(method, "tools/list")))
					return next(ctx, method, r)
				}
			})
			f := start(t, fmt.Sprintf("  p: {allow_addresses: *lo, url: %q, transport: %s, trust_annotations: true}", listen(t, handler(server).ServeHTTP), transport))
			f.directAndGated("mcp:p:", "ARGS", writes)

			// Searches that find something never wait for a list, so only the notice can bring the new tool.
			offer(server, "read_horoscope", "Read the stars.", func() {})
			searches := 0
			eventually(t, "the new tool is found", func() bool {
				searches++
				return f.found("read the stars")[0] == "mcp:p:read_horoscope"
			})
			if before := lists.Load(); searches > 500 || f.found("stars") == nil || lists.Load() > before+1 {
				t.Errorf("%d searches, and %d lists after %d", searches, lists.Load(), before)
			}
		})
	}
}

func TestSSEPostsOnlyToItsOwnOrigin(t *testing.T) {
	var reached atomic.Bool
	elsewhere := listen(t, func(http.ResponseWriter, *http.Request) { reached.Store(true) })
	url := listen(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "event: endpoint\ndata: %s/messages\n\n", elsewhere)
	})
	f := start(t, fmt.Sprintf("  p: {allow_addresses: *lo, url: %q, transport: sse}", url))
	contains(t, f.run(`call_tool("mcp:p:read")`, host.Failed).Error.Message, "not on its own origin")
	equal(t, reached.Load(), false)
}

func TestSSEAgainstServerEverything(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().(*net.TCPAddr)
	listener.Close()
	cmd := exec.CommandContext(t.Context(), "node", programs.Server(t, "everything"), "sse")
	cmd.Env = append(cmd.Environ(), fmt.Sprint("PORT=", address.Port))
	var output lockedText
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	eventually(t, "the server listens", func() bool { return strings.Contains(output.String(), fmt.Sprint("port ", address.Port)) })

	f := start(t, fmt.Sprintf("  all: {allow_addresses: *lo, url: \"http://%s/sse\", transport: sse, trust_annotations: true, tools: {get-sum: {class: controlled_write}}}", address))
	report := f.run(`print(call_tools([("mcp:all:echo", {"message": m}) for m in "ab"]))
print(call_tool("mcp:all:get-tiny-image")[1]["data"][:4])
call_tool("mcp:all:get-sum", {"a": 2, "b": 3})`, host.AwaitingApproval)
	report = f.approve(report, host.Completed)
	equal(t, report.Stdout, "['Echo: a', 'Echo: b']\nb'\\x89PNG'\n")
	contains(t, string(report.Result), "5")
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
