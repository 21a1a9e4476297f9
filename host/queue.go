package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/host/internal/engine"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// stallTime is how long a run is left alone after this host has failed to drive it.
const stallTime = 10 * time.Second

// A queue owns the goroutines that drive runs. The runs table is its only list
// of work: a decision and the readiness of its run are one transaction.
type queue struct {
	store    *store.Store
	driver   *engine.Driver
	settings func() *settings
	log      *slog.Logger

	ctx     context.Context
	cancel  context.CancelCauseFunc
	driving sync.WaitGroup

	mu sync.Mutex
	// A run is among started or resumed from its admission to its end, so that new scripts cannot keep approved ones waiting.
	started, resumed, running share
	line                      []*waiter
	// backlog says that a ready run was passed over for want of room.
	backlog bool
	stalls  map[string]stall
	// here has the runs whose goroutines have not ended, though they may have put them down. It is true for one that was passed over meanwhile.
	here map[string]bool
}

type waiter struct {
	caller string
	turn   chan struct{}
}

type stall struct {
	err error
	at  time.Time
}

func newQueue(log *slog.Logger, d *engine.Driver, settings func() *settings) *queue {
	q := &queue{store: d.Store, driver: d, settings: settings, log: log, stalls: map[string]stall{}, here: map[string]bool{}}
	q.ctx, q.cancel = context.WithCancelCause(context.Background())
	return q
}

func (q *queue) close() {
	q.mu.Lock()
	q.cancel(ErrClosed)
	q.mu.Unlock()
	q.driving.Wait()
}

// reconsider is for when a limit may have been raised.
func (q *queue) reconsider() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.grant()
}

// add drives the run that take leases, if its caller has room among those admitted. take may return no lease.
func (q *queue) add(admitted *share, caller string, take func() (*store.Lease, error)) error {
	if err := q.admit(admitted, caller); err != nil {
		return err
	}
	lease, err := take()
	if lease == nil || err != nil {
		q.leave(admitted, caller)
		return err
	}
	q.mu.Lock()
	q.here[lease.RunID] = false
	q.mu.Unlock()
	go func() {
		defer q.store.Signal(lease.RunID)
		defer q.leave(admitted, caller)
		q.finish(lease.RunID, q.drive(lease, caller))
	}()
	return nil
}

// finish notes how an attempt has ended, before this host may take its run again.
func (q *queue) finish(runID string, err error) {
	if err != nil {
		q.log.Error(runID+" cannot go on for now", "error", err)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if err != nil && !store.IsUnavailable(err) { // no lease can be taken until that has passed
		maps.DeleteFunc(q.stalls, func(_ string, s stall) bool { return time.Since(s.at) > stallTime })
		q.stalls[runID] = stall{err, time.Now()}
	}
	if q.here[runID] {
		q.store.Signal(store.TopicReady)
	}
	delete(q.here, runID)
}

func (q *queue) admit(admitted *share, caller string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.settings()
	places := now.Limits.ConcurrentRuns
	if admitted == &q.started {
		places += now.Limits.QueuedRuns
	}
	switch {
	case q.ctx.Err() != nil:
		return ErrClosed
	case !admitted.fits(caller, places, now.competing):
		q.backlog = q.backlog || admitted == &q.resumed
		return &sandbox.LimitError{Limit: "concurrent_runs", Value: fmt.Sprintf("%d, with %d more as queued_runs", now.Limits.ConcurrentRuns, now.Limits.QueuedRuns),
			Advice: "the host is busy and nothing was started; try again in a few seconds"}
	}
	admitted.add(caller, 1)
	q.driving.Add(1)
	return nil
}

func (q *queue) leave(admitted *share, caller string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if admitted.add(caller, -1); q.backlog && admitted == &q.resumed {
		q.backlog = false
		q.store.Signal(store.TopicReady)
	}
	q.driving.Done()
}

func (q *queue) drive(lease *store.Lease, caller string) error {
	ctx, cancel := context.WithCancelCause(q.ctx)
	var keeping sync.WaitGroup
	defer keeping.Wait()
	defer cancel(nil)
	keeping.Go(func() {
		for q.pause(ctx, q.store.Changes(store.TopicCancel+lease.RunID)) {
			if err := lease.Keep(ctx); errors.Is(err, store.ErrLeaseLost) {
				cancel(err)
			}
		}
	})
	defer q.slot(ctx, caller)()
	return q.driver.Drive(ctx, lease) // which only puts the run down, if ctx has ended
}

// slot waits until a run may start, or until ctx ends.
func (q *queue) slot(ctx context.Context, caller string) (release func()) {
	w := &waiter{caller, make(chan struct{})}
	q.mu.Lock()
	q.line = append(q.line, w)
	q.grant()
	q.mu.Unlock()
	select {
	case <-w.turn:
	case <-ctx.Done():
	}
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if i := slices.Index(q.line, w); i >= 0 {
			q.line = slices.Delete(q.line, i, i+1)
		} else {
			q.running.add(caller, -1)
		}
		q.grant()
	}
}

// grant gives each free place to the caller who has fewest, and to its runs in the order of asking. It needs the lock.
func (q *queue) grant() {
	for now := q.settings(); len(q.line) > 0; {
		next := slices.MinFunc(q.line, func(a, b *waiter) int { return q.running.byCaller[a.caller] - q.running.byCaller[b.caller] })
		if !q.running.fits(next.caller, now.Limits.ConcurrentRuns, now.competing) {
			return
		}
		q.line = slices.DeleteFunc(q.line, func(w *waiter) bool { return w == next })
		q.running.add(next.caller, 1)
		close(next.turn)
	}
}

// pause waits for a change, or until it is time to look for one. It returns false if ctx has ended.
func (q *queue) pause(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-changed:
	case <-time.After(q.store.Poll()):
	case <-ctx.Done():
	case <-q.ctx.Done():
	}
	return ctx.Err() == nil && q.ctx.Err() == nil
}

// resume drives a run that is ready, if there is room. Otherwise it does nothing.
func (q *queue) resume(runID, caller string) error {
	q.mu.Lock()
	last := q.stalls[runID]
	_, here := q.here[runID]
	if here {
		q.here[runID] = true
	}
	q.mu.Unlock()
	if here {
		return nil
	} else if time.Since(last.at) <= stallTime {
		return last.err
	}
	err := q.add(&q.resumed, caller, func() (*store.Lease, error) { return q.store.Take(q.ctx, runID) })
	if _, full := errors.AsType[*sandbox.LimitError](err); full || errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}

func (q *queue) serve(ctx context.Context) {
	for failing := false; ; {
		changed := q.store.Changes(store.TopicReady)
		ready, err := q.store.Ready(ctx)
		for _, run := range ready {
			// A host with another config on the same state would only spoil the approval.
			if run.NextTool == "" || q.driver.Bridge.Knows(run.NextTool) {
				_ = q.resume(run.ID, run.Caller) // a failure was logged when it happened
			}
		}
		if err != nil && !failing && q.ctx.Err() == nil {
			q.log.Error("could not look for runs to continue", "error", err)
		} else if err == nil && failing {
			q.log.Log(ctx, LevelNotice, "the database is back")
		}
		if failing = err != nil; !q.pause(ctx, changed) {
			return
		}
	}
}
