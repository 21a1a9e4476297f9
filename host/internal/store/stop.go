package store

import (
	"context"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A Stop is how an attempt of a run ends.
type Stop struct {
	// Status is Running if the run is only being put down.
	Status  run.Status
	Failure *Failure
	Output  Output
	Journal Chunk
	// Action is the new one. If Status is AwaitingApproval without one, the latest has been reopened.
	Action *NewAction
	// Unreached is why approved rows lapse, if the run ends or has a new action.
	Unreached string
	// Left, if not nil, is what the script has made of Turn.
	Turn *Turn
	Left *sandbox.Thread
}

// Stop stores how an attempt ended, and gives up the lease. A run that was
// cancelled meanwhile stays so, and gains only its output.
func (l *Lease) Stop(ctx context.Context, stop Stop) error {
	isDurable := stop.Action != nil || l.hasRows
	return l.store.writeWithRetries(context.WithoutCancel(ctx), isDurable, func(t *tx) {
		t.lock("run", l.RunID)
		if !t.exists(`runs WHERE id = $1 AND fence = $2`, l.RunID, l.fence) {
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
		t.keep(stop.Turn, stop.Left)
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

func (t *tx) saveOutput(runID string, o Output) {
	t.exec(`INSERT INTO outputs (run_id, stdout, stderr, result, usage, calls, peaks, thread)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (run_id) DO UPDATE
		SET stdout = $2, stderr = $3, result = $4, usage = $5, calls = $6, peaks = $7, thread = $8`,
		runID, o.Stdout, o.Stderr, []byte(o.Result), asJSON{o.Usage}, asJSON{o.Calls}, asJSON{o.Peaks}, asJSON{o.Thread})
}
