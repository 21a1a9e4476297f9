package upstream_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drawbridge/drawbridge/bridge/internal/upstream"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

// posted is the JSON-RPC message in a request, whose body can still be read.
type posted struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name   string
		Cursor *string
	}
	Result json.RawMessage
}

func peek(r *http.Request) (message posted) {
	data, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(data))
	_ = json.Unmarshal(data, &message)
	return message
}

// asEvents makes the JSON replies of a handler into streams of events.
func asEvents(handler http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, r)
		w.Header().Set("Mcp-Session-Id", reply.Header().Get("Mcp-Session-Id"))
		w.Header().Set("Content-Type", "text/event-stream")
		w.WriteHeader(reply.Code)
		if reply.Code == http.StatusOK {
			fmt.Fprintf(w, "data: %s\n\n", reply.Body)
		}
	}
}

// asLegacy serves a mock by HTTP+SSE.
func asLegacy(backing *mock.Server) http.HandlerFunc {
	replies := make(chan string, 16)
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			reply := httptest.NewRecorder()
			r.Header.Set("Mcp-Session-Id", "session-1")
			backing.ServeHTTP(reply, r)
			if reply.Code == http.StatusOK {
				replies <- reply.Body.String()
				reply.Code = http.StatusAccepted
			}
			w.WriteHeader(reply.Code)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "\ufeffevent: endpoint\rdata: /messages\r\r")
		for {
			w.(http.Flusher).Flush()
			select {
			case reply := <-replies:
				fmt.Fprintf(w, "data: %s\r\r", reply)
			case <-r.Context().Done():
				return
			}
		}
	}
}

func serveLegacy(t *testing.T, handler http.Handler) *upstream.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return open(t, upstream.Config{URL: server.URL, SSE: true})
}

// The calls have no deadline, so one that waited for a better reply would hang the test.
func TestEachReplyMeansTheSameOnEveryTransport(t *testing.T) {
	const answered = tool.Fate(-1)
	const good = `{"jsonrpc":"2.0","id":ID,"result":{"structuredContent":7}}`
	result := func(text string) string { return `{"jsonrpc":"2.0","id":ID,"result":` + text + `}` }
	failure := func(code int, message string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":ID,"error":{"code":%d,"message":%q}}`, code, message)
	}
	toolError := func(text string) string {
		return result(fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"isError":true}`, text))
	}
	huge, deep := strings.Repeat(`x\"}`, 400_000), strings.Repeat("[", 2000)+strings.Repeat("]", 2000)
	replies := map[string]struct {
		text string
		fate tool.Fate
	}{
		"internal error":     {failure(-32603, "oops"), tool.Uncertain},
		"connection closed":  {failure(-32000, "Connection closed"), tool.Uncertain},
		"undefined code":     {failure(17, "no"), tool.Uncertain},
		"invalid result":     {failure(-32602, "Invalid tools/call result: x"), tool.Uncertain},
		"invalid arguments":  {failure(-32602, "no"), tool.Declined},
		"no such method":     {failure(-32601, "no"), tool.Declined},
		"the tool's verdict": {toolError("no such ticket"), tool.Declined},
		"relayed timeout":    {toolError("MCP error -32001: Request timed out"), tool.Uncertain},
		"relayed loss":       {toolError("Connection closed"), tool.Uncertain},
		"malformed error":    {`{"jsonrpc":"2.0","id":ID,"error":"no"}`, tool.Uncertain},
		"half a reply":       {`{"jsonrpc":"2.0","id":ID,"result":{"content":[`, tool.Uncertain},
		"NaN":                {result(`{"structuredContent":{"mean":NaN}}`), tool.Done},
		"bare infinity":      {result(`{"structuredContent":-Infinity}`), tool.Done},
		"NaN in an error":    {result(`{"structuredContent":[NaN],"isError":true}`), tool.Uncertain},
		"deep":               {result(`{"structuredContent":` + deep + `}`), tool.Done},
		"odd content":        {result(`{"content":"done"}`), tool.Done},
		"huge":               {result(`{"structuredContent":"` + huge + `"}`), tool.Done},
		"huge, id last":      {`{"result":{"content":["` + huge + `"]},"jsonrpc":"2.0","id":ID}`, tool.Done},
		"huge error":         {toolError(huge), tool.Uncertain},
		"huge task":          {result(`{"task":{"id":"` + huge + `"}}`), tool.Uncertain},
		"after text":         {`Saving {"id": 1}...` + good, answered},
		"in a batch":         {`[{"jsonrpc":"2.0","method":"notifications/message"},` + good + `]`, answered},
	}
	for _, transport := range []string{"stdio", "json", "events", "legacy"} {
		t.Run(transport, func(t *testing.T) {
			backing, script := mock.New(), filepath.Join(t.TempDir(), "reply")
			backing.ReplyFrom(script)
			var s *upstream.Server
			switch transport {
			case "stdio":
				env := map[string]string{mock.Mode: "plain", mock.Reply: script, "GORACE": "atexit_sleep_ms=0"}
				s = open(t, upstream.Config{Command: os.Args[0], Env: env})
			case "json":
				s = serve(t, backing)
			case "events":
				s = serve(t, asEvents(backing))
			case "legacy":
				s = serveLegacy(t, asLegacy(backing))
			}
			for name, reply := range replies {
				if err := os.WriteFile(script, []byte(reply.text), 0o600); err != nil {
					t.Fatal(err)
				}
				got, err := call(t, s, "send", "{}")
				isRight := err == nil && got == "7" && reply.fate == answered || err != nil && err.Fate == reply.fate
				if !isRight {
					t.Errorf("%s: %.100s, %.300v; want fate %d", name, got, err, reply.fate)
				}
				read := tool.Request{Name: "send", Arguments: []byte("{}"), Repeatable: true}
				if _, err := s.Call(t.Context(), read); (err == nil) != (reply.fate == answered) {
					t.Errorf("%s, to a read: %.300v", name, err)
				}
				mustEcho(t, s)
			}
			if sent := len(backing.Calls("send")); transport != "stdio" && sent != 2*len(replies) {
				t.Errorf("%d calls arrived for %d", sent, 2*len(replies))
			}
		})
	}
}

func TestOnlyARefusalOfEverythingProvesThatNoToolWasReached(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusNotFound} {
		for _, legacy := range []bool{false, true} {
			for refused, want := range map[string]tool.Fate{"": tool.NotSent, "tools/call": tool.Declined} {
				var backing http.Handler = mock.New()
				start := serve
				if legacy {
					backing, start = asLegacy(mock.New()), serveLegacy
				}
				var refusing atomic.Bool
				var calls atomic.Int32
				s := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					method := peek(r).Method
					if !refusing.Load() || !strings.HasPrefix(method, refused) {
						backing.ServeHTTP(w, r)
						return
					}
					calls.Add(int32(strings.Count(method, "tools/call")))
					w.WriteHeader(status)
				}))
				mustEcho(t, s)
				refusing.Store(true)
				if _, err := call(t, s, "send", "{}"); err == nil || err.Fate != want || calls.Load() != 1 {
					t.Errorf("%d to %q, legacy %v: %#v after %d calls", status, refused, legacy, err, calls.Load())
				}
			}
		}
	}
}
