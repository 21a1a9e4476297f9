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

// fromOverdueActions finds the actions that are to expire. $1 is the present time.
const fromOverdueActions = `FROM actions WHERE expires_at <= $1 AND ` + hasOpenRows

// sweep applies what time has done: it frees the runs of hosts that have died or fallen silent, and expires actions.
// The methods that report or change runs, actions or the audit log for a caller begin with it. Any number of
// processes may sweep at once. A sweep writes only if it must, and passes over a run that another host is changing.
// It goes on after a write has failed, and returns the first error.
func (s *Store) sweep(ctx context.Context) error {
	var abandoned []string
	var overdue []overdueAction
	err := s.query(ctx, func(t *tx) {
		abandoned = t.abandonedRuns("")
		overdue = t.overdueActions()
	})

	for _, runID := range abandoned {
		err = cmp.Or(err, s.write(context.WithoutCancel(ctx), durable, func(t *tx) { t.freeRun(runID) }))
	}
	for _, action := range overdue {
		err = cmp.Or(err, s.write(context.WithoutCancel(ctx), relaxed, func(t *tx) { t.expire(action) }))
	}
	return err
}

// checkRun returns a run, and whether a sweep would change it. One statement reads the run, its lease and its
// action's expiry, so that all three are of the same moment.
func (t *tx) checkRun(scope Scope, id string) (r Run, needsSweep bool) {
	var holder string
	var leaseUntil time.Time
	var isOverdue bool
	found := t.query(`
		SELECT `+runColumns+`, holder, lease_until,
			EXISTS (SELECT 1 FROM actions WHERE actions.id = runs.action_id AND expires_at <= $5 AND `+hasOpenRows+`)
		FROM runs
		WHERE id = $4 AND `+inScope,
		scope.args(id, millis{&t.now})...,
	).scan(append(r.columns(), &holder, millis{&leaseUntil}, &isOverdue)...)

	switch {
	case !found:
		t.fail(noSuchRun(id))
		return r, false
	case !r.HasHost:
		return r, isOverdue
	case t.now.After(leaseUntil):
		return r, true
	case holder == t.store.holder: // this host notices an expiry at its next claim
		return r, false
	}
	return r, isOverdue || t.db.isGone(t, holder)
}

// abandonedRuns returns the runs whose leases have run out, or whose hosts are gone. If onlyID is not empty, it looks
// at that run alone.
func (t *tx) abandonedRuns(onlyID string) (runIDs []string) {
	var id, holder string
	var leaseUntil time.Time
	heldByOthers := map[string][]string{}
	t.query(`
		SELECT id, holder, lease_until
		FROM runs
		WHERE holder <> '' AND ($1 = '' OR id = $1)`,
		onlyID,
	).each([]any{&id, &holder, millis{&leaseUntil}}, func() {
		switch {
		case t.now.After(leaseUntil): // this host too may have failed to give up a lease
			runIDs = append(runIDs, id)
		case holder != t.store.holder:
			heldByOthers[holder] = append(heldByOthers[holder], id)
		}
	})

	for holder, ids := range heldByOthers {
		if t.db.isGone(t, holder) {
			runIDs = append(runIDs, ids...)
		}
	}
	return runIDs
}

// freeRun ends the lease of a run, if the run is still abandoned once it is locked.
func (t *tx) freeRun(runID string) {
	if !t.tryLock("run", runID) || len(t.abandonedRuns(runID)) == 0 {
		return
	}
	r := t.run(Scope{}, runID)
	t.abandonClaims(r, "the host stopped before it recorded an answer")
	t.transition(&r, run.LoseHost)
	t.signal(TopicReady)
}

type overdueAction struct{ id, runID string }

func (t *tx) overdueActions() (overdue []overdueAction) {
	var action overdueAction
	t.query(`SELECT id, run_id `+fromOverdueActions+` LIMIT $2`, millis{&t.now}, maxSweep).
		each([]any{&action.id, &action.runID}, func() { overdue = append(overdue, action) })
	return overdue
}

// expire closes an action's open rows and fails its run, if the action is still overdue once the run is locked.
// A run that a host has is left for that host to end, and one with an unknown row goes on to be settled.
func (t *tx) expire(action overdueAction) {
	if !t.tryLock("run", action.runID) || !t.exists(fromOverdueActions+` AND id = $2`, millis{&t.now}, action.id) {
		return
	}
	t.closeRows(action.id, actions.Expired, "the approval_ttl limit was reached")

	r := t.run(Scope{}, action.runID)
	mustBeSettled := r.Status == run.Running && t.hasRow(action.id, actions.Unknown)
	if r.Allows(run.Expire) && !mustBeSettled {
		t.end(&r, run.Expire, Expiry(r))
	}
}

// Expiry returns the failure of a run whose latest action has expired.
func Expiry(r Run) *Failure {
	message := fmt.Sprintf("the approval_ttl limit (%s) was reached: %s was not decided and carried out in time, "+
		"and its expired rows did not run", r.Limits.ApprovalTTL, r.ActionID)
	return &Failure{Kind: "limit", Limit: "approval_ttl", Message: message}
}
