package upstream

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/time/rate"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// An exchange is what a transport learns of one request. It travels in the
// request's context, because go-sdk's errors do not say whether a call was sent.
type exchange struct {
	abort      func() // ends the wait for the reply
	repeatable bool

	mu       sync.Mutex
	request  *jsonrpc.Request
	sent     bool
	status   int // of an HTTP refusal
	reply    *jsonrpc.Response
	failure  *tool.Error
	finished bool
}

type exchangeKey struct{}

// exchangeOf returns nil for go-sdk's own messages, such as the handshake.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// update changes the exchange unless its outcome has been taken.
func (x *exchange) update(change func()) {
	if x == nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.finished {
		change()
	}
}

func (x *exchange) finish() (reply *jsonrpc.Response, failure *tool.Error, sent bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.finished = true
	return x.reply, x.failure, x.sent
}

// staleSession reports how servers refuse a session that they have forgotten. Call it after finish.
func (x *exchange) staleSession() bool {
	return x.status == http.StatusNotFound || x.status == http.StatusBadRequest
}

// take keeps a reply if it is to this exchange's request, and returns what go-sdk should see.
func (x *exchange) take(reply *jsonrpc.Response) *jsonrpc.Response {
	shown := reply
	x.update(func() {
		if x.request == nil || x.request.ID != reply.ID || x.reply != nil {
			return
		}
		x.reply = reply
		if x.request.Method == "tools/call" {
			shown = &jsonrpc.Response{ID: reply.ID, Result: json.RawMessage(`{"content":[]}`)}
		}
	})
	return shown
}

func (x *exchange) tooLarge(limit int64) {
	if x == nil {
		return
	}
	x.update(func() {
		x.failure = tool.Errorf(tool.Failed, tool.Uncertain, "sent a reply of more than %s, which is over the result limit; ask for less", humanize.IBytes(uint64(limit)))
	})
	x.abort()
}

// A screen stands between go-sdk and the messages that a server starts.
type screen struct {
	requests *rate.Limiter
	changed  func()
}

func newScreen(changed func()) screen {
	return screen{rate.NewLimiter(rate.Every(100*time.Millisecond), 100), changed}
}

// admit returns nil for a message to drop. Nothing but ping is offered to a
// server, so any other request is turned into one that go-sdk simply refuses.
func (s screen) admit(request *jsonrpc.Request) jsonrpc.Message {
	switch {
	case request.Method == "notifications/tools/list_changed":
		s.changed()
		return nil
	case !request.IsCall() || !s.requests.Allow():
		return nil
	case request.Method == "ping":
		return &jsonrpc.Request{ID: request.ID, Method: request.Method}
	}
	return &jsonrpc.Request{ID: request.ID, Method: "unsupported"}
}
