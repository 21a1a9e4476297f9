package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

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

// next makes one more event ready. It returns io.EOF once that has the reply.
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
	s.drain()
	return io.EOF
}

// drain gives the stream a moment to reach its end before the caller cancels, so that the connection is kept.
func (s *replyStream) drain() {
	timer := time.AfterFunc(20*time.Millisecond, func() { s.Close() })
	defer timer.Stop()
	_, _ = io.CopyN(io.Discard, s.body, maxErrorBody)
}

// writePosition tells go-sdk where and when to resume.
func (s *replyStream) writePosition(e event) {
	if e.id != "" || e.retry != "" {
		fmt.Fprintf(&s.ready, "id: %s\nretry: %s\n\n", e.id, e.retry)
	}
}
