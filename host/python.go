package host

import (
	"context"
	"errors"
	"sync"

	"github.com/drawbridge/drawbridge/sandbox"
)

// A lazySandbox opens the interpreter in the background when it is first wanted.
// A failure is not kept, so installing npm mends a host that is already serving.
type lazySandbox struct {
	opts   sandbox.Options
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	current *opening
	owned   bool
}

type opening struct {
	done    chan struct{}
	sandbox *sandbox.Sandbox
	err     error
}

func newLazySandbox(given *sandbox.Sandbox, opts sandbox.Options) *lazySandbox {
	l := &lazySandbox{opts: opts, owned: given == nil}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	if given != nil {
		l.current = &opening{done: make(chan struct{}), sandbox: given}
		close(l.current.done)
	}
	return l
}

func (l *lazySandbox) start() *opening {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		o := &opening{done: make(chan struct{})}
		l.current = o
		go func() {
			defer close(o.done)
			if o.sandbox, o.err = sandbox.Open(l.ctx, l.opts); o.err != nil {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.current = nil
			}
		}()
	}
	return l.current
}

func (l *lazySandbox) get(ctx context.Context) (*sandbox.Sandbox, error) {
	o := l.start()
	select {
	case <-o.done:
		return o.sandbox, o.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (l *lazySandbox) ready() error {
	o := l.start()
	select {
	case <-o.done:
		return o.err
	default:
		return errors.New("the interpreter is being prepared")
	}
}

func (l *lazySandbox) close() error {
	l.cancel()
	l.mu.Lock()
	o := l.current
	l.mu.Unlock()
	if o == nil || !l.owned {
		return nil
	}
	if <-o.done; o.err != nil {
		return nil
	}
	return o.sandbox.Close()
}
