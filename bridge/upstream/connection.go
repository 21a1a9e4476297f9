package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// handshakeVersion is tried first. go-sdk would open with server/discover, which
// an older server may ignore for ever, whereas a newer one that has no
// "initialize" says so at once.
const handshakeVersion = "2025-11-25"

// timeoutCodes are what the TypeScript and Python SDKs answer when a proxy gives up on the server behind it.
var timeoutCodes = []int64{-32001, http.StatusRequestTimeout}

// A transport is one of the ways to reach a server.
type transport interface {
	mcp.Transport
	// broken reports whether the transport is known to be of no further use.
	broken() bool
	// diagnose adds what else is known of a failure, as a clause or "".
	diagnose() string
	// cold reports whether the server last answered that it is not ready.
	cold() bool
	stop()
}

// A coldError reads as its cause, and matches [tool.ErrCold] alone.
type coldError struct{ error }

func (coldError) Is(target error) bool { return target == tool.ErrCold }

type connection struct {
	name      string
	session   *mcp.ClientSession
	transport transport
	spent     atomic.Bool
}

func (s *Server) connect(ctx context.Context) (*connection, error) {
	c, err := s.handshake(ctx, handshakeVersion)
	if _, answered := errors.AsType[*jsonrpc.Error](err); answered && ctx.Err() == nil {
		if c, retryErr := s.handshake(ctx, ""); retryErr == nil {
			return c, nil
		}
	}
	return c, err
}

func (s *Server) handshake(ctx context.Context, version string) (*connection, error) {
	c := &connection{name: s.config.Name}
	r := &router{maxReply: s.config.MaxReply, screen: newScreen(s.changed), waiting: map[jsonrpc.ID]*exchange{}}
	switch {
	case s.config.SSE:
		c.transport = newSSE(s.config, r)
	case s.config.URL != "":
		c.transport = newHTTP(s.config, r.screen)
	default:
		child, err := startStdio(s.config, r)
		if err != nil {
			return nil, fmt.Errorf("server %s could not be started: %w", c.name, err)
		}
		c.transport = child
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "drawbridge", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // it would send a call up to ten times
		// This makes go-sdk subscribe on a newer server. The notices themselves end at the screen.
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
	})
	client.AddSendingMiddleware(uncached)
	err := guarded(func() (err error) {
		c.session, err = client.Connect(ctx, c.transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
		return err
	})
	if err != nil {
		diagnosis := c.transport.diagnose()
		s.closing.Go(c.transport.stop)
		if ctx.Err() != nil {
			return nil, fmt.Errorf("server %s did not answer within its start_timeout%s", c.name, diagnosis)
		}
		if c.transport.cold() {
			err = coldError{err}
		}
		return nil, fmt.Errorf("server %s could not be reached: %w%s", c.name, err, diagnosis)
	}
	listening, stop := context.WithCancel(context.Background())
	s.closing.Go(func() {
		_ = c.session.Wait() // the calls that it fails report the cause
		c.spent.Store(true)
		stop()
		s.changed() // what is started next may be another version
	})
	if t, ok := c.transport.(*httpTransport); ok {
		s.closing.Go(func() { t.listen(listening, c.session) })
	}
	return c, nil
}

// uncached stops go-sdk from answering a later tools/list itself, which would
// hide a tool that changed after its approval.
func uncached(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
			list.TTLMs = 0
		}
		return result, err
	}
}

// guarded turns a panic in go-sdk, which recovers none, into an error.
func guarded(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("its reply could not be handled: %v", r)
		}
	}()
	return f()
}

func (c *connection) usable() bool { return !c.spent.Load() && !c.transport.broken() }

func (c *connection) close() {
	_ = c.session.Close() // there is nobody left to tell
	c.transport.stop()
}

// do sends one request and returns the bytes of its result.
func (c *connection) do(ctx context.Context, x *exchange, send func(context.Context, *mcp.ClientSession) error) (json.RawMessage, *tool.Error) {
	callCtx, abort := context.WithCancel(context.WithValue(ctx, exchangeKey{}, x))
	defer abort()
	x.abort = abort
	err := guarded(func() error { return send(callCtx, c.session) })

	reply, failure, sent := x.finish()
	if errors.Is(err, mcp.ErrConnectionClosed) || x.staleSession() {
		c.spent.Store(true)
	}
	switch {
	case reply != nil && reply.Error != nil:
		fate := tool.Declined
		if e, ok := errors.AsType[*jsonrpc.Error](reply.Error); ok && slices.Contains(timeoutCodes, e.Code) {
			fate = tool.Uncertain
		}
		return nil, tool.Errorf(tool.Failed, fate, "server %s answered with an error: %v", c.name, reply.Error)
	case reply != nil: // even if ctx has ended since
		return reply.Result, nil
	case failure != nil:
		failure.Message = "server " + c.name + " " + failure.Message
		return nil, failure
	case !sent:
		return nil, tool.Errorf(tool.Failed, tool.NotSent, "server %s could not be reached: %v%s", c.name, err, c.transport.diagnose())
	}
	return nil, tool.Errorf(tool.Failed, tool.Uncertain, "server %s did not answer: %v%s", c.name, err, c.transport.diagnose())
}
