package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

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

// finish freezes the exchange, so that its outcome can be taken.
func (x *exchange) finish() {
	x.update(func() { x.finished = true })
}

func (x *exchange) isFinished() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.finished
}

// depart counts a call as sent, before its first byte is. If it returns false, the exchange has already reported
// that nothing was sent, and so nothing may be.
func (x *exchange) depart(call *jsonrpc.Request) (mayLeave bool) {
	x.update(func() {
		x.request = call
		x.sent = true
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
		isAwaited := x.request != nil && x.request.ID == reply.ID && x.reply == nil
		if !isAwaited {
			return
		}
		x.reply = reply
		x.loss = loss
		shown = &jsonrpc.Response{ID: reply.ID, Result: json.RawMessage(`{"content":[]}`)}
	})
	return shown
}

// result returns what the reply to a finished exchange says.
func (x *exchange) result() (json.RawMessage, *tool.Error) {
	if err := x.reply.Error; err != nil {
		fate := fateOfError(err)
		if x.repeatable || x.isForResources {
			fate = fateOfReadError(err)
		}
		return nil, tool.Errorf(tool.Failed, fate, "answered with an error: %v%s", err, questionsIn(err))
	}
	if x.loss != nil {
		if isSuccess(x.reply.Result) {
			x.loss.Fate = tool.Done
		}
		return nil, x.loss
	}
	return x.reply.Result, nil
}

// fail ends the wait for a reply.
func (x *exchange) fail(failure *tool.Error) {
	if x == nil {
		return
	}
	x.update(func() { x.failure = failure })
	x.abort()
}
