package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/effect"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/observe"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// An attempt is the part of a run between taking its lease and releasing it. It is also the [sandbox.World] of the
// run's script.
type attempt struct {
	store       *store.Store
	bridge      *bridge.Bridge
	settings    *settings.Manager
	observer    observe.Observer
	interpreter func(context.Context) (Interpreter, error)

	lease *store.Lease
	began time.Time
	run   store.Run
	code  string
	// limits are those that the run started with, and rights are as at the latest batch or row.
	limits config.Limits
	rights auth.Rights
	// past is what earlier attempts have stored of the run's output.
	past store.Output
	used usage

	// steps are the journal. The script has had the answers of those before next, and those before saved are stored.
	steps       []journal.Step
	next, saved int
	// truncated says that the store also has later steps, which a refresh has dropped.
	truncated bool
	// history has an exchange for each step before next.
	history []exchange
	clock   journal.Clock
	// reads are those that old values can come from. readsBeforeWrite counts, by source, those that came before the
	// last write that was sent to it.
	reads            []effect.Read
	readsBeforeWrite map[string]int

	// turn is nil unless the run is in a thread.
	turn   *store.Turn
	thread *store.ThreadReport

	// plan follows the run's latest action. It is nil if the run has none.
	plan     *actions.Follower
	forecast map[journal.Position]journal.Batch
	// readsSinceRow counts the batches since the plan's last row.
	readsSinceRow int
	skips         recentSkips
	readLines     readLines
	refresh       *refresh
	changes       changedReads

	// paused is set once the script has come to a write that needs a review, and action is what it then asks for.
	paused *pause
	action *store.NewAction
}

func newAttempt(opts Options, lease *store.Lease) *attempt {
	return &attempt{
		store:       opts.Store,
		bridge:      opts.Bridge,
		settings:    opts.Settings,
		observer:    opts.Observer,
		interpreter: opts.Interpreter,
		lease:       lease,
		began:       time.Now(),
	}
}

// drive makes the attempt, stores how it ended, and releases the lease. If ctx ends, the run is left ready for the
// next host. A script's failure is not an error.
func (a *attempt) drive(ctx context.Context) error {
	a.observer.Began(a.lease.RunID, a.began)
	result, runErr := a.execute(ctx)

	var setback error
	if a.isWorthRetrying(runErr) {
		setback = runErr
	}
	isInterrupted := setback != nil || ctx.Err() != nil
	stop := a.conclude(result, runErr, isInterrupted)
	err := a.lease.Stop(ctx, stop)
	if limit, isLimit := errors.AsType[*sandbox.LimitError](err); isLimit {
		stop, err = a.stopOverLimit(ctx, stop, limit)
	}
	a.observer.Ended(a.summary(stop))

	wasPutDown := ctx.Err() != nil && err == nil
	if wasPutDown || errors.Is(err, store.ErrLeaseLost) {
		return nil
	}
	return errors.Join(setback, err)
}

// isWorthRetrying reports whether an error leaves the run ready for another attempt. Trouble with the store, the
// interpreter or a server is no reason to give up a run's approvals. A run that has none fails, so that its agent
// hears of the trouble at once, unless that is an outage of the store.
func (a *attempt) isWorthRetrying(err error) bool {
	isLoaded := a.run.ID != ""
	mayHaveApprovals := !isLoaded || a.run.ActionID != ""
	return isHostFault(err) && (mayHaveApprovals || store.IsUnavailable(err))
}

// execute takes the run to its end, or to where it needs a person.
func (a *attempt) execute(ctx context.Context) (sandbox.Result, error) {
	script, err := a.load(ctx)
	switch {
	case err != nil:
		return sandbox.Result{}, err
	case ctx.Err() != nil:
		return sandbox.Result{}, context.Cause(ctx)
	case a.plan != nil && a.plan.Action.Status() == actions.StatusPending:
		return sandbox.Result{}, errReopened
	case script == nil:
		return a.runRows(ctx)
	}
	python, err := a.interpreter(ctx)
	if err != nil {
		return sandbox.Result{}, err
	}
	return a.runScript(ctx, python, script)
}

// load reads all that the run has done so far. It returns the script, or nil for rows that came without one.
func (a *attempt) load(ctx context.Context) (*store.Script, error) {
	var err error
	if a.run, err = a.lease.Run(ctx); err != nil {
		return nil, err
	}
	a.settings.ReloadIfEdited()
	a.limits = a.run.Limits

	past, err := a.lease.Past(ctx)
	// Even after an error, the output that was read is stored again when the attempt ends.
	a.past = past.Output
	a.used.peaks = past.Peaks
	if err != nil {
		return nil, err
	}
	if err := a.loadJournal(past.Journal); err != nil {
		return nil, err
	}
	if err := a.loadForecast(past.Forecast); err != nil {
		return nil, err
	}
	if a.run.ActionID != "" {
		if err := a.loadPlan(ctx); err != nil {
			return nil, err
		}
	}
	return a.store.Script(ctx, a.run.ID)
}

func (a *attempt) loadJournal(chunks []store.Chunk) error {
	for _, chunk := range chunks {
		steps, err := journal.Decode[[]journal.Step](chunk.Data)
		if err != nil {
			return err
		}
		if chunk.Step > len(a.steps) {
			return journal.ErrDamaged
		}
		a.steps = append(a.steps[:chunk.Step], steps...) // a refresh may have replaced the end of the chunk before
		a.saved = len(a.steps)
	}
	return nil
}

func (a *attempt) loadForecast(data []byte) error {
	forecast, err := journal.Decode[journal.Forecast](data)
	if err != nil {
		return err
	}
	a.forecast = map[journal.Position]journal.Batch{}
	for _, batch := range forecast {
		a.forecast[batch.At] = batch
	}
	return nil
}

func (a *attempt) loadPlan(ctx context.Context) error {
	action, err := a.lease.Action(ctx, a.run.ActionID, store.Whole)
	if err != nil {
		return err
	}
	for _, state := range action.States {
		a.used.noteWait(state.DecidedAt.Sub(action.CreatedAt))
	}
	a.follow(ctx, action)
	return nil
}

// follow makes an action the run's plan, from its first row.
func (a *attempt) follow(ctx context.Context, action *actions.Action) {
	a.run.ActionID = action.ID
	a.plan = &actions.Follower{Action: action, Results: a.rowResults(ctx), MaxFill: int64(a.limits.Result)}
}

// updateRights looks up what the run may do at present, given the votes on the row that is to be sent, if any.
func (a *attempt) updateRights(votes []actions.Vote) (err error) {
	a.rights, err = a.settings.People().RightsOf(a.run, votes)
	return err
}

// runScript runs the script to its end or its next pause. It runs it twice if a refresh has to confirm the plan.
func (a *attempt) runScript(ctx context.Context, python Interpreter, script *store.Script) (sandbox.Result, error) {
	a.code = script.Code
	a.used.peaks.ScriptBytes = int64(len(script.Code))
	job, err := a.newJob(ctx, script)
	if err != nil {
		return sandbox.Result{}, err
	}
	if err := a.startRefresh(ctx); err != nil {
		return sandbox.Result{}, err
	}

	result, err := a.runOnce(ctx, python, job)
	if err == nil && a.paused != nil && a.paused.confirmsPlan() {
		a.rewind(ctx)
		result, err = a.runOnce(ctx, python, job)
	}
	if err == nil && a.paused != nil {
		a.action, err = a.paused.newAction(ctx)
	}

	if a.turn != nil {
		waitsForPerson := a.paused != nil || errors.Is(err, errUnsettled) || errors.Is(err, errReopened)
		hasEnded := !waitsForPerson && ctx.Err() == nil
		a.leaveThread(&result, hasEnded)
	}
	return result, err
}

func (a *attempt) newJob(ctx context.Context, script *store.Script) (job sandbox.Job, err error) {
	job = sandbox.Job{
		Code:    script.Code,
		Seed:    script.Seed,
		World:   a,
		Started: a.start,
		Limits: sandbox.Limits{
			CPU:    a.limits.CPU,
			Wall:   a.limits.Wall,
			Memory: int64(a.limits.Memory),
			Output: int64(a.limits.Output),
			Files:  int64(a.limits.Files),
			Result: int64(a.limits.Result),
		},
	}
	if a.run.Thread != "" {
		job.Turn, err = a.takeTurn(ctx)
	}
	return job, err
}

// runOnce runs the script in one interpreter and, if it pauses, looks ahead.
func (a *attempt) runOnce(ctx context.Context, python Interpreter, job sandbox.Job) (sandbox.Result, error) {
	result, err := python.Run(ctx, job)
	if errors.Is(err, sandbox.ErrVariables) {
		if err := a.dropVariables(ctx, python, job.Turn); err != nil {
			return result, err
		}
		result, err = python.Run(ctx, job)
	}

	if a.paused != nil {
		// From the pause on, this interpreter was the look-ahead's first trial.
		err = a.paused.best.finish(result.Exit, err)
		if err == nil {
			err = a.paused.retry(ctx, python, job)
		}
		return sandbox.Result{Progress: a.paused.progress}, err
	}
	if a.isReplaying() && err == nil {
		result.Thread = nil
		return result, a.diverged("it ended")
	}
	a.used.spend(result.Meter)
	return result, err
}

// unsaved returns the steps that are not yet stored, followed by more.
func (a *attempt) unsaved(more ...journal.Step) (store.Chunk, error) {
	data, err := journal.Encode(slices.Concat(a.steps[a.saved:], more))
	return store.Chunk{Step: a.saved, Data: data, Replaces: a.truncated}, err
}

func (a *attempt) markSaved() {
	a.saved = len(a.steps)
	a.truncated = false
}
