package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// handshakeVersion is tried first. go-sdk would open with server/discover, which
// an older server may ignore for ever, whereas a newer one that has no
// "initialize" says so at once.
const handshakeVersion = "2025-11-25"

// A transport is one of the ways to reach a server.
type transport interface {
	mcp.Transport
	// broken reports whether the transport is known to be of no further use.
	broken() bool
	// diagnose adds what else is known of a failure, as a clause or "".
	diagnose() string
	// refusal returns the server's last refusal of a request of go-sdk's own, such as the handshake, or nil.
	refusal() *refusal
	stop()
}

// A refusal is an HTTP reply that is no success.
type refusal struct {
	*tool.Error
	status int
}

// A handshakeRefused is the error of a server that answered the handshake with HTTP 400.
type handshakeRefused struct{ error }

func (e handshakeRefused) Unwrap() error { return e.error }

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
	_, answered := errors.AsType[*jsonrpc.Error](err)
	_, refused := errors.AsType[handshakeRefused](err)
	mayBeNewer := answered || refused
	if mayBeNewer && ctx.Err() == nil {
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
	client.AddSendingMiddleware(paging)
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
		switch refused := c.transport.refusal(); {
		case refused == nil:
		case refused.Cold:
			err = coldError{err}
		case refused.status == http.StatusBadRequest:
			err = handshakeRefused{err}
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
		// Some servers take a stream that opens during a call for that call's own, resumed, and send its reply there.
		opening, answered := context.WithTimeout(ctx, streamOpeningTime)
		s.closing.Go(func() { t.listen(listening, c.session, answered) })
		<-opening.Done()
	}
	return c, nil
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
func (c *connection) do(ctx context.Context, x *exchange) (json.RawMessage, *tool.Error) {
	callCtx, abort := context.WithCancel(context.WithValue(ctx, exchangeKey{}, x))
	defer abort()
	x.abort = abort
	err := guarded(func() error { return x.send(callCtx, c.session) })

	x.finish()
	wasTurnedAway := x.failure != nil && x.failure.Fate == tool.NotSent
	if errors.Is(err, mcp.ErrConnectionClosed) || endsSession(x.status) || wasTurnedAway {
		c.spent.Store(true)
	}
	failure := x.failure
	switch {
	case x.reply != nil && x.reply.Error != nil:
		fate := fateOfError(x.reply.Error)
		if x.repeatable {
			fate = fateOfReadError(x.reply.Error)
		}
		failure = tool.Errorf(tool.Failed, fate, "answered with an error: %v", x.reply.Error)
	case x.reply != nil && x.loss != nil:
		failure = x.loss
		if isSuccess(x.reply.Result) {
			failure.Fate = tool.Done
		}
	case x.reply != nil: // even if ctx has ended since
		return x.reply.Result, nil
	case failure != nil:
	case !x.sent:
		failure = tool.Errorf(tool.Failed, tool.NotSent, "could not be reached: %v%s", err, c.transport.diagnose())
	default:
		failure = tool.Errorf(tool.Failed, tool.Uncertain, "did not answer: %v%s", err, c.transport.diagnose())
	}
	failure.Message = "server " + c.name + " " + failure.Message
	return nil, failure
}
