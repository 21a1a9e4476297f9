package upstream_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/internal/upstream"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

func TestMain(m *testing.M) {
	mock.Main()
	os.Exit(m.Run())
}

func open(t *testing.T, config upstream.Config) *upstream.Server {
	config.Name, config.MaxReply = "m", 1<<20
	config.Client = web.New(web.Options{Guard: web.Guard{Allow: []web.Allowance{web.Loopback}}})
	s := upstream.New(config)
	t.Cleanup(s.Close)
	return s
}

func child(t *testing.T, mode string) *upstream.Server {
	return open(t, upstream.Config{Command: os.Args[0], Env: map[string]string{mock.Mode: mode, "GORACE": "atexit_sleep_ms=0"}})
}

func serve(t *testing.T, handler http.Handler) *upstream.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return open(t, upstream.Config{URL: server.URL})
}

func call(t *testing.T, s *upstream.Server, name, arguments string) (string, *tool.Error) {
	value, err := s.Call(t.Context(), tool.Request{Name: name, Arguments: []byte(arguments)})
	return string(value.JSON), err
}

func mustEcho(t *testing.T, s *upstream.Server) {
	t.Helper()
	const exact = `{"id":9007199254740993,"x":1.0}`
	if got, err := call(t, s, "echo", exact); got != exact {
		t.Fatalf("echo = %s, %v", got, err)
	}
}

func TestAWriteIsSentOnceWhateverTheReply(t *testing.T) {
	status := func(code int) func(http.ResponseWriter, string) {
		return func(w http.ResponseWriter, _ string) {
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(code)
		}
	}
	body := func(kind, format string) func(http.ResponseWriter, string) {
		return func(w http.ResponseWriter, id string) {
			w.Header().Set("Content-Type", kind)
			_, _ = io.WriteString(w, strings.ReplaceAll(format, "ID", id))
		}
	}
	result := func(text string) func(http.ResponseWriter, string) {
		return body("application/json", `{"jsonrpc":"2.0","id":ID,"result":`+text+`}`)
	}
	for name, tt := range map[string]struct {
		reply func(w http.ResponseWriter, id string)
		fate  tool.Fate
	}{
		"dropped":        {func(http.ResponseWriter, string) { panic(http.ErrAbortHandler) }, tool.Uncertain},
		"307":            {status(307), tool.Declined},
		"303":            {status(303), tool.Uncertain},
		"401":            {status(401), tool.Declined},
		"403":            {status(403), tool.Declined},
		"404":            {status(404), tool.Declined},
		"429":            {status(429), tool.Declined},
		"500":            {status(500), tool.Uncertain},
		"504":            {status(504), tool.Uncertain},
		"html":           {body("text/html", "<h1>Sign in</h1>"), tool.Uncertain},
		"cut stream":     {body("text/event-stream", "data: {\"jsonrpc\""), tool.Uncertain},
		"error":          {body("application/json", `{"jsonrpc":"2.0","id":ID,"error":{"code":-32602,"message":"no"}}`), tool.Declined},
		"asks for input": {result(`{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}}}`), tool.Uncertain},
		"null request":   {result(`{"inputRequests":{"a":null}}`), tool.Uncertain},
		"state only":     {result(`{"requestState":"x"}`), tool.Uncertain},
		"task":           {result(`{"resultType":"task"}`), tool.Uncertain},
		"null":           {result(`null`), tool.Uncertain},
		"too large":      {result(strconv.Quote(strings.Repeat("x", 2<<20))), tool.Uncertain},
		"400 after it ran": {func(w http.ResponseWriter, id string) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"Output validation error"}}`, id)
		}, tool.Uncertain},
		"too deep": {result(strings.Repeat("[", 20_000)), tool.Uncertain},
	} {
		t.Run(name, func(t *testing.T) {
			var sends atomic.Int32
			backing := mock.New()
			s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				data, _ := io.ReadAll(r.Body)
				var request struct{ ID json.RawMessage }
				if r.Body = io.NopCloser(bytes.NewReader(data)); !bytes.Contains(data, []byte(`"send"`)) || json.Unmarshal(data, &request) != nil {
					backing.ServeHTTP(w, r)
					return
				}
				sends.Add(1)
				tt.reply(w, string(request.ID))
			}))
			mustEcho(t, s) // so that the write goes on a reused connection
			if _, err := call(t, s, "send", "{}"); err == nil || err.Fate != tt.fate || sends.Load() != 1 {
				t.Errorf("%d sends, %+v; want one, with fate %d", sends.Load(), err, tt.fate)
			}
			mustEcho(t, s)
		})
	}
}

func TestAServerThatIsDownWasSentNothing(t *testing.T) {
	server := httptest.NewServer(mock.New())
	s := open(t, upstream.Config{URL: server.URL})
	server.Close()
	if _, err := call(t, s, "send", "{}"); err == nil || err.Fate != tool.NotSent {
		t.Errorf("%+v", err)
	}
}

func TestGoSDKServersOfBothGenerations(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "peer"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: r.Params.Arguments}, nil
	})
	for _, opts := range []mcp.StreamableHTTPOptions{{}, {Stateless: true}, {JSONResponse: true}} {
		mustEcho(t, serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &opts)))
	}
}

func TestPages(t *testing.T) {
	backing := mock.New()
	s := serve(t, backing)
	backing.Paginate(func(cursor string, _ int) (int, int, string) {
		n, _ := strconv.Atoi(cursor)
		return n, n + 1, map[bool]string{true: fmt.Sprint(n + 1)}[n < 2]
	})
	if tools, warnings, err := s.List(t.Context()); len(tools) != 3 || warnings != nil || err != nil {
		t.Errorf("%d tools, %v, %v", len(tools), warnings, err)
	}
	backing.Paginate(func(string, int) (int, int, string) { return 0, 1, "same" })
	if tools, warnings, err := s.List(t.Context()); len(tools) == 0 || !strings.Contains(fmt.Sprint(warnings), "repeats a page cursor") {
		t.Errorf("%d tools, %v, %v", len(tools), warnings, err)
	}
}

func TestAChildSurvivesOrIsReplaced(t *testing.T) {
	s := child(t, "banner")
	mustEcho(t, s)
	if _, err := call(t, s, "fill", `{"size":2000000}`); err == nil || !strings.Contains(err.Message, "result limit") {
		t.Errorf("an oversized reply: %v", err)
	}
	mustEcho(t, s)
	if _, err := call(t, s, "send", `{"to":"die"}`); err == nil || err.Fate != tool.Uncertain || !strings.Contains(err.Message, "exit status 1") {
		t.Errorf("an exit: %+v", err)
	}
	mustEcho(t, s)
}

func TestASilentChildEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, _, err := child(t, "silent").List(ctx); err == nil || !strings.Contains(err.Error(), "server m did not answer") {
		t.Error(err)
	}
}
