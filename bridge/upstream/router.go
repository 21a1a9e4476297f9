package upstream

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A router gives each reply to its exchange, where all of a server's messages come on one stream.
type router struct {
	maxReply int64
	screen   screen

	mu      sync.Mutex
	waiting map[jsonrpc.ID]*exchange
}

// route returns what go-sdk should see of a message, which may be nil.
func (r *router) route(data []byte) (jsonrpc.Message, error) {
	message, err := jsonrpc.DecodeMessage(data)
	switch m := message.(type) {
	case *jsonrpc.Response:
		return r.awaiting(m.ID).take(m), nil
	case *jsonrpc.Request:
		return r.screen.admit(m), nil
	}
	return nil, err
}

// expect registers a request that is about to be written, until its context ends.
func (r *router) expect(ctx context.Context, message jsonrpc.Message) *exchange {
	x := exchangeOf(ctx)
	request, ok := message.(*jsonrpc.Request)
	if x == nil || !ok || !request.IsCall() {
		return nil
	}
	x.update(func() { x.request, x.sent = request, true })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting[request.ID] = x
	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.waiting, request.ID)
	})
	return x
}

func (r *router) awaiting(id jsonrpc.ID) *exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waiting[id]
}

// A reply's id is at its start or its end.
var replyID = regexp.MustCompile(`^\s*\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d+)|"id":\s*(\d+)\s*(?:,\s*"jsonrpc":\s*"2.0"\s*)?\}\s*$`)

// refuseLarge fails the call that an oversized line answers or, if that cannot be told, every call.
func (r *router) refuseLarge(ends []byte) error {
	if match := replyID.FindSubmatch(ends); match != nil {
		number, _ := strconv.ParseFloat(string(match[1])+string(match[2]), 64)
		id, err := jsonrpc.MakeID(number)
		r.awaiting(id).tooLarge(r.maxReply)
		return err
	}
	return fmt.Errorf("it sent a line of more than %d bytes, which is over the result limit", r.maxReply)
}
