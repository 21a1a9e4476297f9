package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// maxMessage bounds what the guest may say of an exception.
const maxMessage = 16 << 10

// A failure ends a run from inside the World.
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

// conclude says how an attempt ended. interrupted says that err may be no fault of the run's.
func (s *attempt) conclude(result sandbox.Result, err error, interrupted bool) store.Stop {
	stop := store.Stop{Output: s.output(result), Turn: s.turn, Left: result.Thread}
	switch {
	case err != nil && interrupted, errors.Is(err, store.ErrLeaseLost):
		stop.Status = run.Running
		if stop.Output.Usage != nil && s.past.Usage != nil { // a server that is down must not use up the replay limit
			stop.Output.Usage.ReplayMS = s.past.Usage.ReplayMS
		}
		if s.refresh != nil { // the stored journal stands, and the next attempt refreshes it again
			stop.Output = s.pastOutput()
			return stop
		}
	case errors.Is(err, errReopened):
		stop.Status = run.AwaitingApproval
	case errors.Is(err, errUnsettled):
		stop.Status = run.AwaitingResolution
	case err != nil:
		stop.Status, stop.Failure = run.Failed, failureOf(err)
	case s.paused != nil:
		stop.Status, stop.Action = run.AwaitingApproval, s.action
		s.steps = append(s.steps, s.paused.step)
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
		if stop.Journal, err = s.unsaved(); err != nil {
			stop = store.Stop{Status: run.Failed, Failure: failureOf(err), Output: stop.Output}
		}
	}
	stop.Unreached = s.unreached(stop)
	return stop
}

// unreached says why the plan's remaining rows will not run.
func (s *attempt) unreached(stop store.Stop) string {
	switch {
	case stop.Action != nil && stop.Action.File.Replaces != nil:
		return stop.Action.File.Replaces.Reason + ", so " + stop.Action.File.ID + " took the place of this plan"
	case s.plan != nil && s.plan.Void() != "":
		return s.plan.Void() + ", so the rest of the plan did not run"
	case s.refresh != nil && s.refresh.changed:
		return s.changes.summary() + ", so the script no longer came to this row"
	case stop.Failure != nil:
		return "the run failed before it reached this row: " + actions.Clip(stop.Failure.Message, 200)
	}
	return "the script ended before it reached this row"
}

// overLimit ends a run whose action or thread a limit has kept from being stored.
func (s *attempt) overLimit(ctx context.Context, stop store.Stop, limit error) (store.Stop, error) {
	if stop.Action != nil {
		if err := s.Store.Refuse(ctx, stop.Action.Records, limit); !errors.Is(err, limit) {
			return stop, err
		}
	}
	if stop.Output.Result = nil; s.thread != nil {
		s.thread.Files, s.thread.FilesOmitted, s.thread.Notice = nil, 0, unchanged
	}
	stop = store.Stop{Status: run.Failed, Failure: failureOf(limit), Output: stop.Output}
	stop.Unreached = s.unreached(stop)
	return stop, s.lease.Stop(ctx, stop)
}

func (s *attempt) summary(stop store.Stop) Attempt {
	summary := Attempt{RunID: s.lease.RunID, Caller: s.run.Caller.Name, Tenant: s.run.Caller.Tenant, ActionID: s.run.ActionID, Began: s.resumed, Status: stop.Status}
	if stop.Action != nil {
		summary.ActionID = stop.Action.File.ID
	}
	if stop.Failure != nil {
		summary.ErrorKind = stop.Failure.Kind
	}
	return summary
}
