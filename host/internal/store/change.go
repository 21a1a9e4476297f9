package store

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

// A Change is what a person has done to an action.
type Change struct {
	// Rows are those whose state has changed.
	Rows actions.RowSet
	// File is the next revision, in which Rows are edited; or nil.
	File   []byte
	Record audit.Record
	// Effects replace those of some rows, with the next revision.
	Effects map[int]Effect
}

// Change lets apply change an action, and stores the change with its audit record. The run becomes ready to go on if
// it then waits for nobody. apply is called under the run's lock, and may not call a method that writes or sweeps.
func (s *Store) Change(
	ctx context.Context, scope Scope, id string, apply func(a *actions.Action, now time.Time) (Change, error),
) (a *actions.Action, err error) {
	if err := s.sweep(ctx); err != nil {
		return nil, err
	}
	err = s.write(ctx, durable, func(t *tx) {
		runID := t.runOf(id)
		t.lock("run", runID)
		a = t.action(scope, id, Whole, withoutResults)
		if t.failed() {
			return
		}

		before := slices.Clone(a.States)
		change, err := apply(a, t.now.UTC().Truncate(time.Millisecond))
		if err != nil {
			t.fail(err)
			return
		}
		t.saveChange(a, before, change)
		t.readyIfDecided(runID, id)
		t.signal(runID, TopicReady)
	})
	if errors.Is(err, ErrRowChanged) {
		err = changedMeanwhile(id)
	}
	return a, err
}

func changedMeanwhile(actionID string) error {
	return actions.Errorf(actions.ErrConflict, "%s changed meanwhile; look at it again", actionID)
}

// saveChange stores a change that has been made in a, whose rows had the states before.
func (t *tx) saveChange(a *actions.Action, before []actions.State, change Change) {
	if change.File != nil {
		t.saveRevision(a, change)
	} else {
		for _, n := range change.Rows {
			t.moveRow(a.ID, n, before[n-1], Row{State: a.States[n-1]})
		}
	}

	record := change.Record
	record.Tenant = a.Caller.Tenant
	record.RunID = a.RunID
	record.ActionID = a.ID
	record.Rows = change.Rows.String()
	record.Digest = a.Digest
	if record.Event == audit.Settlement {
		t.auditOutcome(record, a.States[change.Rows[0]-1])
	} else {
		t.audit(record)
	}
	t.updateActionStatus(a.ID)
}

// saveRevision stores an edit. The pending rows lose their votes, which were given for another digest.
func (t *tx) saveRevision(a *actions.Action, change Change) {
	for _, n := range change.Rows {
		row := a.Rows[n-1]
		t.exec(`
			UPDATE action_rows
			SET edited_by = $3, fingerprint = $4
			WHERE action_id = $1 AND n = $2`,
			a.ID, n, row.Edit.By, fingerprint(a.Caller.Tenant, row.Call))
	}
	t.replaceEffects(a.ID, change.Effects)
	t.insertFile(&a.File, func(w io.Writer) error {
		_, err := w.Write(change.File)
		return err
	})
	t.exec(`
		UPDATE action_rows
		SET votes = 'null', keep_going = FALSE, as_shown = FALSE
		WHERE action_id = $1 AND status = 'pending'`,
		a.ID)
	t.exec(`
		UPDATE actions
		SET revision = $2, digest = $3, ruled = $4
		WHERE id = $1`,
		a.ID, a.Revision, a.Digest, hasNeeds(a.File))
}

// readyIfDecided makes a run ready if it was waiting for an action that needs no person any longer.
func (t *tx) readyIfDecided(runID, actionID string) {
	needsPerson := t.hasRow(actionID, actions.Pending) || t.hasRow(actionID, actions.Unknown)
	if needsPerson {
		return
	}
	r := t.run(Scope{}, runID)
	if r.ActionID == actionID && r.Allows(run.Decide) {
		t.transition(&r, run.Decide)
	}
}
