// Package upstream is the source for MCP servers, over stdio, streamable HTTP or legacy SSE.
//
// go-sdk speaks the protocol, but never parses a tool's result: it would round
// large integers, fail on a new kind of content, and panic on some replies. The
// transports here take each reply's bytes for the call that awaits them.
//
// A request that is not repeatable reaches its server at most once, and its error says what is known of its fate.
// A [Server] is safe for concurrent use: calls share one connection, and each has an exchange of its own.
package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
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
	// IdleTimeout is how long the command may go without a call before it is stopped. Zero means for ever.
	IdleTimeout time.Duration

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
	config Config
	// changed is told when the list of tools may have changed.
	changed func()

	// turn is a lock that a context can stop waiting for. It is held while current is read or replaced.
	turn    chan struct{}
	current *connection
	// background counts the goroutines that Close waits for.
	background sync.WaitGroup

	// hasResources and hasTools are what the latest session's server says of itself.
	hasResources, hasTools atomic.Bool

	// taskTools has the tools that require a task, as of the latest list.
	taskTools atomic.Pointer[map[string]bool]

	idle idleTimer
	// isResting says that the server was stopped for being idle, and has not been needed since.
	isResting atomic.Bool
}

// New returns a server that is not yet connected.
func New(config Config) *Server {
	if config.Client == nil {
		config.Client = web.New(web.Options{})
	}
	s := &Server{config: config, turn: make(chan struct{}, 1), changed: func() {}}
	s.taskTools.Store(&map[string]bool{})
	s.idle = idleTimer{timeout: config.IdleTimeout, expired: s.restIfIdle}
	return s
}

// IsResting implements [tool.Resting].
func (s *Server) IsResting() bool { return s.isResting.Load() }

// restIfIdle cannot stop a process under a request, since a request is counted before it waits for its turn.
func (s *Server) restIfIdle() {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.current == nil || !s.idle.isIdle() {
		return
	}
	s.isResting.Store(true)
	s.changed() // what is started next may be another version
	// The turn is kept until the process has ended, since the next may need its port or its lock file.
	s.current.close()
	s.current = nil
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
	s.isResting.Store(false)
	s.current, err = s.connect(ctx)
	s.idle.started()
	return s.current, true, err
}

// retire closes the current connection once its calls have ended.
func (s *Server) retire() {
	if c := s.current; c != nil {
		s.background.Go(c.close)
	}
	s.current = nil
}

// Close implements [tool.Source].
func (s *Server) Close() {
	s.turn <- struct{}{}
	s.retire()
	<-s.turn
	s.background.Wait()
}

// An operation is a request to make of a server.
type operation struct {
	// isCall says that it calls a tool, and isForResources that the tool only reads resources.
	isCall, isForResources bool
	// repeatable says that it has no effect.
	repeatable bool
	// mirrored has the headers that repeat its arguments.
	mirrored http.Header
	// asked, if not nil, collects what the server asks of a person meanwhile.
	asked *questions
	send  func(context.Context, *mcp.ClientSession) error
}

// request tries a second, new connection if the first had gone stale, and either nothing was sent on it or the
// operation is repeatable. A write that the server turned away is left to the caller, who must check the tool again.
func (s *Server) request(ctx context.Context, op operation) (json.RawMessage, *tool.Error) {
	end := s.idle.begin(op.isCall)
	defer end()
	for retried := false; ; retried = true {
		c, fresh, err := s.connection(ctx)
		if err != nil {
			failure := tool.Errorf(tool.Failed, tool.NotSent, "%v", err)
			failure.Cold = errors.Is(err, tool.ErrCold)
			if tool.NeedsSignIn(err) != nil {
				failure.Kind = tool.SignInRequired
			}
			return nil, failure
		}

		x := &exchange{operation: op}
		result, failure := c.do(ctx, x)
		if failure == nil {
			return result, nil
		}

		wasStale := !fresh && !c.usable()
		mayRepeat := !x.sent || op.repeatable && endsSession(x.status)
		if retried || !wasStale || !mayRepeat || ctx.Err() != nil {
			return nil, failure
		}
	}
}

// Call implements [tool.Source].
func (s *Server) Call(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
	if (tool.Definition{Name: request.Name, InputSchema: request.InputSchema}).IsForResources() {
		return s.callForResources(ctx, request)
	}
	isTask := (*s.taskTools.Load())[request.Name]
	var asked questions
	result, failure := s.request(ctx, operation{
		isCall:     true,
		repeatable: request.Repeatable,
		mirrored:   mirroredHeaders(request.InputSchema, request.Arguments),
		asked:      &asked,
		send: func(ctx context.Context, session *mcp.ClientSession) error {
			params := &mcp.CallToolParams{Meta: request.Meta, Name: request.Name, Arguments: request.Arguments}
			_, err := session.CallTool(context.WithValue(ctx, asTaskKey{}, isTask), params)
			return err
		},
	})
	if failure != nil {
		return tool.Value{}, asked.addTo(failure)
	}
	if isTask {
		if task, hasStarted := startedTask(result); hasStarted {
			return s.followTask(ctx, task, request)
		}
	}
	value, failure := toValue(result, request.Repeatable)
	return value, asked.addTo(failure)
}
