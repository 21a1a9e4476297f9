package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/sandbox"
)

// repeatWindow is how long a decided row makes an equal one look like a repeat.
const repeatWindow = 7 * 24 * time.Hour

// A NewAction is an action that is ready to store.
type NewAction struct {
	File actions.File
	// Records has the audit record of the call behind each row.
	Records  []audit.Record
	Forecast []byte
	// MaxPending is how many actions the caller may have waiting.
	MaxPending int
}

func fingerprint(tenant string, call actions.Call) string {
	return actions.Digest([]byte(call.Fingerprint() + tenant))[:32]
}

func isRuled(f actions.File) bool {
	return slices.ContainsFunc(f.Rows, func(row actions.Row) bool { return row.Needs != nil })
}

// initialStates has each row pending, unless a rule allows it or a reviewer has already skipped it.
func initialStates(file actions.File, digest string, now time.Time) []actions.State {
	action := actions.Action{File: file, Digest: digest, CreatedAt: now}
	for _, row := range file.Rows {
		state := actions.State{Status: actions.Pending}
		if row.AllowedBy != "" {
			rule := "the rule " + strconv.Quote(row.AllowedBy)
			state = actions.State{Status: actions.Approved, DecidedBy: rule, DecidedAt: now, Digest: digest}
		}
		action.States = append(action.States, state)
	}
	action.CarrySkips()
	return action.States
}

// insertAction stores an action as its run's latest, in the database and in r. It leaves the run's state as it is.
func (t *tx) insertAction(r *Run, a *NewAction) {
	id := a.File.ID
	t.exec(`INSERT INTO actions (id, run_id, revision, digest, status, created_at, expires_at, ruled)
		VALUES ($1, $2, $3, '', 'pending', $4, $5, $6)`,
		id, r.ID, a.File.Revision, millis{&t.now}, t.now.Add(r.Limits.ApprovalTTL).UnixMilli(), isRuled(a.File))
	digest := t.insertFile(&a.File, a.File.Write)
	t.exec(`UPDATE actions SET digest = $2 WHERE id = $1`, id, digest)
	states := initialStates(a.File, digest, t.now)
	waits := slices.ContainsFunc(states, func(s actions.State) bool { return s.Status == actions.Pending })
	var pending int
	if waits {
		t.lock("caller", r.Caller.Name)
		t.get([]any{&pending}, `SELECT count(*) FROM runs WHERE status = 'awaiting_approval' AND caller = $1`, r.Caller.Name)
		t.signal(TopicInbox)
	}
	if waits && pending >= a.MaxPending {
		t.fail(&sandbox.LimitError{Limit: "pending_actions", Value: strconv.Itoa(a.MaxPending),
			Advice: "nothing was put up for review; wait until earlier actions are decided"})
	}
	t.exec(`DELETE FROM forecasts WHERE action_id = $1`, r.ActionID)
	t.exec(`INSERT INTO forecasts (action_id, data) VALUES ($1, $2)`, id, a.Forecast)
	t.insert("action_rows (action_id, n, tool, fingerprint, status)", len(a.File.Rows), func(i int) []any {
		return []any{id, i + 1, a.File.Rows[i].Tool, fingerprint(r.Caller.Tenant, a.File.Rows[i].Call), string(actions.Pending)}
	})
	records := slices.Clone(a.Records)
	decided := map[actions.RowStatus]actions.RowSet{}
	for i, state := range states {
		if state.Status != actions.Pending {
			decided[state.Status] = append(decided[state.Status], i+1)
			t.moveRow(id, i+1, actions.State{Status: actions.Pending}, Row{State: state})
		}
		records[i].RunID, records[i].ActionID, records[i].Rows = r.ID, id, strconv.Itoa(i+1)
	}
	decision := audit.Record{Event: audit.Decision, Tenant: r.Caller.Tenant, RunID: r.ID, ActionID: id, Digest: digest}
	if rows := decided[actions.Approved]; rows != nil {
		decision.Outcome, decision.Actor, decision.Rows = "allowed", "policy", rows.String()
		records = append(records, decision)
	}
	if rows := decided[actions.Skipped]; rows != nil {
		decision.Outcome, decision.Actor, decision.Rows = string(actions.Skipped), "drawbridge", rows.String()
		decision.Reason = "a reviewer had skipped the same rows of " + r.ActionID
		records = append(records, decision)
	}
	t.audit(records...)
	if len(decided) > 0 {
		t.refresh(id)
	}
	t.exec(`UPDATE runs SET action_id = $2 WHERE id = $1`, r.ID, id)
	r.ActionID = id
}

// Extend stores an action whose rows are all allowed, with the journal that leads to it, and keeps the lease.
func (l *Lease) Extend(ctx context.Context, a *NewAction, journal Chunk) (action *actions.Action, err error) {
	err = l.store.write(ctx, false, func(t *tx) {
		t.lock("run", l.RunID)
		l.append(t, journal)
		r := t.run(Scope{}, l.RunID)
		t.insertAction(&r, a)
		action = t.action(Scope{}, a.File.ID, false)
	})
	return action, err
}

// Submit stores rows that have no script, as a run that waits for their approval.
// It returns the action's id, which is the original's if the idempotency key is taken.
func (s *Store) Submit(ctx context.Context, r Run, a *NewAction) (actionID string, err error) {
	err = s.write(ctx, true, func(t *tx) {
		t.lock("caller", r.Caller.Name)
		if id := t.original(r); id != "" {
			actionID = t.run(Scope{}, id).ActionID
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

// tryAction returns the error of a damaged file, and leaves the transaction usable.
func (t *tx) tryAction(scope Scope, id string, detail Detail, results bool) (*actions.Action, error) {
	a := t.header(scope, id)
	file, err := t.fileOf(a, id, detail)
	if t.err != nil {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	a.States = make([]actions.State, 0, len(file.Rows))
	var s actions.State
	t.each(append(stateColumns(&s), (*[]byte)(&s.Result)), func() { a.States, s = append(a.States, s), actions.State{} },
		`SELECT `+stateNames+`, CASE WHEN $2 THEN result END FROM action_rows WHERE action_id = $1 ORDER BY n`, id, results)
	if t.err == nil && (file.ID != id || file.RunID != a.RunID || len(file.Rows) != len(a.States)) {
		return nil, actions.Errorf(actions.ErrDamaged, "%s: the stored Arrow file is another action's, so nothing in it will run", id)
	}
	a.File = *file
	t.flagRepeats(a)
	return a, nil
}

func (t *tx) action(scope Scope, id string, results bool) *actions.Action {
	a, err := t.tryAction(scope, id, Whole, results)
	t.fail(err)
	return a
}

// flagRepeats marks each pending row with an equal one of another action: the one that matters most, and of those the latest.
func (t *tx) flagRepeats(a *actions.Action) {
	weight := map[actions.RowStatus]int{actions.Pending: 1, actions.Failed: 2, actions.Skipped: 3, actions.Rejected: 3, actions.Approved: 4,
		actions.Executing: 5, actions.Succeeded: 6, actions.Unknown: 7}
	var key string
	var n int
	var repeat actions.Repeat
	found := map[string]actions.Repeat{}
	t.each([]any{&key, &repeat.ActionID, &repeat.Row, &repeat.Status}, func() {
		if w := weight[repeat.Status]; w > 0 && w >= weight[found[key].Status] {
			found[key] = repeat
		}
	}, `SELECT fingerprint, action_id, n, CASE WHEN note = $3 THEN 'unknown' ELSE status END FROM action_rows
		WHERE fingerprint IN (SELECT fingerprint FROM action_rows WHERE action_id = $1 AND status = 'pending')
		AND action_id <> $1 AND (decided_at > $2 OR status = 'pending' OR note = $3) ORDER BY decided_at`, a.ID, t.now.Add(-repeatWindow).UnixMilli(), restoredNote)
	if len(found) == 0 {
		return
	}
	t.each([]any{&n, &key}, func() {
		if repeat, ok := found[key]; ok {
			a.States[n-1].Repeats = &repeat
		}
	}, `SELECT n, fingerprint FROM action_rows WHERE action_id = $1 AND status = 'pending'`, a.ID)
}

// Action returns an action, checked against its digest, with or without its rows' results.
func (s *Store) Action(ctx context.Context, scope Scope, id string, results bool) (a *actions.Action, err error) {
	if err := s.sweep(ctx); err != nil {
		return nil, err
	}
	err = s.read(ctx, func(t *tx) { a = t.action(scope, id, results) })
	return a, err
}

// Outline returns an action for display, without its rows' results. See [Store.Expand].
func (s *Store) Outline(ctx context.Context, scope Scope, id string, detail Detail) (*actions.Action, error) {
	if err := s.sweep(ctx); err != nil {
		return nil, err
	}
	return s.storedAction(ctx, scope, id, detail)
}

// Action returns an action of the leased run as it is stored, without its rows' results. It does not sweep, since
// each claim checks the action's expiry by itself.
func (l *Lease) Action(ctx context.Context, id string, detail Detail) (*actions.Action, error) {
	return l.store.storedAction(ctx, Scope{}, id, detail)
}

func (s *Store) storedAction(ctx context.Context, scope Scope, id string, detail Detail) (a *actions.Action, err error) {
	err = s.read(ctx, func(t *tx) {
		var damage error
		a, damage = t.tryAction(scope, id, detail, false)
		t.fail(damage)
	})
	return a, err
}

// RunOf returns the id of an action's run, or "" if that cannot be had.
func (s *Store) RunOf(ctx context.Context, actionID string) (runID string) {
	_ = s.query(ctx, func(t *tx) { runID = t.runOf(actionID) }) // it is wanted only as a topic
	return runID
}

func (t *tx) runOf(actionID string) (runID string) {
	t.get([]any{&runID}, `SELECT run_id FROM actions WHERE id = $1`, actionID)
	return runID
}

// Pending reports whether an action has a row that waits for a decision.
func (s *Store) Pending(ctx context.Context, id string) (pending bool, err error) {
	if err := s.sweep(ctx); err != nil {
		return false, err
	}
	err = s.query(ctx, func(t *tx) { pending = t.hasRow(id, actions.Pending) })
	return pending, err
}

// A Change is what a person has done to an action.
type Change struct {
	// Rows are those whose state has changed.
	Rows actions.RowSet
	// File is the next revision, in which Rows are edited; or nil.
	File   []byte
	Record audit.Record
}

// Change lets apply change an action, and stores the change with its audit
// record. The run becomes ready to go on if it now waits for nobody.
func (s *Store) Change(ctx context.Context, scope Scope, id string, apply func(a *actions.Action, now time.Time) (Change, error)) (a *actions.Action, err error) {
	if err := s.sweep(ctx); err != nil {
		return nil, err
	}
	err = s.write(ctx, true, func(t *tx) {
		runID := t.runOf(id)
		t.lock("run", runID)
		t.signal(runID, TopicReady)
		if a = t.action(scope, id, false); t.err != nil {
			return
		}
		before := append([]actions.State(nil), a.States...)
		change, err := apply(a, t.now.UTC().Truncate(time.Millisecond))
		if t.fail(err) {
			return
		}
		for _, n := range change.Rows {
			if row := a.Rows[n-1]; change.File != nil {
				t.exec(`UPDATE action_rows SET edited_by = $3, fingerprint = $4 WHERE action_id = $1 AND n = $2`, id, n, row.Edit.By, fingerprint(a.Caller.Tenant, row.Call))
			} else {
				t.moveRow(id, n, before[n-1], Row{State: a.States[n-1]})
			}
		}
		if change.File != nil {
			t.insertFile(&a.File, func(w io.Writer) error {
				_, err := w.Write(change.File)
				return err
			})
			t.exec(`UPDATE action_rows SET votes = 'null', keep_going = FALSE, as_shown = FALSE
				WHERE action_id = $1 AND status = 'pending'`, id)
			t.exec(`UPDATE actions SET revision = $2, digest = $3, ruled = $4 WHERE id = $1`, id, a.Revision, a.Digest, isRuled(a.File))
		}
		record := change.Record
		record.Tenant, record.RunID, record.ActionID, record.Rows, record.Digest = a.Caller.Tenant, a.RunID, id, change.Rows.String(), a.Digest
		t.audit(record)
		t.refresh(id)
		needsPerson := t.hasRow(id, actions.Pending) || t.hasRow(id, actions.Unknown)
		if r := t.run(Scope{}, runID); !needsPerson && r.ActionID == id && r.Allows(run.Decide) {
			t.transition(&r, run.Decide)
		}
	})
	if errors.Is(err, ErrRowChanged) {
		err = actions.Errorf(actions.ErrConflict, "%s changed meanwhile; look at it again", id)
	}
	return a, err
}
