// Package engine takes a run as far as it can go without a person: it replays
// the journal, makes stale reads again, passes new calls to the bridge, carries out
// decided rows, and looks ahead when the script comes to a write that nobody has approved.
package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A Driver is safe for concurrent use.
type Driver struct {
	Store  *store.Store
	Bridge *bridge.Bridge
	// Config returns the one in force. Follow first takes in any change to its file.
	Config func() *config.Config
	Follow func()
	// Sandbox is called only for a run that has a script.
	Sandbox func(context.Context) (*sandbox.Sandbox, error)
	// Rights returns those that a run's caller, and whoever gave some votes on its action, have at present.
	Rights func(store.Run, []actions.Vote) (Rights, error)
	// Began and Ended are told of each attempt.
	Began func(runID string, at time.Time)
	Ended func(Attempt)
}

// Rights are a run's at one moment.
type Rights struct {
	Caller tool.Caller
	Limits config.Limits
	// Votes are those that still count.
	Votes []actions.Vote
}

// An Attempt says how one ended.
type Attempt struct {
	RunID, Caller, Tenant, ActionID string
	Began                           time.Time
	Status                          run.Status
	ErrorKind                       string
}

// An attempt is one run from the taking of its lease to the giving up.
type attempt struct {
	*Driver
	lease   *store.Lease
	run     store.Run
	limits  config.Limits // those that the run started with
	resumed time.Time
	past    store.Output
	rights  Rights // as at the latest batch or row

	steps []journal.Step
	next  int // the script has had the answers of the steps before this
	saved int // the steps before this are stored
	// truncated says that the store also has later steps, which a refresh has dropped.
	truncated bool
	history   []exchange // for each step before next
	clock     journal.Clock
	used      usage
	code      string

	turn   *store.Turn // nil unless the run is in a thread
	thread *store.ThreadReport

	plan      *actions.Follower // of the latest action, if there is one
	forecast  map[journal.Position]journal.Batch
	reads     int // batches since the plan's last row
	skips     recentSkips
	readLines readLines
	refresh   *refresh
	changes   changedReads

	paused *pause           // set once the real run has paused
	action *store.NewAction // what it has paused for
}

// Drive runs an attempt, stores how it ended, and gives up the lease. If ctx ends,
// the run is left ready for the next host. A script's failure is not an error.
func (d *Driver) Drive(ctx context.Context, lease *store.Lease) error {
	s := &attempt{Driver: d, lease: lease, resumed: time.Now()}
	d.Began(lease.RunID, s.resumed)
	script, err := s.load(ctx)
	var result sandbox.Result
	switch {
	case err != nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case s.plan != nil && s.plan.Action.Status() == actions.StatusPending:
		err = errReopened
	case script == nil:
		result, err = s.runRows(ctx)
	default:
		var python *sandbox.Sandbox
		if python, err = d.Sandbox(ctx); err == nil {
			result, err = s.runScript(ctx, python, script)
		}
	}
	// Trouble with the store, the interpreter or a server is no reason to give up a run's approvals.
	var unavailable error
	if (s.run.ID == "" || s.run.ActionID != "" || store.IsUnavailable(err)) && isHostFault(err) {
		unavailable = err
	}
	stop := s.conclude(result, err, unavailable != nil || ctx.Err() != nil)
	err = lease.Stop(ctx, stop)
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		stop, err = s.overLimit(ctx, stop, limit)
	}
	d.Ended(s.summary(stop))
	if errors.Is(err, store.ErrLeaseLost) || ctx.Err() != nil && err == nil {
		return nil
	}
	return errors.Join(unavailable, err)
}

func (s *attempt) load(ctx context.Context) (script *store.Script, err error) {
	if s.run, err = s.lease.Run(ctx); err != nil {
		return nil, err
	}
	s.Follow()
	s.limits = s.run.Limits
	past, err := s.lease.Past(ctx)
	s.past, s.used.peaks = past.Output, past.Peaks
	if err != nil {
		return nil, err
	}
	for _, chunk := range past.Journal {
		steps, err := journal.Decode[[]journal.Step](chunk.Data)
		if err != nil {
			return nil, err
		}
		if chunk.Step > len(s.steps) {
			return nil, journal.ErrDamaged
		}
		s.steps = append(s.steps[:chunk.Step], steps...) // a refresh may have replaced the end of the chunk before
		s.saved = len(s.steps)
	}
	forecast, err := journal.Decode[journal.Forecast](past.Forecast)
	if err != nil {
		return nil, err
	}
	s.forecast = map[journal.Position]journal.Batch{}
	for _, batch := range forecast {
		s.forecast[batch.At] = batch
	}
	if s.run.ActionID != "" {
		action, err := s.lease.Action(ctx, s.run.ActionID, store.Whole)
		if err != nil {
			return nil, err
		}
		for _, state := range action.States {
			s.used.peaks.WaitMS = max(s.used.peaks.WaitMS, state.DecidedAt.Sub(action.CreatedAt).Milliseconds())
		}
		s.follow(ctx, action)
	}
	return s.Store.Script(ctx, s.run.ID)
}

func (s *attempt) follow(ctx context.Context, action *actions.Action) {
	s.run.ActionID, s.plan = action.ID, &actions.Follower{Action: action, Results: s.results(ctx), MaxFill: int64(s.limits.Result)}
}

// runScript runs the script to its end or its next pause. It runs it twice if a refresh has to confirm the plan.
func (s *attempt) runScript(ctx context.Context, python *sandbox.Sandbox, script *store.Script) (result sandbox.Result, err error) {
	l := s.limits
	s.code, s.used.peaks.ScriptBytes = script.Code, int64(len(script.Code))
	job := sandbox.Job{
		Code: script.Code, Seed: script.Seed, World: s, Started: s.start,
		Limits: sandbox.Limits{
			CPU: l.CPU, Wall: l.Wall,
			Memory: int64(l.Memory), Output: int64(l.Output), Files: int64(l.Files), Result: int64(l.Result),
		},
	}
	if s.run.Thread != "" {
		if job.Turn, err = s.takeTurn(ctx); err != nil {
			return result, err
		}
	}
	if err := s.startRefresh(ctx); err != nil {
		return result, err
	}
	result, err = s.runOnce(ctx, python, job)
	if err == nil && s.paused != nil && s.paused.confirmsPlan() {
		s.rewind(ctx)
		result, err = s.runOnce(ctx, python, job)
	}
	if err == nil && s.paused != nil {
		s.action, err = s.paused.newAction()
	}
	if s.turn != nil {
		hasEnded := s.paused == nil && !errors.Is(err, errUnsettled) && !errors.Is(err, errReopened) && ctx.Err() == nil
		s.leaveThread(&result, hasEnded)
	}
	return result, err
}

// runOnce runs the script in one interpreter and, if it pauses, looks ahead.
func (s *attempt) runOnce(ctx context.Context, python *sandbox.Sandbox, job sandbox.Job) (sandbox.Result, error) {
	result, err := python.Run(ctx, job)
	if errors.Is(err, sandbox.ErrVariables) {
		if err := s.dropVariables(ctx, python, job.Turn); err != nil {
			return result, err
		}
		result, err = python.Run(ctx, job)
	}
	switch {
	case s.paused != nil:
		if err = s.paused.best.finish(result.Exit, err); err == nil {
			err = s.paused.retry(ctx, python, job)
		}
		return sandbox.Result{Progress: s.paused.progress}, err
	case s.replaying() && err == nil:
		result.Thread = nil
		return result, s.diverged("it ended")
	}
	s.used.spend(result.Meter)
	return result, err
}

// unsaved returns the steps that are not yet stored, followed by more.
func (s *attempt) unsaved(more ...journal.Step) (store.Chunk, error) {
	data, err := journal.Encode(slices.Concat(s.steps[s.saved:], more))
	return store.Chunk{Step: s.saved, Data: data, Replaces: s.truncated}, err
}

func (s *attempt) markSaved() { s.saved, s.truncated = len(s.steps), false }
