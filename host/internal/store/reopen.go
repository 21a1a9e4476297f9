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

// reopen makes pending again each approved row whose standing votes no longer meet its needs. It needs the run's lock.
func (t *tx) reopen(a *actions.Action, standing Standing, why string) (reopened actions.RowSet) {
	for _, n := range a.RowsWith(actions.Approved) {
		state := a.States[n-1]
		votes := standing(state.Votes)
		if len(votes) == len(state.Votes) || actions.Unmet(a.Rows[n-1].Needs, votes) == "" {
			continue
		}
		t.moveRow(a.ID, n, state, Row{State: actions.State{Status: actions.Pending, Votes: votes, Note: why}})
		reopened = append(reopened, n)
	}
	if reopened != nil {
		t.audit(audit.Record{
			Event: audit.Decision, Outcome: "reopened", Actor: "drawbridge", Tenant: a.Caller.Tenant, Reason: why,
			RunID: a.RunID, ActionID: a.ID, Rows: reopened.String(), Digest: a.Digest,
		})
		t.refresh(a.ID)
		t.signal(a.RunID)
	}
	return reopened
}

// Reopen asks again for the approvals that a run's latest action has lost. It reports whether any row is pending.
func (l *Lease) Reopen(ctx context.Context, actionID string, standing Standing) (anyPending bool, err error) {
	err = l.store.write(ctx, true, func(t *tx) {
		t.lock("run", l.RunID)
		l.renew(t)
		if a := t.action(Scope{}, actionID, false); t.err == nil {
			t.reopen(a, standing, "an approval was given by someone who no longer has the right")
			anyPending = t.hasRow(actionID, actions.Pending)
		}
	})
	return anyPending, err
}

// withdrawVotes reopens the rows that were approved with a token. A run that a host has notices at its next claim.
func (t *tx) withdrawVotes(tokenID string) {
	standing := func(votes []actions.Vote) []actions.Vote {
		return slices.DeleteFunc(slices.Clone(votes), func(vote actions.Vote) bool { return vote.Credential == tokenID })
	}
	for _, id := range t.strings(`SELECT id FROM actions a WHERE status IN ('pending', 'decided') AND EXISTS
		(SELECT 1 FROM action_rows r WHERE r.action_id = a.id AND r.status = 'approved' AND votes LIKE $1) ORDER BY run_id`,
		"%"+tokenID+"%") {
		runID := t.runOf(id)
		t.lock("run", runID)
		a, _ := t.tryAction(Scope{}, id, Brief, false) // nothing in a damaged one runs
		if a == nil {
			continue
		}
		reopened := t.reopen(a, standing, "an approval was given with a token that has been revoked")
		if r := t.run(Scope{}, runID); reopened != nil && r.Allows(run.RequireApproval) {
			t.transition(&r, run.RequireApproval)
		}
	}
}
