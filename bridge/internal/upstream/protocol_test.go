package upstream_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

func TestAPingOnTheSessionsOwnStreamIsAnswered(t *testing.T) {
	backing, answers := mock.New(), make(chan string, 2)
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch message := peek(r); {
		case r.Method == http.MethodGet:
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"jsonrpc":"2.0","id":"a","method":"ping"}`+"\n\n")
			fmt.Fprint(w, `data: {"jsonrpc":"2.0","id":"b","method":"roots/list"}`+"\n\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case message.ID != nil && message.Method == "":
			answers <- fmt.Sprintf("%s %s %s", r.Header.Get("Mcp-Session-Id"), message.ID, message.Result)
		default:
			backing.ServeHTTP(w, r)
		}
	}))
	mustEcho(t, s)
	for _, want := range []string{`session-1 "a" {}`, `session-1 "b" `} {
		if got := <-answers; got != want {
			t.Errorf("answered %q, want %q", got, want)
		}
	}
}

func TestTheSessionsOwnStreamIsAskedForBeforeAnyCall(t *testing.T) {
	backing := mock.New()
	var wasAsked atomic.Bool
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			wasAsked.Store(true)
			<-r.Context().Done() // with no header sent, which must not hold the call up for long
			return
		}
		if method := peek(r).Method; strings.HasPrefix(method, "tools/") && !wasAsked.Load() {
			t.Errorf("%s came first", method)
		}
		backing.ServeHTTP(w, r)
	}))
	mustEcho(t, s)
}

func TestAStreamThatIsCutResumesAfterItsLastWholeEvent(t *testing.T) {
	for _, sessionEnds := range []bool{false, true} {
		backing := mock.New()
		var reply atomic.Value
		var sends, resumes atomic.Int32
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			message, after := peek(r), r.Header.Get("Last-Event-ID")
			w.Header().Set("Content-Type", "text/event-stream")
			switch {
			case message.Params.Name == "send":
				sends.Add(1)
				reply.Store(fmt.Sprintf("id: 2\ndata: {\"jsonrpc\":\"2.0\",\"id\":%s,\r\n", message.ID) +
					"data: \"result\":{\"structuredContent\":7}}\n\n")
				fmt.Fprint(w, "\ufeffid: 1\rretry: 1\rdata:\r\r", reply.Load().(string)[:20])
			case after == "":
				backing.ServeHTTP(w, r)
			case sessionEnds:
				w.WriteHeader(http.StatusNotFound)
			case after == "1" && resumes.Add(1) == 1:
				fmt.Fprint(w, "retry: 1\n\n", reply.Load().(string)[:30])
			case after == "1":
				fmt.Fprint(w, reply.Load())
			}
		}))
		got, err := call(t, s, "send", "{}")
		isRight := got == "7"
		if sessionEnds { // that 404 comes after the call has run
			isRight = err != nil && err.Fate == tool.Uncertain
		}
		if !isRight || sends.Load() != 1 {
			t.Errorf("the session ends: %v; %q, %#v after %d sends", sessionEnds, got, err, sends.Load())
		}
	}
}

// newestOnly serves only revision 2026-07-28, and answers the older handshake in plain text.
func newestOnly(server *mcp.Server) http.HandlerFunc {
	options := &mcp.StreamableHTTPOptions{Stateless: true}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") != "2026-07-28" {
			http.Error(w, "unsupported protocol version", http.StatusBadRequest)
			return
		}
		handler.ServeHTTP(w, r)
	}
}

func TestMirroredHeadersAreAlwaysSentToAServerOfTheNewestRevision(t *testing.T) {
	schema := json.RawMessage(`{"type": "object", "properties": {
		"region": {"type": "string", "x-mcp-header": "Region"},
		"to": {"type": "object", "properties": {
			"shard": {"type": "integer", "x-mcp-header": "Shard"},
			"urgent": {"type": "boolean", "x-mcp-header": "Urgent"}}}}}`)
	server := mcp.NewServer(&mcp.Implementation{Name: "peer"}, nil)
	server.AddTool(&mcp.Tool{Name: "route", InputSchema: schema},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{StructuredContent: []string{r.Extra.Header.Get("Mcp-Param-Shard")}}, nil
		})
	s := serve(t, newestOnly(server)) // which refuses a call whose headers differ from its arguments
	var listing sync.WaitGroup
	defer listing.Wait()
	for _, region := range []string{"eu", " padded ", "Zürich", "=?base64?ZXU=?=", "a\nb"} {
		arguments := fmt.Appendf(nil, `{"region": %q, "to": {"shard": 12, "urgent": true}}`, region)
		value, err := s.Call(t.Context(), tool.Request{Name: "route", InputSchema: schema, Arguments: arguments})
		if string(value.JSON) != `["12"]` {
			t.Errorf("%q: %s, %v", region, value.JSON, err)
		}
		listing.Go(func() {
			if tools, _, err := s.List(t.Context()); len(tools) != 1 {
				t.Errorf("%d tools, %v", len(tools), err)
			}
		})
	}
}

func TestAnEmptyCursor(t *testing.T) {
	const first = `"result":{"tools":[{"name":"a"}],"nextCursor":""}`
	for second, want := range map[string]int{
		`"result":{"tools":[{"name":"b"}]}`:                 2,
		`"result":{"tools":[{"name":"b"}],"nextCursor":""}`: 2,
		`"error":{"code":-32602,"message":"bad cursor"}`:    1,
		first: 1,
	} {
		backing := mock.New()
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			message, page := peek(r), first
			if message.Method != "tools/list" {
				backing.ServeHTTP(w, r)
				return
			}
			if message.Params.Cursor != nil {
				page = second
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, message.ID, page)
		}))
		if tools, warnings, err := s.List(t.Context()); len(tools) != want || warnings != nil || err != nil {
			t.Errorf("%s: %d tools, %v, %v", second, len(tools), warnings, err)
		}
	}
}

func TestAWrongURLOrTransportNamesTheSetting(t *testing.T) {
	moved := http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect)
	notAllowed := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusMethodNotAllowed)
	})
	for _, tt := range []struct {
		source tool.Source
		want   []string
	}{
		{serve(t, moved), []string{"write `url: http://127.0.0.1:", "/mcp/`"}},
		{serveLegacy(t, moved), []string{"write `url: http://127.0.0.1:", "/mcp/`"}},
		{serve(t, notAllowed), []string{"add `transport: sse`"}},
		{serveLegacy(t, notAllowed), []string{"remove `transport: sse`"}},
	} {
		_, _, err := tt.source.List(t.Context())
		for _, want := range tt.want {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%q is not in: %v", want, err)
			}
		}
	}
}
