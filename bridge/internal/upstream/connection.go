package upstream

import (
	"cmp"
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

// A connection is one session with a server. Its methods may be called concurrently.
type connection struct {
	name      string
	session   *mcp.ClientSession
	transport transport
	// spent says that the session has ended, or that the server has forgotten it.
	spent atomic.Bool
}

// connect opens a session. If the server refuses the usual handshake, go-sdk is left to find a newer revision.
func (s *Server) connect(ctx context.Context) (*connection, error) {
	c, err := s.handshake(ctx, handshakeVersion)
	if err == nil {
		return c, nil
	}
	_, answered := errors.AsType[*jsonrpc.Error](err)
	_, refused := errors.AsType[handshakeRefused](err)
	mayBeNewer := answered || refused
	if !mayBeNewer || ctx.Err() != nil {
		return nil, err
	}
	c, retryErr := s.handshake(ctx, "")
	if retryErr != nil {
		return nil, err // the retry was only a guess, so its error is not the one to report
	}
	return c, nil
}

// handshake opens a session in the given revision of the protocol, or in go-sdk's choice if that is empty.
func (s *Server) handshake(ctx context.Context, version string) (*connection, error) {
	t, err := s.newTransport()
	if err != nil {
		return nil, fmt.Errorf("server %s could not be started: %w", s.config.Name, err)
	}

	c := &connection{name: s.config.Name, transport: t}
	client := newClient()
	err = guarded(func() (err error) {
		c.session, err = client.Connect(ctx, t, &mcp.ClientSessionOptions{ProtocolVersion: version})
		return err
	})
	if err != nil {
		diagnosis := t.diagnose()
		s.background.Go(t.stop)
		if ctx.Err() != nil {
			return nil, fmt.Errorf("server %s did not answer within its start_timeout%s", c.name, diagnosis)
		}
		if lacking := signInLacking(err, t.refusal()); lacking != nil {
			return nil, fmt.Errorf("server %s %w", c.name, lacking)
		}
		return nil, fmt.Errorf("server %s could not be reached: %w%s", c.name, classify(err, t.refusal()), diagnosis)
	}

	capabilities := cmp.Or(c.session.InitializeResult().Capabilities, &mcp.ServerCapabilities{})
	s.hasResources.Store(capabilities.Resources != nil)
	s.hasTools.Store(capabilities.Tools != nil)
	s.watch(ctx, c)
	return c, nil
}

func (s *Server) newTransport() (transport, error) {
	screen := newScreen(s.changed)
	switch {
	case s.config.SSE:
		return newSSE(s.config, newRouter(s.config.MaxReply, screen)), nil
	case s.config.URL != "":
		return newHTTP(s.config, screen), nil
	}
	return startStdio(s.config, newRouter(s.config.MaxReply, screen))
}

func newClient() *mcp.Client {
	client := mcp.NewClient(&mcp.Implementation{Name: "drawbridge", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // it would send a call up to ten times
		// This makes go-sdk subscribe on a newer server. The notices themselves end at the screen.
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
	})
	client.AddSendingMiddleware(paging, uncached, asTask)
	addTaskMethods(client)
	return client
}

// signInLacking returns the sign-in that a handshake failed for want of, or nil. refused may be nil.
func signInLacking(err error, refused *refusal) *tool.Error {
	if refused != nil {
		err = refused.Error
	}
	return tool.NeedsSignIn(err)
}

// classify marks the error of a handshake with what the server's refusal, which may be nil, says of it.
func classify(err error, refused *refusal) error {
	switch {
	case refused == nil:
		return err
	case refused.Cold:
		return coldError{err}
	case refused.status == http.StatusBadRequest:
		return handshakeRefused{err}
	}
	return err
}

// watch starts the goroutines that last as long as a new session: one that notes its end and, over streamable HTTP,
// one that reads its own stream.
func (s *Server) watch(ctx context.Context, c *connection) {
	listening, stopListening := context.WithCancel(context.Background())
	s.background.Go(func() {
		_ = c.session.Wait() // the calls that it fails report the cause
		c.spent.Store(true)
		stopListening()
		s.changed() // what is started next may be another version
	})

	t, isHTTP := c.transport.(*httpTransport)
	if !isHTTP {
		return
	}
	// The stream is opened before any call. Some servers take a stream that opens during a call for that call's own,
	// resumed, and send its reply there.
	opening, answered := context.WithTimeout(ctx, streamOpeningTime)
	s.background.Go(func() { t.listen(listening, c.session, answered) })
	<-opening.Done()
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

	result, failure := c.outcome(x, err)
	if failure != nil {
		failure.Message = "server " + c.name + " " + failure.Message
	}
	return result, failure
}

// outcome says what became of a finished exchange. A reply counts even if the call's context has ended since. sdkErr
// is what go-sdk returned. A failure's message continues a sentence whose subject is the server.
func (c *connection) outcome(x *exchange, sdkErr error) (json.RawMessage, *tool.Error) {
	switch {
	case x.reply != nil:
		return x.result()
	case x.failure != nil:
		return nil, x.failure
	case !x.sent:
		return nil, tool.Errorf(tool.Failed, tool.NotSent, "could not be reached: %v%s", sdkErr, c.transport.diagnose())
	}
	return nil, tool.Errorf(tool.Failed, tool.Uncertain, "did not answer: %v%s", sdkErr, c.transport.diagnose())
}
