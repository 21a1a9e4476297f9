package upstream

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A router gives each reply to its exchange, where all of a server's messages come on one stream.
type router struct {
	maxReply int64
	screen   screen
	// unread has the messages that go-sdk has yet to take. Only its one reading goroutine uses it.
	unread []jsonrpc.Message

	mu      sync.Mutex
	waiting map[jsonrpc.ID]*exchange
}

func newRouter(maxReply int64, screen screen) *router {
	return &router{maxReply: maxReply, screen: screen, waiting: map[jsonrpc.ID]*exchange{}}
}

// route hands over the replies in a frame. An error says that it is not MCP.
func (r *router) route(f *frame) error {
	messages, err := f.messages()
	r.unread = append(r.unread, r.screen.inspect(messages, r)...)
	return err
}

// read returns the next message for go-sdk. It calls receive, which must route a frame, until there is one.
func (r *router) read(receive func() error) (jsonrpc.Message, error) {
	for len(r.unread) == 0 {
		if err := receive(); err != nil {
			return nil, err
		}
	}
	next := r.unread[0]
	r.unread = r.unread[1:]
	return next, nil
}

// expect registers a call that is about to be written, until its context ends. It returns nil for another message.
func (r *router) expect(ctx context.Context, message jsonrpc.Message) (*exchange, *jsonrpc.Request) {
	x := exchangeOf(ctx)
	request, ok := message.(*jsonrpc.Request)
	if x == nil || !ok || !request.IsCall() {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting[request.ID] = x
	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.waiting, request.ID)
	})
	return x, request
}

// awaiting returns the exchange that waits for a reply, or nil.
func (r *router) awaiting(id jsonrpc.ID) *exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waiting[id]
}

// asking returns the one exchange under way. Of several it returns none, since they may be different people's.
func (r *router) asking() (sole *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, x := range r.waiting {
		if x.isFinished() {
			continue
		}
		if sole != nil {
			return nil
		}
		sole = x
	}
	return sole
}
