package store

import (
	"context"
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/actions"
)

// Sweep applies what time has done: it frees the runs of hosts that have died or
// stalled, and expires actions. Any process may call it, and it writes only if it must.
func (s *Store) Sweep(ctx context.Context) error {
	var dead, due []string
	find := func(t *tx) {
		dead = s.dead(t)
		due = t.strings(`SELECT id FROM actions WHERE status IN ('pending', 'decided') AND expires_at <= $1
			AND EXISTS (SELECT 1 FROM action_rows r WHERE r.action_id = actions.id AND r.status IN ('pending', 'approved'))`, millis{&t.now})
	}
	if err := s.read(ctx, find); err != nil || len(dead)+len(due) == 0 {
		return err
	}
	return s.write(context.WithoutCancel(ctx), true, func(t *tx) {
		find(t)
		for _, id := range dead {
			t.abandon(t.run(Scope{}, id), "the host stopped before it recorded an answer")
			t.exec(`UPDATE runs SET deaths = deaths + 1 WHERE id = $1`, id)
		}
		for _, id := range due {
			t.expire(id)
		}
	})
}

func (s *Store) dead(t *tx) (runIDs []string) {
	var id, holder string
	var until time.Time
	t.each([]any{&id, &holder, millis{&until}}, func() {
		if t.now.After(until) || holder != s.holder && s.gone(holder) { // this host too may have failed to give up a lease
			runIDs = append(runIDs, id)
		}
	}, `SELECT id, holder, lease_until FROM runs WHERE holder <> ''`)
	return runIDs
}

// expire closes an action's open rows. A run that a host has is left for it to end.
func (t *tx) expire(actionID string) {
	t.closeRows(actionID, actions.Expired, "the approval_ttl limit was reached")
	var runID string
	t.get([]any{&runID}, `SELECT run_id FROM actions WHERE id = $1`, actionID)
	if run := t.run(Scope{}, runID); run.Status == AwaitingApproval || run.Status == Running && !run.Held && !t.hasRow(actionID, actions.Unknown) {
		t.end(runID, Failed, Expiry(run))
	}
}

// Expiry is the failure of a run whose latest action has expired.
func Expiry(run Run) *Failure {
	return &Failure{Kind: "limit", Limit: "approval_ttl", Message: fmt.Sprintf(
		"the approval_ttl limit (%s) was reached: %s was not decided and carried out in time, and its expired rows did not run", run.Limits.ApprovalTTL, run.ActionID)}
}
