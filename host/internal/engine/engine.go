// Package engine takes runs as far as they can go without a person.
//
// An [Engine] takes a run's lease, waits for one of the host's concurrent_runs places, and makes one attempt.
// The attempt replays the script from its journal, makes stale reads again, passes new calls to the bridge, and
// carries out the rows that have been decided. When the script comes to a write that nobody has approved, the attempt
// looks ahead for the later writes, and stores them as an action. Then it releases the lease.
//
// The engine sends nothing itself, and asks the bridge to send a row only as it is stored, whatever the script
// passed. Rows go one at a time, so at most one can be in doubt.
//
// An Engine is safe for concurrent use. Each attempt belongs to one goroutine, which [Engine.Close] waits for.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/observe"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// backoffTime is how long a run is left alone after this host has failed to drive it.
const backoffTime = 10 * time.Second

// An Interpreter runs scripts. A [*sandbox.Sandbox] is one.
type Interpreter interface {
	Run(context.Context, sandbox.Job) (sandbox.Result, error)
	// Image identifies the interpreter that a thread's variables fit.
	Image() string
}

// Options configure [New]. All are required.
type Options struct {
	Store    *store.Store
	Bridge   *bridge.Bridge
	Settings *settings.Manager
	// Interpreter is called only for a run that has a script.
	Interpreter func(context.Context) (Interpreter, error)
	Observer    observe.Observer
	Log         *slog.Logger
}

// An Engine owns the goroutines that drive runs. The runs table is its only list of work: a decision and the
// readiness of its run are one transaction.
type Engine struct {
	opts   Options
	store  *store.Store
	places *places

	// ctx ends when the engine is closed.
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu sync.Mutex
	// driving has the runs whose goroutines have not ended, though those may have released their leases.
	driving map[string]bool
	// passedOver has the runs in driving that Resume has been asked for meanwhile. When such a run's goroutine ends,
	// the engine looks for ready runs again.
	passedOver map[string]bool
	// setbacks has the runs that this host has lately failed to drive.
	setbacks map[string]setback
}

type setback struct {
	err error
	at  time.Time
}

func (s setback) isRecent() bool { return time.Since(s.at) <= backoffTime }

// New returns an engine that drives no run until it is asked to.
func New(opts Options) *Engine {
	e := &Engine{
		opts:       opts,
		store:      opts.Store,
		driving:    map[string]bool{},
		passedOver: map[string]bool{},
		setbacks:   map[string]setback{},
	}
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	e.places = &places{settings: opts.Settings, onRoom: func() { e.store.Signal(store.TopicReady) }}
	opts.Settings.OnReload = e.places.reconsider
	return e
}

// Close stops the attempts under way and waits for them. It leaves their runs ready for another host.
func (e *Engine) Close() {
	e.places.close()
	e.cancel(api.ErrClosed)
	e.places.admitted.Wait()
}

// Err returns [api.ErrClosed] once the engine has been closed, and nil before.
func (e *Engine) Err() error { return context.Cause(e.ctx) }

// Start stores a new run of a script, and drives it in the background. It returns the run's id. If an earlier run
// has the same idempotency key, it returns that run's id instead. If the host is too busy, it stores nothing.
func (e *Engine) Start(ctx context.Context, r store.Run, code string) (runID string, err error) {
	script := store.Script{Code: code}
	rand.Read(script.Seed[:])
	err = e.launch(newRuns, r.Caller.Name, func() (lease *store.Lease, err error) {
		runID, lease, err = e.store.Start(ctx, r, script, e.opts.Settings.Current().Threads)
		return lease, err
	})
	return runID, err
}

// Resume drives a run in the background, if it is ready and the host has room. Otherwise it does nothing.
// It returns the error of any attempt that has lately failed.
func (e *Engine) Resume(runID, caller string) error {
	e.mu.Lock()
	isDriving := e.driving[runID]
	if isDriving {
		e.passedOver[runID] = true
	}
	last := e.setbacks[runID]
	e.mu.Unlock()

	if isDriving {
		return nil
	}
	if last.isRecent() {
		return last.err
	}
	err := e.launch(resumedRuns, caller, func() (*store.Lease, error) { return e.store.Take(e.ctx, runID) })
	if _, isBusy := errors.AsType[*sandbox.LimitError](err); isBusy || errors.Is(err, api.ErrClosed) {
		return nil
	}
	return err
}

// SignedIn ends the backoff of the runs that wait for a sign-in. Other hosts try theirs again within backoffTime.
func (e *Engine) SignedIn() {
	e.mu.Lock()
	maps.DeleteFunc(e.setbacks, func(_ string, s setback) bool { return tool.NeedsSignIn(s.err) != nil })
	e.mu.Unlock()
	e.store.Signal(store.TopicReady)
}

// Serve resumes every run that becomes ready, until ctx ends.
func (e *Engine) Serve(ctx context.Context) {
	wasFailing := false
	for {
		changed := e.store.Changes(store.TopicReady)
		ready, err := e.store.Ready(ctx)
		for _, r := range ready {
			// Hosts with different configs can share a state. One that lacks the tool's source would make the row lapse.
			if r.NextTool == "" || e.opts.Bridge.HasSource(r.NextTool) {
				_ = e.Resume(r.ID, r.Caller) // a failure was logged when it happened
			}
		}

		switch {
		case err != nil && !wasFailing && e.Err() == nil:
			e.opts.Log.Error("could not look for runs to continue", "error", err)
		case err == nil && wasFailing:
			e.opts.Log.Log(ctx, observe.LevelNotice, "the database is back")
		}
		wasFailing = err != nil
		if !e.Wait(ctx, changed) {
			return
		}
	}
}

// Wait waits for a change in the store, or until it is time to look for one that another process has made.
// It returns false if ctx has ended, or the engine has been closed.
func (e *Engine) Wait(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-changed:
	case <-time.After(e.store.Poll()):
	case <-ctx.Done():
	case <-e.ctx.Done():
	}
	return ctx.Err() == nil && e.ctx.Err() == nil
}

// launch admits a caller's run, has takeLease lease it, and drives it in the background. takeLease may return no lease.
func (e *Engine) launch(kind admission, caller string, takeLease func() (*store.Lease, error)) error {
	if err := e.places.admit(kind, caller); err != nil {
		return err
	}
	lease, err := takeLease()
	if lease == nil || err != nil {
		e.places.leave(kind, caller)
		return err
	}

	e.mu.Lock()
	e.driving[lease.RunID] = true
	e.mu.Unlock()
	go func() {
		defer e.store.Signal(lease.RunID)
		defer e.places.leave(kind, caller)
		e.noteEnd(lease.RunID, e.drive(lease, caller))
	}()
	return nil
}

// drive waits for a place and makes an attempt. It keeps the lease all the while, and stops if that is lost.
func (e *Engine) drive(lease *store.Lease, caller string) error {
	ctx, cancel := context.WithCancelCause(e.ctx)
	var keeping sync.WaitGroup
	defer keeping.Wait()
	defer cancel(nil)
	keeping.Go(func() {
		for e.Wait(ctx, e.store.Changes(store.TopicCancel+lease.RunID)) {
			if err := lease.Keep(ctx); errors.Is(err, store.ErrLeaseLost) {
				cancel(err)
			}
		}
	})

	release := e.places.awaitTurn(ctx, caller)
	defer release()
	return newAttempt(e.opts, lease).drive(ctx) // if ctx has ended, this only releases the lease
}

// noteEnd records how an attempt has ended. After that, this host may take its run again.
func (e *Engine) noteEnd(runID string, err error) {
	switch {
	case tool.NeedsSignIn(err) != nil, errors.Is(err, bridge.ErrTaskPending):
		e.opts.Log.Log(e.ctx, observe.LevelLifecycle, runID+" waits", "cause", err)
	case err != nil:
		e.opts.Log.Error(runID+" cannot go on for now", "error", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	// An outage of the database needs no backoff, since no lease can be taken until it has passed.
	if err != nil && !store.IsUnavailable(err) {
		maps.DeleteFunc(e.setbacks, func(_ string, s setback) bool { return !s.isRecent() })
		e.setbacks[runID] = setback{err: err, at: time.Now()}
	}
	if e.passedOver[runID] {
		e.store.Signal(store.TopicReady)
	}
	delete(e.driving, runID)
	delete(e.passedOver, runID)
}
