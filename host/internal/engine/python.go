package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/drawbridge/drawbridge/sandbox"
)

// Python is a host's interpreter. It is opened in the background when it is first wanted. A failure is not kept, so
// installing npm mends a host that is already serving. Python is safe for concurrent use.
type Python struct {
	opts     sandbox.Options
	isShared bool
	ctx      context.Context
	cancel   context.CancelFunc

	mu      sync.Mutex
	current *opening // nil before the first, and after one that has failed
}

// An opening is one try at opening the interpreter. Its outcome can be read once done is closed.
type opening struct {
	done    chan struct{}
	sandbox *sandbox.Sandbox
	err     error
}

// NewPython opens nothing yet. If shared is not nil, it is used in place of a sandbox of the host's own.
func NewPython(shared *sandbox.Sandbox, opts sandbox.Options) *Python {
	p := &Python{opts: opts, isShared: shared != nil}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	if p.isShared {
		p.current = &opening{done: make(chan struct{}), sandbox: shared}
		close(p.current.done)
	}
	return p
}

// start returns the opening that has succeeded or is under way, or else begins one.
func (p *Python) start() *opening {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == nil {
		p.current = &opening{done: make(chan struct{})}
		go p.open(p.current)
	}
	return p.current
}

func (p *Python) open(o *opening) {
	defer close(o.done)
	o.sandbox, o.err = sandbox.Open(p.ctx, p.opts)
	if o.err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.current = nil
	}
}

// Prepare begins to open the interpreter, and does not wait.
func (p *Python) Prepare() { p.start() }

// Get waits for the interpreter.
func (p *Python) Get(ctx context.Context) (Interpreter, error) {
	o := p.start()
	select {
	case <-o.done:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if o.err != nil {
		return nil, o.err
	}
	return o.sandbox, nil
}

// Ready returns why [Python.Get] would wait or fail, or nil.
func (p *Python) Ready() error {
	o := p.start()
	select {
	case <-o.done:
		return o.err
	default:
		return errors.New("the interpreter is being prepared")
	}
}

// Close frees the interpreter, unless it is shared. No script may be running.
func (p *Python) Close() error {
	p.cancel()
	p.mu.Lock()
	o := p.current
	p.mu.Unlock()
	if o == nil || p.isShared {
		return nil
	}
	<-o.done
	if o.err != nil {
		return nil
	}
	return o.sandbox.Close()
}
