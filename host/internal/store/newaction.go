package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/sandbox"
)

const (
	// byRule starts the decider of a row that the policy allows, and allowedOutcome is the outcome of its record.
	byRule         = "the rule "
	allowedOutcome = "allowed"
	// These are the outcomes of the other decisions that are no row's status.
	editedOutcome   = "edited"
	reopenedOutcome = "reopened"
	// hostActor is the actor of a decision that the host makes by itself.
	hostActor = "drawbridge"
)

// A NewAction is an action that is ready to store.
type NewAction struct {
	File actions.File
	// Records has the audit record of the call behind each row.
	Records  []audit.Record
	Forecast []byte
	// Effects is nil, or has one for each row.
	Effects []Effect
	// MaxPending is how many actions the caller may have waiting.
	MaxPending int
}

// Submit stores rows that have no script, as a run that waits for their approval.
// It returns the action's id, which is the original's if the idempotency key is taken.
func (s *Store) Submit(ctx context.Context, r Run, a *NewAction) (actionID string, err error) {
	err = s.write(ctx, durable, func(t *tx) {
		t.lock("caller", r.Caller.Name)
		if originalID := t.original(r); originalID != "" {
			actionID = t.run(Scope{}, originalID).ActionID
			return
		}
		t.insertRun(&r)
		t.insertAction(&r, a)
		actionID = r.ActionID
		if t.hasRow(actionID, actions.Pending) {
			t.transition(&r, run.RequireApproval)
		}
	})
	return actionID, err
}

// Extend stores an action whose rows are all allowed, with the journal that leads to it, and keeps the lease.
func (l *Lease) Extend(ctx context.Context, a *NewAction, journal Chunk) (action *actions.Action, err error) {
	err = l.store.write(ctx, relaxed, func(t *tx) {
		t.lock("run", l.RunID)
		l.checkpoint(t, journal)
		r := t.run(Scope{}, l.RunID)
		t.insertAction(&r, a)
		action = t.action(Scope{}, a.File.ID, Whole, withoutResults)
	})
	return action, err
}

// insertAction stores an action as its run's latest, in the database and in r. It leaves the run's state as it is.
func (t *tx) insertAction(r *Run, a *NewAction) {
	id := a.File.ID
	t.exec(`
		INSERT INTO actions (id, run_id, revision, digest, status, created_at, expires_at, ruled)
		VALUES ($1, $2, $3, '', 'pending', $4, $5, $6)`,
		id, r.ID, a.File.Revision, millis{&t.now}, t.now.Add(r.Limits.ApprovalTTL).UnixMilli(), hasNeeds(a.File))
	// The digest is known only once the file has been written, and the file's chunks refer to the action.
	digest := t.insertFile(&a.File, a.File.Write)
	t.exec(`UPDATE actions SET digest = $2 WHERE id = $1`, id, digest)

	states := initialStates(a.File, digest, t.now)
	needsReview := slices.ContainsFunc(states, func(s actions.State) bool { return s.Status == actions.Pending })
	if needsReview {
		t.checkPendingActions(r.Caller, a.MaxPending)
		t.signal(TopicInbox)
	}

	t.exec(`DELETE FROM forecasts WHERE action_id = $1`, r.ActionID)
	t.exec(`INSERT INTO forecasts (action_id, data) VALUES ($1, $2)`, id, a.Forecast)

	t.insertEffects(id, a.Effects)
	decided := t.insertRows(r.Caller.Tenant, &a.File, states)
	t.audit(recordsOfNewAction(r, a, digest, decided)...)
	if len(decided) > 0 {
		t.updateActionStatus(id)
	}

	t.exec(`UPDATE runs SET action_id = $2 WHERE id = $1`, r.ID, id)
	r.ActionID = id
}

// hasNeeds reports whether a rule names who must approve any of a file's rows. It is stored in the column ruled.
func hasNeeds(file actions.File) bool {
	return slices.ContainsFunc(file.Rows, func(row actions.Row) bool { return row.Needs != nil })
}

// initialStates has each row pending, unless a rule allows it or a reviewer has already skipped it.
func initialStates(file actions.File, digest string, now time.Time) []actions.State {
	action := actions.Action{File: file, Digest: digest, CreatedAt: now}
	for _, row := range file.Rows {
		state := actions.State{Status: actions.Pending}
		if row.AllowedBy != "" {
			rule := byRule + strconv.Quote(row.AllowedBy)
			state = actions.State{Status: actions.Approved, DecidedBy: rule, DecidedAt: now, Digest: digest}
		}
		action.States = append(action.States, state)
	}
	action.CarrySkips()
	return action.States
}

// checkPendingActions fails if a caller may not have another action waiting for approval.
func (t *tx) checkPendingActions(caller actions.Caller, limit int) {
	t.lock("caller", caller.Name)
	var pending int
	t.query(`
		SELECT count(*)
		FROM runs
		WHERE status = 'awaiting_approval' AND caller = $1`,
		caller.Name,
	).scan(&pending)
	if pending >= limit {
		t.fail(&sandbox.LimitError{
			Limit:  "pending_actions",
			Value:  strconv.Itoa(limit),
			Advice: "nothing was put up for review; wait until earlier actions are decided",
		})
	}
}

// rowsByStatus holds the numbers of some of an action's rows.
type rowsByStatus map[actions.RowStatus]actions.RowSet

// insertRows stores a file's rows as pending, and then moves those that are decided from the start, so that they too
// pass the state machine. It returns the decided rows.
func (t *tx) insertRows(tenant string, file *actions.File, states []actions.State) (decided rowsByStatus) {
	t.insert("action_rows (action_id, n, tool, fingerprint, status)", len(file.Rows), func(i int) []any {
		call := file.Rows[i].Call
		return []any{file.ID, i + 1, call.Tool, fingerprint(tenant, call), string(actions.Pending)}
	})

	decided = rowsByStatus{}
	for i, state := range states {
		if state.Status != actions.Pending {
			t.moveRow(file.ID, i+1, actions.State{Status: actions.Pending}, Row{State: state})
			decided[state.Status] = append(decided[state.Status], i+1)
		}
	}
	return decided
}

// recordsOfNewAction returns the audit record of each row's call, and then those of the decisions that an action
// starts with. r still has the action before this one as its latest.
func recordsOfNewAction(r *Run, a *NewAction, digest string, decided rowsByStatus) []audit.Record {
	records := slices.Clone(a.Records)
	for i := range a.File.Rows {
		records[i].RunID = r.ID
		records[i].ActionID = a.File.ID
		records[i].Rows = strconv.Itoa(i + 1)
		records[i].Digest = digest
	}

	addDecision := func(rows actions.RowSet, outcome, actor, reason string) {
		records = append(records, audit.Record{
			Event:    audit.Decision,
			Outcome:  outcome,
			Actor:    actor,
			Reason:   reason,
			Tenant:   r.Caller.Tenant,
			RunID:    r.ID,
			ActionID: a.File.ID,
			Rows:     rows.String(),
			Digest:   digest,
		})
	}
	if rows := decided[actions.Approved]; rows != nil {
		addDecision(rows, allowedOutcome, "policy", "")
	}
	if rows := decided[actions.Skipped]; rows != nil {
		addDecision(rows, string(actions.Skipped), hostActor, "a reviewer had skipped the same rows of "+r.ActionID)
	}
	return records
}
