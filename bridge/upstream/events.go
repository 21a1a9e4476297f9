package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An event is a server-sent event.
type event struct {
	name   string
	resume []byte // its id and retry lines
	data   []byte
	// cut says that it was over the limit. Only the two ends of its data are kept.
	cut bool
}

func readEvent(lines *bufio.Reader, limit int64) (e event, err error) {
	for err == nil {
		var line []byte
		var whole bool
		line, whole, err = readLine(lines, limit-int64(len(e.resume)+len(e.data)))
		if line = bytes.TrimRight(line, "\r\n"); len(line) == 0 {
			break
		}
		switch field, value, _ := bytes.Cut(line, []byte(":")); {
		case !whole:
			return event{data: value, cut: true}, err
		case string(field) == "data":
			e.data = append(append(e.data, value...), '\n')
		case string(field) == "event":
			e.name = string(bytes.TrimSpace(value))
		case string(field) == "id", string(field) == "retry":
			e.resume = append(append(e.resume, line...), '\n')
		}
	}
	return e, err
}

// An eventStream passes on the events that answer a POST, each message by way of inspect.
type eventStream struct {
	io.Closer
	lines     *bufio.Reader
	transport *httpTransport
	exchange  *exchange
	ready     bytes.Buffer
	err       error
}

func (s *eventStream) Read(p []byte) (int, error) {
	for s.ready.Len() == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.err = s.next()
	}
	return s.ready.Read(p)
}

func (s *eventStream) next() error {
	limit := s.transport.config.MaxReply
	e, err := readEvent(s.lines, limit)
	if e.cut {
		s.exchange.tooLarge(limit)
		return errors.New("an event is too large")
	}
	shown, isReply, _ := s.transport.inspect(s.exchange, e.data) // what is not MCP is dropped
	s.ready.Write(e.resume)
	if shown != nil {
		fmt.Fprintf(&s.ready, "data: %s\n", shown)
	}
	s.ready.WriteByte('\n')
	if isReply && err == nil {
		// Reach the end before the caller cancels, so that the connection is kept.
		timer := time.AfterFunc(20*time.Millisecond, func() { s.Close() })
		_, _ = io.CopyN(io.Discard, s.lines, maxErrorBody)
		timer.Stop()
		return io.EOF
	}
	return err
}

// listen follows a session's own stream for notices, until ctx ends or the server
// refuses it. go-sdk would do so too, but would end the session when the stream fails.
func (t *httpTransport) listen(ctx context.Context, session *mcp.ClientSession) {
	server := session.InitializeResult()
	if session.ID() == "" || server.Capabilities == nil || server.Capabilities.Tools == nil || !server.Capabilities.Tools.ListChanged {
		return
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.config.URL, nil)
	if err != nil {
		return
	}
	request.Header = http.Header{"Accept": {"text/event-stream"}, "Mcp-Session-Id": {session.ID()}, "Mcp-Protocol-Version": {server.ProtocolVersion}}
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		if response, err := t.config.Client.Do(request, true); err == nil {
			if response.StatusCode == http.StatusOK {
				t.screen.changed() // a notice may have come while there was no stream
			}
			for lines := bufio.NewReader(response.Body); err == nil && response.StatusCode == http.StatusOK; {
				var e event
				e, err = readEvent(lines, maxErrorBody)
				_, _, _ = t.inspect(nil, e.data) // the screen acts on a notice
			}
			if response.Body.Close(); response.StatusCode/100 == 4 {
				return
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
