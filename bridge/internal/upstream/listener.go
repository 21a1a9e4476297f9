package upstream

import (
	"context"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// answerTimeout bounds the sending of an answer to a server's own request.
const answerTimeout = 10 * time.Second

// streamOpeningTime bounds the wait for a session's own stream, since a server may send no header until it has
// an event.
const streamOpeningTime = 500 * time.Millisecond

// A listener follows a session's own stream, for notices and for pings. go-sdk would do so too, but would end the
// session when the stream fails.
type listener struct {
	*httpTransport
	header http.Header
	// sendsNotice says that the server sends a notice when its list of tools changes.
	sendsNotice bool
	// answered is called whenever a request for the stream has had its answer.
	answered func()
}

// listen returns when ctx ends, or the server refuses the stream. It calls answered whenever a request for the stream
// has had its answer, and when it returns.
func (t *httpTransport) listen(ctx context.Context, session *mcp.ClientSession, answered func()) {
	defer answered()
	if session.ID() == "" {
		return
	}
	server := session.InitializeResult()
	offers := server.Capabilities
	l := listener{
		httpTransport: t,
		header:        http.Header{sessionHeader: {session.ID()}, versionHeader: {server.ProtocolVersion}},
		sendsNotice:   offers != nil && offers.Tools != nil && offers.Tools.ListChanged,
		answered:      answered,
	}
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		opened, refused := l.follow(ctx)
		if refused {
			return
		}
		if opened {
			pause = time.Second // a server may not wait long for the answer to its next ping
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// follow reads one stream to its end. opened says that it had an event.
func (l listener) follow(ctx context.Context) (opened, refused bool) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.config.URL, nil)
	if err != nil {
		return false, true
	}
	request.Header = l.header.Clone()
	request.Header.Set("Accept", "text/event-stream")
	response, err := l.config.Client.Do(request, true)
	l.answered()
	if err != nil {
		return false, false
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return false, response.StatusCode/100 == 4
	}
	if l.sendsNotice {
		l.screen.changed() // a notice may have come while there was no stream
	}
	return l.readEvents(ctx, newEventReader(response.Body)), false
}

// readEvents handles a stream's events until it ends, and reports whether there were any.
func (l listener) readEvents(ctx context.Context, events *eventReader) (hadEvent bool) {
	for {
		e, err := events.next(frame{limit: maxErrorBody})
		if err != nil {
			return hadEvent
		}
		hadEvent = true
		messages, _ := e.data.messages() // what is not MCP is dropped
		for _, shown := range l.inspect(nil, messages) {
			if asked, ok := shown.(*jsonrpc.Request); ok {
				l.answer(ctx, asked)
			}
		}
	}
}

// answer ignores any failure, since the server will either ask again or end the session.
func (l listener) answer(ctx context.Context, asked *jsonrpc.Request) {
	reply := &jsonrpc.Response{ID: asked.ID}
	if asked.Method == "ping" {
		reply.Result = []byte("{}")
	} else {
		reply.Error = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found"}
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	request, err := newPost(ctx, l.config.URL, l.header, reply)
	if err != nil {
		return
	}
	if response, err := l.config.Client.Do(request, true); err == nil {
		response.Body.Close()
	}
}
