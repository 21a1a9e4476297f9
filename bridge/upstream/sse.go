package upstream

import (
	"bufio"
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
	lines    *bufio.Reader
	endpoint string
	refusal  *tool.Error // of the stream
}

func newSSE(config Config, r *router) *sse {
	s := &sse{router: r, config: config}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *sse) broken() bool      { return s.ctx.Err() != nil }
func (s *sse) cold() bool        { return s.refusal != nil && s.refusal.Cold }
func (s *sse) diagnose() string  { return "" }
func (s *sse) SessionID() string { return "" }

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
		s.refusal = web.Refusal(response, body)
		return nil, fmt.Errorf("it %w", s.refusal)
	}
	s.lines = bufio.NewReader(response.Body)
	for {
		switch e, err := readEvent(s.lines, maxErrorBody); {
		case e.name == "endpoint":
			s.endpoint, err = web.SameOrigin(s.config.URL, string(bytes.TrimSpace(e.data)))
			return s, err
		case err != nil:
			return nil, errors.New("its stream named no endpoint; if it speaks streamable HTTP, remove `transport: sse`")
		}
	}
}

func (s *sse) Read(context.Context) (jsonrpc.Message, error) {
	for {
		e, err := readEvent(s.lines, s.maxReply)
		if err == nil && e.cut {
			err = s.refuseLarge(e.data)
		}
		if err != nil {
			s.cancel()
			return nil, err
		}
		if message, _ := s.route(e.data); message != nil && !e.cut {
			return message, nil
		}
	}
}

func (s *sse) Write(ctx context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	x := s.expect(ctx, message)
	_, failure := s.config.Client.Exchange(ctx, web.Request{URL: s.endpoint, Body: data, Repeatable: x == nil || x.repeatable, MaxReply: maxErrorBody})
	switch {
	case failure == nil:
		return nil
	case x == nil:
		return failure
	case failure.Fate == tool.NotSent:
		s.cancel()
	}
	// An error from Write would end the connection, and with it other calls.
	x.update(func() { x.failure = failure })
	x.abort()
	return nil
}
