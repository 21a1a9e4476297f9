// Package upstream is the source for MCP servers, over stdio, streamable HTTP or legacy SSE.
//
// go-sdk speaks the protocol, but never parses a tool's result: it would round
// large integers, fail on a new kind of content, and panic on some replies. The
// transports here take each reply's bytes for the call that awaits them.
package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// Limits on a server's list of tools.
const (
	maxPages     = 1000
	maxTools     = 20_000
	maxListBytes = 64 << 20
	maxNameBytes = 512
)

// Config says how to reach a server: by Command or by URL.
type Config struct {
	// Name is used in messages.
	Name string

	Command string
	Args    []string
	// Env is added to a minimal environment.
	Env map[string]string
	Dir string

	URL string
	// SSE says that the URL speaks the legacy HTTP+SSE transport.
	SSE bool
	// Client adds the credentials. Nil means none, and public addresses only.
	Client *web.Client

	// MaxReply is the most bytes in one message from the server.
	MaxReply int64
}

// A Server implements [tool.Source]. It connects when first used, keeps the
// connection, and makes a new one when that is lost.
type Server struct {
	config  Config
	turn    chan struct{} // held while current is read or replaced
	current *connection
	closing sync.WaitGroup
	changed func()
}

// New returns a server that is not yet connected.
func New(config Config) *Server {
	if config.Client == nil {
		config.Client = web.New(web.Options{})
	}
	return &Server{config: config, turn: make(chan struct{}, 1), changed: func() {}}
}

// OnChange implements [tool.Watched].
func (s *Server) OnChange(changed func()) { s.changed = changed }

// connection returns a live connection, and whether it is new.
func (s *Server) connection(ctx context.Context) (c *connection, fresh bool, err error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, false, fmt.Errorf("server %s is still starting", s.config.Name)
	}
	if s.current != nil && s.current.usable() {
		return s.current, false, nil
	}
	s.retire()
	s.current, err = s.connect(ctx)
	return s.current, true, err
}

// retire closes the current connection once its calls have ended.
func (s *Server) retire() {
	if c := s.current; c != nil {
		s.closing.Go(c.close)
	}
	s.current = nil
}

// Close implements [tool.Source].
func (s *Server) Close() {
	s.turn <- struct{}{}
	s.retire()
	<-s.turn
	s.closing.Wait()
}

// request makes one request. It tries a second, new connection if the first had
// gone stale and either nothing was sent on it or the request is repeatable.
func (s *Server) request(ctx context.Context, repeatable bool, send func(context.Context, *mcp.ClientSession) error) (json.RawMessage, *tool.Error) {
	for retried := false; ; retried = true {
		c, fresh, err := s.connection(ctx)
		if err != nil {
			return nil, &tool.Error{Kind: tool.Failed, Fate: tool.NotSent, Message: err.Error(), Cold: errors.Is(err, tool.ErrCold)}
		}
		x := &exchange{repeatable: repeatable}
		result, failure := c.do(ctx, x, send)
		if failure == nil || fresh || retried || ctx.Err() != nil || c.usable() {
			return result, failure
		}
		if failure.Fate != tool.NotSent && (!repeatable || !x.staleSession()) {
			return nil, failure
		}
	}
}

// Call implements [tool.Source].
func (s *Server) Call(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
	result, err := s.request(ctx, request.Repeatable, func(ctx context.Context, session *mcp.ClientSession) error {
		_, err := session.CallTool(ctx, &mcp.CallToolParams{Meta: request.Meta, Name: request.Name, Arguments: request.Arguments})
		return err
	})
	if err != nil {
		return tool.Value{}, err
	}
	return toValue(result)
}

// List implements [tool.Source].
func (s *Server) List(ctx context.Context) (tools []tool.Definition, warnings []string, err error) {
	warn := func(format string, args ...any) {
		if len(warnings) < 20 {
			warnings = append(warnings, "server "+s.config.Name+" "+fmt.Sprintf(format, args...))
		}
	}
	seen, size := map[string]bool{}, 0
	for cursor := ""; ; {
		page, length, err := s.page(ctx, cursor)
		if err != nil {
			return nil, nil, err
		}
		for _, raw := range page.Tools {
			var def tool.Definition
			if json.Unmarshal(raw, &def) != nil || def.Name == "" || len(def.Name) > maxNameBytes {
				warn("lists a tool that cannot be read: %.8000s", raw)
			} else {
				tools = append(tools, def)
			}
		}
		seen[cursor], cursor, size = true, page.NextCursor, size+length
		switch {
		case cursor == "" && len(tools) <= maxTools:
		case cursor != "" && seen[cursor]:
			warn("repeats a page cursor, so its list of tools may be incomplete")
		case len(seen) >= maxPages || len(tools) > maxTools || size > maxListBytes:
			warn("lists more than %d pages, %d tools or %d MiB; the rest are left out", maxPages, maxTools, maxListBytes>>20)
		default:
			continue
		}
		return tools[:min(len(tools), maxTools)], warnings, nil
	}
}

type page struct {
	Tools      []json.RawMessage
	NextCursor string
}

func (s *Server) page(ctx context.Context, cursor string) (p page, size int, err error) {
	list := func(ctx context.Context, session *mcp.ClientSession) error {
		_, err := session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		return err
	}
	result, failure := s.request(ctx, true, list)
	if failure != nil && failure.Fate == tool.Uncertain && !failure.Cold && ctx.Err() == nil {
		result, failure = s.request(ctx, true, list) // a kept connection may have died unnoticed
	}
	if failure != nil {
		if failure.Cold {
			return p, 0, coldError{errors.New(failure.Message)}
		}
		return p, 0, errors.New(failure.Message)
	}
	if err := json.Unmarshal(result, &p); err != nil {
		return p, 0, fmt.Errorf("server %s sent a list of tools that cannot be read: %w", s.config.Name, err)
	}
	return p, len(result), nil
}
