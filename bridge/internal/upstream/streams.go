package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// answerTimeout bounds the sending of an answer to a server's own request.
const answerTimeout = 10 * time.Second

// streamOpeningTime bounds the wait for a session's own stream, since a server may send no header until it has an event.
const streamOpeningTime = 500 * time.Millisecond

// A replyStream passes on to go-sdk the events that answer a POST, each message by way of inspect.
type replyStream struct {
	body      io.ReadCloser
	events    *eventReader
	transport *httpTransport
	exchange  *exchange
	ready     bytes.Buffer
	err       error
}

// newReplyStream takes the id of the event after which the stream resumes, or "".
func newReplyStream(t *httpTransport, x *exchange, body io.ReadCloser, resumesAfter string) *replyStream {
	s := &replyStream{body: body, events: newEventReader(body), transport: t, exchange: x}
	// go-sdk gives up on a stream in which it has seen no id, though it could resume from the same one again.
	s.writePosition(event{id: resumesAfter})
	return s
}

func (s *replyStream) Close() error { return s.body.Close() }

func (s *replyStream) Read(p []byte) (int, error) {
	for s.ready.Len() == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.err = s.next()
	}
	return s.ready.Read(p)
}

func (s *replyStream) next() error {
	limit := s.transport.config.MaxReply
	e, err := s.events.next(s.exchange.newFrame(limit))
	if errors.Is(err, errTooLarge) {
		s.exchange.fail(tooLarge(limit))
	}
	if err != nil {
		return err
	}
	s.writePosition(e)
	messages, _ := e.data.messages() // what is not MCP is dropped
	hasReply := false
	for _, shown := range s.transport.inspect(s.exchange, messages) {
		data, err := jsonrpc.EncodeMessage(shown)
		if err != nil {
			return err
		}
		fmt.Fprintf(&s.ready, "data: %s\n\n", data)
		_, isReply := shown.(*jsonrpc.Response)
		hasReply = hasReply || isReply
	}
	if !hasReply {
		return nil
	}
	// Reach the end before the caller cancels, so that the connection is kept.
	timer := time.AfterFunc(20*time.Millisecond, func() { s.Close() })
	defer timer.Stop()
	_, _ = io.CopyN(io.Discard, s.body, maxErrorBody)
	return io.EOF
}

// writePosition tells go-sdk where and when to resume.
func (s *replyStream) writePosition(e event) {
	if e.id != "" || e.retry != "" {
		fmt.Fprintf(&s.ready, "id: %s\nretry: %s\n\n", e.id, e.retry)
	}
}

// A listener follows a session's own stream, for notices and for pings. go-sdk would do so too, but would end the
// session when the stream fails.
type listener struct {
	*httpTransport
	header      http.Header
	sendsNotice bool // of a changed list
	answered    func()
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
		l.screen.changed() // one may have come while there was no stream
	}
	for events := newEventReader(response.Body); ; opened = true {
		e, err := events.next(frame{limit: maxErrorBody})
		if err != nil {
			return opened, false
		}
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
	reply := &jsonrpc.Response{ID: asked.ID, Result: []byte("{}")}
	if asked.Method != "ping" {
		reply.Result, reply.Error = nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found"}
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
