package store

import (
	"context"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

// Standing returns those of a row's votes that still count.
type Standing func(votes []actions.Vote) []actions.Vote

// Reopen asks again for the approvals that a run's latest action has lost. It reports whether any row is pending.
func (l *Lease) Reopen(ctx context.Context, actionID string, standing Standing) (anyPending bool, err error) {
	err = l.store.write(ctx, durable, func(t *tx) {
		t.lock("run", l.RunID)
		l.renew(t)
		a := t.action(Scope{}, actionID, Whole, withoutResults)
		if t.failed() {
			return
		}
		t.reopen(a, standing, "an approval was given by someone who no longer has the right")
		anyPending = t.hasRow(actionID, actions.Pending)
	})
	return anyPending, err
}

// reopen makes pending again each approved row whose standing votes no longer meet its needs, and returns those rows.
// The caller holds the run's lock.
func (t *tx) reopen(a *actions.Action, standing Standing, why string) (reopened actions.RowSet) {
	for _, n := range a.RowsWith(actions.Approved) {
		state := a.States[n-1]
		votes := standing(state.Votes)
		isStillApproved := len(votes) == len(state.Votes) || actions.Unmet(a.Rows[n-1].Needs, votes) == ""
		if isStillApproved {
			continue
		}
		t.moveRow(a.ID, n, state, Row{State: actions.State{Status: actions.Pending, Votes: votes, Note: why}})
		reopened = append(reopened, n)
	}
	if reopened != nil {
		t.noteReopened(a, reopened, why)
	}
	return reopened
}

// noteReopened audits rows that have become pending again, and wakes whoever waits for their run.
func (t *tx) noteReopened(a *actions.Action, reopened actions.RowSet, why string) {
	t.audit(audit.Record{
		Event:    audit.Decision,
		Outcome:  reopenedOutcome,
		Actor:    hostActor,
		Reason:   why,
		Tenant:   a.Caller.Tenant,
		RunID:    a.RunID,
		ActionID: a.ID,
		Rows:     reopened.String(),
		Digest:   a.Digest,
	})
	t.updateActionStatus(a.ID)
	t.signal(a.RunID)
}

// withdrawVotes reopens the rows that were approved with a token. A host that has such a run notices at its next
// claim.
func (t *tx) withdrawVotes(tokenID string) {
	usedToken := func(vote actions.Vote) bool { return vote.Credential == tokenID }
	standing := func(votes []actions.Vote) []actions.Vote { return slices.DeleteFunc(slices.Clone(votes), usedToken) }

	// The runs are locked in one order, or two revocations could deadlock.
	actionIDs := t.query(`
		SELECT id
		FROM actions a
		WHERE status IN ('pending', 'decided')
			AND EXISTS (
				SELECT 1
				FROM action_rows r
				WHERE r.action_id = a.id AND r.status = 'approved' AND votes LIKE $1)
		ORDER BY run_id`,
		"%"+tokenID+"%",
	).strings()

	for _, id := range actionIDs {
		runID := t.runOf(id)
		t.lock("run", runID)
		a, _ := t.tryAction(Scope{}, id, Brief, withoutResults) // nothing in a damaged action runs
		if a == nil {
			continue
		}
		reopened := t.reopen(a, standing, "an approval was given with a token that has been revoked")
		r := t.run(Scope{}, runID)
		if reopened != nil && r.Allows(run.RequireApproval) {
			t.transition(&r, run.RequireApproval)
		}
	}
}
