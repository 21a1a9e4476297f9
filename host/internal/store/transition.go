package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

// transition applies an event to a run, in the database and in r, and returns the run's fencing number.
// Nothing else changes a run's status, or who has its lease. The caller holds the run's lock.
func (t *tx) transition(r *Run, event run.Event) (fence int64) {
	next, allowed := r.After(event)
	if !allowed {
		t.fail(fmt.Errorf("%s is %s, so the event %q cannot happen to it", r.ID, r.Phase(), event))
		return 0
	}
	update := `UPDATE runs SET status = $3, deaths = $4`
	args := []any{r.ID, r.Status, next.Status, next.Deaths}
	switch {
	case next.HasHost && !r.HasHost:
		update += `, fence = fence + 1, holder = $5, lease_until = $6`
		args = append(args, t.store.holder, t.now.Add(t.store.leaseTime).UnixMilli())
	case r.HasHost && !next.HasHost:
		update += `, fence = fence + 1, holder = ''`
		t.signal(r.ID)
	}
	update += ` WHERE id = $1 AND status = $2 RETURNING fence`
	if !t.query(update, args...).scan(&fence) {
		t.fail(fmt.Errorf("%s is no longer %s", r.ID, r.Status))
	}
	r.State = next
	return fence
}

// end applies an event that ends a run. It drops the journal and the forecast, which only a run that can go on needs.
func (t *tx) end(r *Run, event run.Event, failure *Failure) {
	t.transition(r, event)
	t.exec(`UPDATE runs SET failure = $2, ended_at = $3 WHERE id = $1`, r.ID, asJSON{failure}, millis{&t.now})
	t.exec(`DELETE FROM journal WHERE run_id = $1`, r.ID)
	t.exec(`DELETE FROM forecasts WHERE action_id = $1`, r.ActionID)
	t.signal(r.ID)
}

// abandonClaims marks as unknown any row of the run that is being sent. It is called when the run's lease ends.
func (t *tx) abandonClaims(r Run, why string) {
	if r.ActionID == "" {
		return
	}
	var n int
	var tool string
	claimed := map[int]string{}
	t.query(`
		SELECT n, tool
		FROM action_rows
		WHERE action_id = $1 AND status = 'executing'`,
		r.ActionID,
	).each([]any{&n, &tool}, func() { claimed[n] = tool })

	for n, tool := range claimed {
		row := t.row(r.ActionID, n)
		unknown := row
		unknown.Status = actions.Unknown
		unknown.Note = "the call may have been sent, but " + why
		unknown.FinishedAt = t.now
		t.moveRow(r.ActionID, n, row.State, unknown)
		t.auditOutcome(audit.Record{
			Event:    audit.Execution,
			Outcome:  string(actions.Unknown),
			Error:    unknown.Note,
			Actor:    r.Caller.Name,
			Tenant:   r.Caller.Tenant,
			OSUser:   r.OSUser,
			RunID:    r.ID,
			ActionID: r.ActionID,
			Rows:     fmt.Sprint(n),
			Tool:     tool,
			Digest:   row.Digest,
		}, unknown.State)
		t.updateActionStatus(r.ActionID)
	}
}

// Cancel ends a run and its open rows. A row that is being sent still gets its outcome.
func (s *Store) Cancel(ctx context.Context, scope Scope, id string, by audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		t.lock("run", id)
		t.signal(TopicCancel + id)
		r := t.run(scope, id)
		if r.Status == run.Cancelled {
			return
		}
		if !r.Allows(run.Cancel) {
			t.fail(actions.Errorf(actions.ErrConflict, "%s has already %s", id, r.Status))
			return
		}
		t.closeRows(r.ActionID, actions.Cancelled, by.Actor+" cancelled the run")
		t.end(&r, run.Cancel, nil)

		by.Event = audit.Decision
		by.Outcome = string(run.Cancelled)
		by.Tenant = r.Caller.Tenant
		by.RunID = id
		by.ActionID = r.ActionID
		t.audit(by)
	})
}

// isOpenRun is the SQL condition that a run has not ended.
var isOpenRun = func() string {
	var open []string
	for _, status := range run.Statuses() {
		if !status.Ended() {
			open = append(open, "'"+string(status)+"'")
		}
	}
	return "status IN (" + strings.Join(open, ", ") + ")"
}()
