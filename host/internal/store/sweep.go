package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

// maxSweep bounds the actions that one sweep expires, so that no request pays for a backlog.
const maxSweep = 200

// hasOpenRows is the condition that an action has a row which can still expire.
const hasOpenRows = `actions.status IN ('pending', 'decided')
	AND EXISTS (SELECT 1 FROM action_rows r WHERE r.action_id = actions.id AND r.status IN ('pending', 'approved'))`

const dueActions = `actions WHERE expires_at <= $1 AND ` + hasOpenRows

// checkRun returns a run, and whether a sweep would change it. One statement reads the run, its lease and its
// action's expiry, so that all three are of the same moment.
func (t *tx) checkRun(scope Scope, id string) (r Run, needsSweep bool) {
	var holder string
	var leaseUntil time.Time
	var isDue bool
	found := t.get(append(r.columns(), &holder, millis{&leaseUntil}, &isDue), `
		SELECT `+runColumns+`, holder, lease_until,
			EXISTS (SELECT 1 FROM actions WHERE actions.id = runs.action_id AND expires_at <= $5 AND `+hasOpenRows+`)
		FROM runs
		WHERE id = $4 AND `+inScope,
		scope.and(id, millis{&t.now})...)
	switch {
	case !found:
		t.fail(noSuchRun(id))
		return r, false
	case !r.Held:
		return r, isDue
	case t.now.After(leaseUntil):
		return r, true
	case holder == t.store.holder: // this host notices an expiry at its next claim
		return r, false
	}
	return r, isDue || t.db.gone(t, holder)
}

// sweep applies what time has done: it frees the runs of hosts that have died or stalled, and expires actions.
// The methods that report or change runs, actions or the audit log for a caller begin with it. Any number of
// processes may sweep at once. A sweep writes only if it must, and passes over a run that another host is changing.
func (s *Store) sweep(ctx context.Context) error {
	var dead []string
	var due [][2]string
	err := s.query(ctx, func(t *tx) {
		var one [2]string
		dead = s.dead(t, "")
		t.each([]any{&one[0], &one[1]}, func() { due = append(due, one) }, `SELECT run_id, id FROM `+dueActions+` LIMIT $2`, millis{&t.now}, maxSweep)
	})
	for _, id := range dead {
		err = cmp.Or(err, s.write(context.WithoutCancel(ctx), true, func(t *tx) {
			if t.tryLock("run", id) && s.dead(t, id) != nil {
				r := t.run(Scope{}, id)
				t.abandonClaims(r, "the host stopped before it recorded an answer")
				t.transition(&r, run.LoseHost)
				t.signal(TopicReady)
			}
		}))
	}
	for _, one := range due {
		err = cmp.Or(err, s.write(context.WithoutCancel(ctx), false, func(t *tx) {
			if t.tryLock("run", one[0]) && t.exists(dueActions+` AND id = $2`, millis{&t.now}, one[1]) {
				t.expire(one[0], one[1])
			}
		}))
	}
	return err
}

// dead returns the runs whose leases are void: all, or else only the one that is named.
func (s *Store) dead(t *tx, only string) (runIDs []string) {
	var id, holder string
	var until time.Time
	held := map[string][]string{}
	t.each([]any{&id, &holder, millis{&until}}, func() {
		if t.now.After(until) { // this host too may have failed to give up a lease
			runIDs = append(runIDs, id)
		} else if holder != s.holder {
			held[holder] = append(held[holder], id)
		}
	}, `SELECT id, holder, lease_until FROM runs WHERE holder <> '' AND ($1 = '' OR id = $1)`, only)
	for holder, ids := range held {
		if s.db.gone(t, holder) {
			runIDs = append(runIDs, ids...)
		}
	}
	return runIDs
}

// expire closes an action's open rows. A run that a host has is left for it to end.
func (t *tx) expire(runID, actionID string) {
	t.closeRows(actionID, actions.Expired, "the approval_ttl limit was reached")
	r := t.run(Scope{}, runID)
	mustBeSettled := r.Status == run.Running && t.hasRow(actionID, actions.Unknown)
	if r.Allows(run.Expire) && !mustBeSettled {
		t.end(&r, run.Expire, Expiry(r))
	}
}

// Expiry is the failure of a run whose latest action has expired.
func Expiry(r Run) *Failure {
	message := fmt.Sprintf("the approval_ttl limit (%s) was reached: %s was not decided and carried out in time, "+
		"and its expired rows did not run", r.Limits.ApprovalTTL, r.ActionID)
	return &Failure{Kind: "limit", Limit: "approval_ttl", Message: message}
}
