package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/time/rate"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// An exchange is what a transport learns of one request. It travels in the
// request's context, because go-sdk's errors do not say whether a call was sent.
type exchange struct {
	operation
	abort func() // ends the wait for the reply

	// After finish, these no longer change, and may be read without the lock.
	mu       sync.Mutex
	request  *jsonrpc.Request
	sent     bool
	status   int // of an HTTP refusal
	reply    *jsonrpc.Response
	loss     *tool.Error // why the reply is only an outline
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

func (x *exchange) finish() {
	x.update(func() { x.finished = true })
}

// depart counts a call as sent, before its first byte is. If it returns false, the exchange has already reported
// that nothing was sent, and so nothing may be.
func (x *exchange) depart(call *jsonrpc.Request) (mayLeave bool) {
	x.update(func() {
		x.request, x.sent = call, true
		mayLeave = true
	})
	return mayLeave || x == nil
}

// newFrame returns a frame for the reply. Only a write's is worth reading beyond the limit, to learn its outcome.
func (x *exchange) newFrame(limit int64) frame {
	return frame{limit: limit, strict: x == nil || x.repeatable}
}

// take keeps a reply if it is to this exchange's request, and returns what go-sdk should see.
func (x *exchange) take(reply *jsonrpc.Response, loss *tool.Error) *jsonrpc.Response {
	shown := reply
	if loss != nil {
		shown = &jsonrpc.Response{ID: reply.ID, Error: errors.New("it " + loss.Message)}
	}
	x.update(func() {
		if x.request == nil || x.request.ID != reply.ID || x.reply != nil {
			return
		}
		x.reply, x.loss = reply, loss
		shown = &jsonrpc.Response{ID: reply.ID, Result: json.RawMessage(`{"content":[]}`)}
	})
	return shown
}

// fail ends the wait for a reply.
func (x *exchange) fail(failure *tool.Error) {
	if x == nil {
		return
	}
	x.update(func() { x.failure = failure })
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

// inspect returns what go-sdk should see of a server's messages. awaiting returns the exchange for a reply, or nil.
func (s screen) inspect(messages []message, awaiting func(jsonrpc.ID) *exchange) (shown []jsonrpc.Message) {
	for _, m := range messages {
		switch decoded := m.Message.(type) {
		case *jsonrpc.Response:
			shown = append(shown, awaiting(decoded.ID).take(decoded, m.loss))
		case *jsonrpc.Request:
			if admitted := s.admit(decoded); admitted != nil {
				shown = append(shown, admitted)
			}
		}
	}
	return shown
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
