package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/sandbox"
)

// An admission is one of the two ways into a host. They are counted apart, so that new scripts cannot keep approved
// ones waiting.
type admission int

const (
	newRuns admission = iota
	resumedRuns
)

// places shares a host between callers. A run is first admitted, or refused at once, and then waits for its turn
// among the concurrent_runs that may go on together.
type places struct {
	settings *settings.Manager
	// onRoom is called when a resumed run leaves, if another has been refused for want of room.
	onRoom func()
	// admitted counts the runs from their admission until they leave.
	admitted sync.WaitGroup

	mu         sync.Mutex
	closed     bool
	byKind     [2]share
	running    share
	line       []*waiter
	hasBacklog bool
}

type waiter struct {
	caller string
	// turn is closed when the run may start.
	turn chan struct{}
}

// close refuses all later admissions.
func (p *places) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
}

// admit lets a caller's run in, or says why not. A run that is let in must leave.
func (p *places) admit(kind admission, caller string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return api.ErrClosed
	}
	current := p.settings.Current()
	limits := current.Limits
	room := limits.ConcurrentRuns
	if kind == newRuns {
		room += limits.QueuedRuns
	}
	if !p.byKind[kind].fits(caller, room, current.HasSeveralAgents) {
		p.hasBacklog = p.hasBacklog || kind == resumedRuns
		return &sandbox.LimitError{
			Limit:  "concurrent_runs",
			Value:  fmt.Sprintf("%d, with %d more as queued_runs", limits.ConcurrentRuns, limits.QueuedRuns),
			Advice: "the host is busy and nothing was started; try again in a few seconds",
		}
	}
	p.byKind[kind].add(caller, 1)
	p.admitted.Add(1)
	return nil
}

func (p *places) leave(kind admission, caller string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byKind[kind].add(caller, -1)
	if kind == resumedRuns && p.hasBacklog {
		p.hasBacklog = false
		p.onRoom()
	}
	p.admitted.Done()
}

// awaitTurn waits until a run may start, or until ctx ends. Either way, release must be called.
func (p *places) awaitTurn(ctx context.Context, caller string) (release func()) {
	w := &waiter{caller: caller, turn: make(chan struct{})}
	p.mu.Lock()
	p.line = append(p.line, w)
	p.grant()
	p.mu.Unlock()

	select {
	case <-w.turn:
	case <-ctx.Done():
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.line, w); i >= 0 {
			p.line = slices.Delete(p.line, i, i+1)
		} else {
			p.running.add(caller, -1)
		}
		p.grant()
	}
}

// reconsider gives out the places that a raised limit has made.
func (p *places) reconsider() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.grant()
}

// grant gives each free place to the caller who has fewest, and to that caller's oldest waiting run. It needs the lock.
func (p *places) grant() {
	current := p.settings.Current()
	byPlacesHeld := func(a, b *waiter) int { return p.running.byCaller[a.caller] - p.running.byCaller[b.caller] }
	for len(p.line) > 0 {
		next := slices.MinFunc(p.line, byPlacesHeld)
		if !p.running.fits(next.caller, current.Limits.ConcurrentRuns, current.HasSeveralAgents) {
			return
		}
		p.line = slices.DeleteFunc(p.line, func(w *waiter) bool { return w == next })
		p.running.add(next.caller, 1)
		close(next.turn)
	}
}

// A share counts who holds the places of something that callers compete for.
type share struct {
	total    int
	byCaller map[string]int
}

// fits reports whether a caller may take one more of so many places. Where several callers compete, the last quarter
// is reserved for those who have next to none.
func (s *share) fits(caller string, places int, competing bool) bool {
	reserved := 0
	if competing {
		reserved = places / 4
	}
	if s.total < places-reserved {
		return true
	}
	hasNextToNone := s.byCaller[caller] < max(reserved/4, 1)
	return s.total < places && hasNextToNone
}

func (s *share) add(caller string, n int) {
	if s.byCaller == nil {
		s.byCaller = map[string]int{}
	}
	s.total += n
	s.byCaller[caller] += n
	if s.byCaller[caller] == 0 {
		delete(s.byCaller, caller)
	}
}
