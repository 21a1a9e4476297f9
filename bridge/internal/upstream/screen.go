package upstream

import (
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/time/rate"
)

// A screen stands between go-sdk and the messages that a server starts.
type screen struct {
	requests *rate.Limiter
	changed  func()
}

func newScreen(changed func()) screen {
	return screen{requests: rate.NewLimiter(rate.Every(100*time.Millisecond), 100), changed: changed}
}

// A directory says which exchange a server's message is about. Either method may return nil.
type directory interface {
	// awaiting returns the one that waits for a reply.
	awaiting(jsonrpc.ID) *exchange
	// asking returns the one that the server's own request must have come from.
	asking() *exchange
}

// A soleExchange is the directory of messages that came in answer to one request.
type soleExchange struct{ x *exchange }

func (s soleExchange) awaiting(jsonrpc.ID) *exchange { return s.x }
func (s soleExchange) asking() *exchange             { return s.x }

// inspect returns what go-sdk should see of a server's messages.
func (s screen) inspect(messages []message, exchanges directory) (shown []jsonrpc.Message) {
	for _, m := range messages {
		switch decoded := m.Message.(type) {
		case *jsonrpc.Response:
			shown = append(shown, exchanges.awaiting(decoded.ID).take(decoded, m.loss))
		case *jsonrpc.Request:
			if decoded.Method == "elicitation/create" {
				exchanges.asking().noteQuestion(decoded.Params)
			}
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
