package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/observe"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// maxMessage bounds what the guest may say of an exception.
const maxMessage = 16 << 10

// A failure is an error that ends a run with a given [store.Failure].
type failure struct{ *store.Failure }

func (f failure) Error() string { return f.Message }

// isHostFault reports whether an error says nothing of the run, and may pass.
func isHostFault(err error) bool {
	_, isFailure := errors.AsType[failure](err)
	_, isLimit := errors.AsType[*sandbox.LimitError](err)
	_, isCrash := errors.AsType[*sandbox.CrashError](err)
	isOfRun := slices.ContainsFunc(runErrors, func(kind error) bool { return errors.Is(err, kind) })
	return err != nil && !isFailure && !isLimit && !isCrash && !isOfRun
}

// runErrors are about the state of one run, and will not pass by themselves.
var runErrors = []error{
	errUnsettled, errReopened, store.ErrLeaseLost, store.ErrRowChanged, actions.ErrDamaged, journal.ErrDamaged,
}

func failureOf(err error) *store.Failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f.Failure
	}
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return &store.Failure{Kind: "limit", Limit: limit.Limit, Message: limit.Error()}
	}
	return &store.Failure{Kind: "crash", Message: err.Error()}
}

// conclude says how an attempt has ended. isInterrupted says that err may be no fault of the run's.
func (a *attempt) conclude(result sandbox.Result, err error, isInterrupted bool) store.Stop {
	stop := store.Stop{Output: a.output(result), Turn: a.turn, Left: result.Thread}
	switch {
	case err != nil && isInterrupted, errors.Is(err, store.ErrLeaseLost):
		stop.Status = run.Running
		if stop.Output.Usage != nil && a.past.Usage != nil { // a server that is down must not use up the replay limit
			stop.Output.Usage.ReplayMS = a.past.Usage.ReplayMS
		}
		if a.refresh != nil { // the stored journal stands, and the next attempt refreshes it again
			stop.Output = a.pastOutput()
			return stop
		}
	case errors.Is(err, errReopened):
		stop.Status = run.AwaitingApproval
	case errors.Is(err, errUnsettled):
		stop.Status = run.AwaitingResolution
	case err != nil:
		stop.Status = run.Failed
		stop.Failure = a.failureAt(err, result.Line)
	case a.paused != nil:
		stop.Status = run.AwaitingApproval
		stop.Action = a.action
		a.steps = append(a.steps, a.paused.step)
	case result.Exit.How == guest.Returned:
		stop.Status = run.Completed
	default:
		stop.Status = run.Failed
		stop.Failure = &store.Failure{
			Kind:      "exception",
			Message:   actions.Clip(result.Exit.Message, maxMessage),
			Traceback: actions.Clip(result.Exit.Traceback, maxMessage),
		}
	}

	if !stop.Status.Ended() {
		if stop.Journal, err = a.unsaved(); err != nil {
			stop = store.Stop{Status: run.Failed, Failure: failureOf(err), Output: stop.Output}
		}
	}
	stop.Unreached = a.unreached(stop)
	return stop
}

// unreached says why the plan's remaining rows will not run.
func (a *attempt) unreached(stop store.Stop) string {
	switch {
	case stop.Action != nil && stop.Action.File.Replaces != nil:
		return stop.Action.File.Replaces.Reason + ", so " + stop.Action.File.ID + " took the place of this plan"
	case a.plan != nil && a.plan.VoidReason() != "":
		return a.plan.VoidReason() + ", so the rest of the plan did not run"
	case a.refresh != nil && a.refresh.changed:
		return a.changes.summary() + ", so the script no longer came to this row"
	case stop.Failure != nil:
		return "the run failed before it reached this row: " + actions.Clip(stop.Failure.Message, 200)
	}
	return "the script ended before it reached this row"
}

// stopOverLimit ends a run whose action or thread a limit has kept from being stored.
func (a *attempt) stopOverLimit(ctx context.Context, stop store.Stop, limit error) (store.Stop, error) {
	if stop.Action != nil {
		if err := a.store.Refuse(ctx, stop.Action.Records, limit); !errors.Is(err, limit) {
			return stop, err
		}
	}
	stop.Output.Result = nil
	if a.thread != nil {
		a.thread.Files = nil
		a.thread.FilesOmitted = 0
		a.thread.Notice = unchanged
	}
	stop = store.Stop{Status: run.Failed, Failure: a.failureAt(limit, 0), Output: stop.Output}
	stop.Unreached = a.unreached(stop)
	return stop, a.lease.Stop(ctx, stop)
}

func (a *attempt) summary(stop store.Stop) observe.Attempt {
	summary := observe.Attempt{
		RunID:    a.lease.RunID,
		Caller:   a.run.Caller.Name,
		Tenant:   a.run.Caller.Tenant,
		ActionID: a.run.ActionID,
		Began:    a.began,
		Status:   stop.Status,
	}
	if stop.Action != nil {
		summary.ActionID = stop.Action.File.ID
	}
	if stop.Failure != nil {
		summary.ErrorKind = stop.Failure.Kind
	}
	return summary
}
