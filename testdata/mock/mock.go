// Package mock is an MCP server for tests. It keeps a ledger of the calls that it
// receives, and speaks the protocol by hand so that it can break it.
//
// A [Server] is safe for concurrent use. It holds no lock while it runs the hook of OnCall, which may therefore block.
package mock

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Call is one tools/call, with the exact text of its arguments.
type Call struct {
	Name      string            `json:"name"`
	Arguments json.RawMessage   `json:"arguments"`
	Meta      map[string]string `json:"_meta"`
}

// A Server has these tools, of which the first six are marked read-only:
//
//	echo    returns its arguments
//	reply   answers with its "result" argument as the whole tool result
//	get     returns {"value": …} for a "key" that was given to Set, or with "fail" an error that has it
//	slow    sleeps for "ms"
//	find    says whether a send had the effect key "key"
//	fill    returns a string of "size" bytes
//	send    needs "to", and returns {"id": N}. With "result" it answers as reply does
//	create  takes anything, and returns {"id": N, "url": …, "tags": […]}
type Server struct {
	connections atomic.Int32

	mu        sync.Mutex
	calls     []Call
	data      map[string]any
	tools     []string
	hook      func(Call) (answer bool)
	answers   func(n int) string
	replyFile string
	shutdown  func()
	sessions  int
	session   string
	paging    func(cursor string, count int) (from, to int, next string)
}

// New returns a server with an empty ledger.
func New() *Server {
	s := &Server{data: map[string]any{}}
	for _, name := range []string{"echo", "reply", "get", "slow", "find", "fill"} {
		s.Offer(fmt.Sprintf(`{"name":%q,"description":"A read named %[1]s.","inputSchema":{"type":"object"},`+
			`"annotations":{"readOnlyHint":true}}`, name))
	}
	s.Offer(`{"name":"send","description":"Send a message to a recipient.",` +
		`"inputSchema":{"type":"object","required":["to"],"properties":{"to":{"type":"string"}}}}`)
	s.Offer(`{"name":"create","description":"Create a ticket.","inputSchema":{"type":"object"}}`)
	return s
}

// With returns a server that has only the given tools.
func With(definitions ...string) *Server { return &Server{data: map[string]any{}, tools: definitions} }

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// Offer adds a tool, or replaces the one of that name. A tool that is not listed above acts as echo.
func (s *Server) Offer(definition string) {
	name := func(text string) string {
		var def struct{ Name string }
		_ = json.Unmarshal([]byte(text), &def)
		return def.Name
	}
	s.locked(func() {
		s.tools = slices.DeleteFunc(s.tools, func(old string) bool { return name(old) == name(definition) })
		s.tools = append(s.tools, definition)
	})
}

// Set changes what get returns.
func (s *Server) Set(key string, value any) { s.locked(func() { s.data[key] = value }) }

// OnCall is run after each call is recorded. If it returns false, the connection is dropped with no answer.
func (s *Server) OnCall(hook func(Call) (answer bool)) { s.locked(func() { s.hook = hook }) }

// AnswerWrites sets the whole tool result of the nth send or create. An empty one drops the connection.
func (s *Server) AnswerWrites(answers func(n int) string) { s.locked(func() { s.answers = answers }) }

// ReplyFrom makes a file's text the whole reply to each send, with the call's id in place of ID.
func (s *Server) ReplyFrom(path string) { s.locked(func() { s.replyFile = path }) }

// scripted returns the reply that ReplyFrom has set for a call, or "".
func (s *Server) scripted(r request) string {
	var call Call
	var path string
	_ = json.Unmarshal(r.Params, &call)
	s.locked(func() { path = s.replyFile })
	if call.Name != "send" || path == "" {
		return ""
	}
	reply, _ := os.ReadFile(path)
	return strings.Replace(string(reply), "ID", string(r.ID), 1)
}

// Paginate sets which tools a cursor gets.
func (s *Server) Paginate(f func(cursor string, count int) (from, to int, next string)) {
	s.locked(func() { s.paging = f })
}

// Restart forgets the HTTP session.
func (s *Server) Restart() { s.locked(func() { s.session = "" }) }

// Calls returns the ledger's calls to the named tools, or to all.
func (s *Server) Calls(names ...string) (calls []Call) {
	s.locked(func() { calls = slices.Clone(s.calls) })
	if names == nil {
		return calls
	}
	return slices.DeleteFunc(calls, func(c Call) bool { return !slices.Contains(names, c.Name) })
}

// Writes returns each send and create, as its name and arguments.
func (s *Server) Writes() []string {
	writes := []string{}
	for _, call := range s.Calls("send", "create") {
		writes = append(writes, call.Name+" "+string(call.Arguments))
	}
	return writes
}

type request struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
}

// handle returns the reply, which is empty for a notification. ok is false if the connection is to be dropped.
func (s *Server) handle(r request) (reply string, ok bool) {
	result := ""
	switch r.Method {
	case "initialize":
		result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},` +
			`"serverInfo":{"name":"mock","version":"1"}}`
	case "tools/list":
		result = s.list(r.Params)
	case "tools/call":
		if result, ok = s.call(r.Params); !ok {
			return "", false
		}
		if reply := s.scripted(r); reply != "" {
			return reply, true
		}
	}
	switch {
	case r.ID == nil:
		return "", true
	case result == "":
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`, r.ID), true
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, r.ID, result), true
}

func (s *Server) list(params json.RawMessage) string {
	var p struct{ Cursor string }
	_ = json.Unmarshal(params, &p)
	s.mu.Lock()
	defer s.mu.Unlock()
	from, to, next := 0, len(s.tools), ""
	if s.paging != nil {
		from, to, next = s.paging(p.Cursor, len(s.tools))
	}
	page := struct {
		Tools []json.RawMessage `json:"tools"`
		Next  string            `json:"nextCursor,omitempty"`
	}{Next: next}
	for _, definition := range s.tools[from:to] {
		page.Tools = append(page.Tools, json.RawMessage(definition))
	}
	return text(page)
}

func text(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// arguments are those that any of the tools reads.
type arguments struct {
	Key      string
	MS, Size int
	Fail     bool
	Result   json.RawMessage
}

// A recorded is a call that is in the ledger, with what the server held at that moment.
type recorded struct {
	Call
	args arguments
	// value is what Set has stored for the call's key.
	value any
	hook  func(Call) bool
	// id and answers are set only for a write. The first write has the id 1.
	id      int
	answers func(int) string
}

// record adds a call to the ledger.
func (s *Server) record(params json.RawMessage) recorded {
	var r recorded
	_ = json.Unmarshal(params, &r.Call)
	_ = json.Unmarshal(r.Arguments, &r.args)

	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Name == "send" || r.Name == "create" {
		writes, _ := s.data["writes"].(int)
		r.id = writes + 1
		s.data["writes"] = r.id
		r.answers = s.answers
	}
	s.calls = append(s.calls, r.Call)
	r.hook = s.hook
	r.value = s.data[r.args.Key]
	return r
}

// call returns a tool result. ok is false if the connection is to be dropped.
func (s *Server) call(params json.RawMessage) (result string, ok bool) {
	r := s.record(params)
	if r.hook != nil && !r.hook(r.Call) {
		return "", false
	}
	switch {
	case r.answers != nil:
		return r.answers(r.id), r.answers(r.id) != ""
	case r.args.Fail:
		message := map[string]any{"type": "text", "text": fmt.Sprint("refused: ", r.value)}
		return text(map[string]any{"isError": true, "content": []any{message}}), true
	case r.args.Result != nil:
		return string(r.args.Result), true
	}
	return `{"content":[],"structuredContent":` + s.runTool(r) + `}`, true
}

// runTool returns the structured content of a call's ordinary result.
func (s *Server) runTool(r recorded) string {
	switch r.Name {
	case "get", "careless":
		return text(map[string]any{"value": r.value})
	case "slow":
		time.Sleep(time.Duration(r.args.MS) * time.Millisecond)
	case "find":
		found := slices.ContainsFunc(s.Calls("send"), func(c Call) bool { return c.Meta["key"] == r.args.Key })
		return text(map[string]any{"found": found, "message": map[string]string{"id": "found"}})
	case "fill":
		return strconv.Quote(strings.Repeat("x", r.args.Size))
	case "send":
		return text(map[string]any{"id": r.id})
	case "create":
		return text(map[string]any{"id": r.id, "url": fmt.Sprint("tickets/", r.id), "tags": []string{"new", "open"}})
	}
	return string(r.Arguments)
}
