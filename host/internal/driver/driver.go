// Package driver takes a run as far as it can go without a person: it replays
// the journal, passes new calls to the bridge, carries out decided rows, and
// looks ahead when the script comes to a write that nobody has approved.
package driver

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/journal"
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
	// Began and Ended are told of each stretch.
	Began func(runID string, at time.Time)
	Ended func(Stretch)
}

// Rights are a run's at one moment.
type Rights struct {
	Caller tool.Caller
	Limits config.Limits
	// Votes are those that still count.
	Votes []actions.Vote
}

// A Stretch says how one ended.
type Stretch struct {
	RunID, Caller, Tenant, ActionID string
	Began                           time.Time
	Status                          store.Status
	ErrorKind                       string
}

// A stretch is one run from the taking of its lease to the giving up.
type stretch struct {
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
	clock journal.Clock
	used  usage

	turn   *store.Turn // nil unless the run is in a thread
	thread *store.ThreadReport

	plan     *actions.Follower // of the latest action, if there is one
	forecast map[journal.Position][]journal.Tick
	reads    int        // batches since the plan's last row
	ahead    *lookAhead // set once the real run has paused
}

// Drive runs a stretch, stores how it ended, and gives up the lease. If ctx ends,
// the run is left ready for the next host. A script's failure is not an error.
func (d *Driver) Drive(ctx context.Context, lease *store.Lease) error {
	s := &stretch{Driver: d, lease: lease, resumed: time.Now()}
	d.Began(lease.RunID, s.resumed)
	script, err := s.load(ctx)
	var result sandbox.Result
	switch {
	case err != nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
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

func (s *stretch) load(ctx context.Context) (script *store.Script, err error) {
	if s.run, err = s.Store.Run(ctx, store.Scope{}, s.lease.RunID); err != nil {
		return nil, err
	}
	s.Follow()
	s.limits = s.run.Limits
	past, err := s.lease.Past(ctx)
	if s.past, s.used.peaks = past.Output, past.Peaks; err != nil {
		return nil, err
	}
	for _, chunk := range past.Journal {
		steps, err := journal.Decode[[]journal.Step](chunk.Data)
		if err != nil {
			return nil, err
		}
		if chunk.Step != len(s.steps) {
			return nil, journal.ErrDamaged
		}
		s.steps = append(s.steps, steps...)
		s.saved = len(s.steps)
	}
	forecast, err := journal.Decode[journal.Forecast](past.Forecast)
	if err != nil {
		return nil, err
	}
	s.forecast = map[journal.Position][]journal.Tick{}
	for _, readings := range forecast {
		s.forecast[readings.At] = readings.Ticks
	}
	if s.run.ActionID != "" {
		action, err := s.Store.Action(ctx, store.Scope{}, s.run.ActionID, false)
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

func (s *stretch) follow(ctx context.Context, action *actions.Action) {
	s.run.ActionID, s.plan = action.ID, &actions.Follower{Action: action, Results: s.results(ctx), MaxFill: int64(s.limits.Result)}
}

func (s *stretch) runScript(ctx context.Context, python *sandbox.Sandbox, script *store.Script) (result sandbox.Result, err error) {
	l := s.limits
	s.used.peaks.ScriptBytes = int64(len(script.Code))
	job := sandbox.Job{
		Code: script.Code, Seed: script.Seed, World: s, Started: s.start,
		Limits: sandbox.Limits{CPU: l.CPU, Wall: l.Wall, Memory: int64(l.Memory), Output: int64(l.Output), Files: int64(l.Files), Result: int64(l.Result)},
	}
	if s.run.Thread == "" {
		result, err = python.Run(ctx, job)
	} else {
		result, err = s.runTurn(ctx, python, job)
	}
	switch {
	case s.ahead != nil:
		result, err = sandbox.Result{Progress: s.ahead.paused}, s.ahead.finish(result.Exit, err)
	case s.replaying() && err == nil:
		result.Thread, err = nil, s.diverged("it ended")
	default:
		s.used.spend(result.Meter)
	}
	if s.turn != nil {
		err = cmp.Or(err, s.leaveThread(&result, s.ahead == nil && !errors.Is(err, errUnsettled) && ctx.Err() == nil))
	}
	return result, err
}

// unsaved returns the steps that are not yet stored.
func (s *stretch) unsaved() (store.Chunk, error) {
	data, err := journal.Encode(s.steps[s.saved:])
	return store.Chunk{Step: s.saved, Data: data}, err
}
