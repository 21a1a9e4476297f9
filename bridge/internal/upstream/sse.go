package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// An sse is the legacy transport: one stream of events, and a POST for each
// message. Unlike go-sdk's own it outlives the context that opened it, and posts
// only to the origin that the owner named.
type sse struct {
	*router
	config   Config
	ctx      context.Context
	cancel   context.CancelFunc
	events   *eventReader
	endpoint string
	refused  *refusal // of the stream
}

func newSSE(config Config, r *router) *sse {
	s := &sse{router: r, config: config}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *sse) broken() bool      { return s.ctx.Err() != nil }
func (s *sse) refusal() *refusal { return s.refused }
func (s *sse) SessionID() string { return "" }

const streamableHint = "; if it speaks streamable HTTP, remove `transport: sse`"

func (s *sse) diagnose() string {
	if s.refused != nil && suggestsOtherTransport(s.refused.status) {
		return streamableHint
	}
	return ""
}

func (s *sse) stop() {
	s.cancel() // which closes the stream's body
	s.config.Client.CloseIdle()
}

func (s *sse) Close() error {
	s.stop()
	return nil
}

func (s *sse) Connect(ctx context.Context) (mcp.Connection, error) {
	defer context.AfterFunc(ctx, s.cancel)()
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, s.config.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/event-stream")
	response, err := s.config.Client.Do(request, true)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(s.ctx, func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
		s.refused = &refusal{Error: s.config.Client.Refusal(response, body), status: response.StatusCode}
		return nil, fmt.Errorf("it %w", s.refused.Error)
	}
	s.events = newEventReader(response.Body)
	s.endpoint, err = s.readEndpoint()
	if err != nil {
		return nil, err
	}
	return s, nil
}

// readEndpoint waits for the event that says where to post messages.
func (s *sse) readEndpoint() (string, error) {
	for {
		e, err := s.events.next(frame{limit: maxErrorBody})
		if err != nil {
			return "", errors.New("its stream named no endpoint" + streamableHint)
		}
		if e.name == "endpoint" {
			return web.SameOrigin(s.config.URL, string(bytes.TrimSpace(e.data.data)))
		}
	}
}

func (s *sse) Read(context.Context) (jsonrpc.Message, error) {
	message, err := s.read(s.receive)
	if err != nil {
		s.cancel()
	}
	return message, err
}

// receive reads one event, and routes it. An error ends the connection.
func (s *sse) receive() error {
	e, err := s.events.next(frame{limit: s.maxReply})
	if err != nil {
		return err
	}
	err = s.route(&e.data)
	if e.data.isOversized() {
		return err // it may have been the reply to any call
	}
	return nil // what is not MCP is dropped
}

// Write posts a message. An error from it ends the connection, and with that all other calls. So the failure of a call
// that may have been sent goes to its exchange instead.
func (s *sse) Write(ctx context.Context, message jsonrpc.Message) error {
	request, err := newPost(ctx, s.endpoint, nil, message)
	if err != nil {
		return err
	}
	x, call := s.expect(ctx, message)
	d := delivery{client: s.config.Client, request: request, exchange: x, inSession: true}
	response, refused, err := d.send(call)
	if err != nil {
		return s.writeFailed(x, err)
	}
	// The reply comes on the stream. This body is read only so that the connection is kept.
	_, _ = io.CopyN(io.Discard, response.Body, maxErrorBody)
	response.Body.Close()

	if refused == nil {
		return nil
	}
	if x == nil {
		return fmt.Errorf("it %w", refused)
	}
	x.fail(refused)
	return nil
}

// writeFailed returns what Write should, for a POST that got no response.
func (s *sse) writeFailed(x *exchange, err error) error {
	switch {
	case x == nil, errors.Is(err, errAbandoned):
		return err
	case errors.Is(err, web.ErrUnsent):
		s.cancel()
		return err
	}
	x.fail(tool.Errorf(tool.Failed, tool.Uncertain, "did not answer: %v", err))
	return nil
}
