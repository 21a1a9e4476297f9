package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/driver"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

const (
	// pollInterval is how soon a host notices what another process has done.
	pollInterval = 100 * time.Millisecond
	// stallTime is how long a run is left alone after this host has failed to drive it.
	stallTime = 10 * time.Second
)

// A queue owns the goroutines that drive runs. The runs table is its only list
// of work: a decision and the readiness of its run are one transaction.
type queue struct {
	store  *store.Store
	driver *driver.Driver
	log    *slog.Logger

	ctx     context.Context
	cancel  context.CancelCauseFunc
	driving sync.WaitGroup

	mu       sync.Mutex
	admitted int // running, or waiting for a slot
	running  int
	line     []chan struct{} // of those that wait
	stalls   map[string]stall
	changed  chan struct{}
}

type stall struct {
	err error
	at  time.Time
}

func newQueue(log *slog.Logger, d *driver.Driver) *queue {
	q := &queue{store: d.Store, driver: d, log: log, stalls: map[string]stall{}, changed: make(chan struct{})}
	q.ctx, q.cancel = context.WithCancelCause(context.Background())
	return q
}

func (q *queue) close() {
	q.mu.Lock()
	q.cancel(ErrClosed)
	q.mu.Unlock()
	q.driving.Wait()
}

// changes returns a channel that closes when this process next changes a run or an action.
func (q *queue) changes() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.changed
}

func (q *queue) notify() {
	q.mu.Lock()
	defer q.mu.Unlock()
	close(q.changed)
	q.changed = make(chan struct{})
	q.grant() // the limit may have been raised
}

// add drives the run that take leases, if there is room among so many. take may return no lease.
func (q *queue) add(room int, take func() (*store.Lease, error)) error {
	if err := q.admit(room); err != nil {
		return err
	}
	lease, err := take()
	if lease == nil || err != nil {
		q.leave()
		return err
	}
	go func() {
		defer q.notify()
		defer q.leave()
		if err := q.drive(lease); err != nil {
			q.log.Error(lease.RunID+" cannot go on for now", "error", err)
			q.mu.Lock()
			defer q.mu.Unlock()
			q.stalls[lease.RunID] = stall{err, time.Now()}
		}
	}()
	return nil
}

func (q *queue) limits() config.Limits { return q.driver.Config().Limits }

func (q *queue) capacity() int { return q.limits().ConcurrentRuns + q.limits().QueuedRuns }

func (q *queue) admit(room int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.ctx.Err() != nil:
		return ErrClosed
	case q.admitted >= room:
		return &sandbox.LimitError{Limit: "concurrent_runs", Value: fmt.Sprintf("%d, with %d more as queued_runs", q.limits().ConcurrentRuns, q.limits().QueuedRuns),
			Advice: "nothing was started; try again in a few seconds"}
	}
	q.admitted++
	q.driving.Add(1)
	return nil
}

func (q *queue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.admitted--
	q.driving.Done()
}

func (q *queue) drive(lease *store.Lease) error {
	ctx, cancel := context.WithCancelCause(q.ctx)
	var keeping sync.WaitGroup
	defer keeping.Wait()
	defer cancel(nil)
	keeping.Go(func() {
		for q.pause(ctx, nil) {
			if err := lease.Keep(ctx); errors.Is(err, store.ErrLeaseLost) {
				cancel(err)
			}
		}
	})
	defer q.slot(ctx)()
	return q.driver.Drive(ctx, lease) // which only puts the run down, if ctx has ended
}

// slot waits until a run may start, in the order of asking, or until ctx ends.
func (q *queue) slot(ctx context.Context) (release func()) {
	turn := make(chan struct{})
	q.mu.Lock()
	q.line = append(q.line, turn)
	q.grant()
	q.mu.Unlock()
	select {
	case <-turn:
	case <-ctx.Done():
	}
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if i := slices.Index(q.line, turn); i >= 0 {
			q.line = slices.Delete(q.line, i, i+1)
		} else {
			q.running--
		}
		q.grant()
	}
}

// grant needs the lock.
func (q *queue) grant() {
	for ; len(q.line) > 0 && q.running < q.limits().ConcurrentRuns; q.line = q.line[1:] {
		close(q.line[0])
		q.running++
	}
}

// pause waits for a change, or until it is time to look for one. It returns false if ctx has ended.
func (q *queue) pause(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-changed:
	case <-time.After(pollInterval):
	case <-ctx.Done():
	case <-q.ctx.Done():
	}
	return ctx.Err() == nil && q.ctx.Err() == nil
}

// resume drives a run that is ready, if there is room. Otherwise it does nothing.
func (q *queue) resume(runID string, room int) error {
	q.mu.Lock()
	last := q.stalls[runID]
	if time.Since(last.at) > stallTime {
		delete(q.stalls, runID)
		last = stall{}
	}
	q.mu.Unlock()
	if last.err != nil {
		return last.err
	}
	err := q.add(room, func() (*store.Lease, error) { return q.store.Take(q.ctx, runID) })
	if _, full := errors.AsType[*sandbox.LimitError](err); full || errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}

func (q *queue) serve(ctx context.Context) {
	reported := ""
	for changed := q.changes(); ; changed = q.changes() {
		err := q.store.Sweep(ctx)
		ready, readyErr := q.store.Ready(ctx)
		for _, run := range ready {
			// A host with another config on the same state would only spoil the approval.
			if run.NextTool == "" || q.driver.Bridge.Knows(run.NextTool) {
				_ = q.resume(run.ID, q.limits().ConcurrentRuns) // a failure was logged when it happened
			}
		}
		if err = errors.Join(err, readyErr); err != nil && err.Error() != reported && q.ctx.Err() == nil {
			reported = err.Error()
			q.log.Error("could not look for runs to continue", "error", err)
		}
		if !q.pause(ctx, changed) {
			return
		}
	}
}
