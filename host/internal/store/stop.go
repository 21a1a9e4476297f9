package store

import (
	"context"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A Stop is how an attempt of a run ends.
type Stop struct {
	// Status is Running if the host only gives up the lease, so that any host can continue the run.
	Status  run.Status
	Failure *Failure
	Output  Output
	Journal Chunk
	// Action is the run's new action. If Status is AwaitingApproval without one, the latest has been reopened.
	Action *NewAction
	// Unreached is why approved rows lapse, if the run ends or has a new action.
	Unreached string
	// Turn is the thread as the script found it. Left, if not nil, is the thread as the script has left it.
	Turn *Turn
	Left *sandbox.Thread
}

// Stop stores how an attempt ended, and gives up the lease. A run that was
// cancelled meanwhile stays so, and gains only its output.
func (l *Lease) Stop(ctx context.Context, stop Stop) error {
	durability := durableIf(stop.Action != nil || l.hasChangedRows)
	return l.store.writeWithRetries(context.WithoutCancel(ctx), durability, func(t *tx) {
		t.lock("run", l.RunID)
		if !l.isHeld(t) {
			t.fail(ErrLeaseLost)
			return
		}
		r := t.run(Scope{}, l.RunID)
		wasCancelled := r.Status != run.Running
		output := stop.Output
		if wasCancelled {
			output.Thread = nil // the thread keeps nothing of the run
		}
		t.saveOutput(r.ID, output)
		t.abandonClaims(r, "its outcome could not be recorded")

		switch {
		case wasCancelled:
			t.transition(&r, run.Release)
		case stop.Status.Ended():
			t.finish(&r, stop)
		default:
			t.suspend(&r, stop)
		}
	})
}

// finish stores the end of a run, and what it has made of its thread.
func (t *tx) finish(r *Run, stop Stop) {
	event := run.Fail
	if stop.Status == run.Completed {
		event = run.Complete
	}
	t.closeRows(r.ActionID, actions.Lapsed, stop.Unreached)
	t.end(r, event, stop.Failure)
	if stop.Left != nil {
		t.saveThread(stop.Turn, stop.Left)
	}
}

// suspend stores a run that is to go on later. It waits for a person only if a row still does, since someone
// may have decided or settled that row while the host was stopping.
func (t *tx) suspend(r *Run, stop Stop) {
	if stop.Journal.Data != nil {
		t.addChunk(r.ID, stop.Journal)
	}
	if stop.Action != nil {
		t.closeRows(r.ActionID, actions.Lapsed, stop.Unreached)
		t.insertAction(r, stop.Action)
	}
	switch {
	case stop.Status == run.AwaitingApproval && t.hasRow(r.ActionID, actions.Pending):
		t.transition(r, run.PauseForApproval)
	case stop.Status == run.AwaitingResolution && t.hasRow(r.ActionID, actions.Unknown):
		t.transition(r, run.PauseForResolution)
	default:
		t.transition(r, run.Release)
		t.signal(TopicReady)
	}
}
