package store

import (
	"context"
	"fmt"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A Row is a row's state, together with the other parts of the answer that the script gets for its call.
type Row struct {
	actions.State
	// ErrorKind, if set, is the exception that the call raises, with Note as its message.
	ErrorKind tool.Kind
	Binary    []int
	Envelope  tool.Envelope
}

const stateColumnNames = `
	status, note, decided_by, decided_at, digest, keep_going, attempts,
	started_at, finished_at, settled_by, votes, as_shown, turned_away, task`

func stateColumns(s *actions.State) []any {
	return []any{
		&s.Status, &s.Note, &s.DecidedBy, millis{&s.DecidedAt}, &s.Digest, &s.KeepGoing, &s.Attempts,
		millis{&s.StartedAt}, millis{&s.FinishedAt}, &s.SettledBy, asJSON{&s.Votes}, &s.AsShown, &s.TurnedAway,
		&s.Task,
	}
}

// Row returns one row as it is stored, with its result.
func (s *Store) Row(ctx context.Context, actionID string, n int) (r Row, err error) {
	err = s.query(ctx, func(t *tx) { r = t.row(actionID, n) })
	return r, err
}

func (t *tx) row(actionID string, n int) (r Row) {
	into := append(stateColumns(&r.State),
		&r.ErrorKind, asJSON{&r.Binary}, asJSON{&r.Envelope}, (*[]byte)(&r.Result))
	found := t.query(`
		SELECT `+stateColumnNames+`, error_kind, binary_items, envelope, result
		FROM action_rows
		WHERE action_id = $1 AND n = $2`,
		actionID, n,
	).scan(into...)
	if !found {
		t.fail(actions.Errorf(actions.ErrDamaged, "%s has lost its row %d", actionID, n))
	}
	return r
}

// Results returns the results of an action's rows numbered from through to, keyed by row. Each is cut to size bytes.
func (s *Store) Results(ctx context.Context, scope Scope, actionID string, from, to, size int) (map[int][]byte, error) {
	results := map[int][]byte{}
	err := s.read(ctx, func(t *tx) {
		var n int
		var result []byte
		t.query(`
			SELECT n, substr(result, 1, $7)
			FROM action_rows r
			JOIN actions a ON a.id = r.action_id
			JOIN runs ON runs.id = run_id
			WHERE `+inScope+` AND a.id = $4 AND n BETWEEN $5 AND $6 AND result IS NOT NULL`,
			scope.args(actionID, from, to, size)...,
		).each([]any{&n, &result}, func() { results[n] = result })
	})
	return results, err
}

func (t *tx) hasRow(actionID string, status actions.RowStatus) bool {
	return t.exists(`FROM action_rows WHERE action_id = $1 AND status = $2`, actionID, status)
}

// A rowUpdate is the rest of the statement that changes the status of rows. Its arguments are numbered from $4.
type rowUpdate struct {
	// set assigns the other columns. where, which may be empty, starts with AND and narrows the rows.
	set, where string
	args       []any
}

// transitionRows moves an action's rows from one status to another, in one statement, if the rows' state machine
// allows that. Nothing else changes a row's status. The caller holds the run's lock.
func (t *tx) transitionRows(
	actionID string, from, to actions.RowStatus, update rowUpdate,
) (changed int64, allowed bool) {
	isVote := from == actions.Pending && to == actions.Pending // a vote that leaves a quorum unmet
	if !isVote && !from.MayBecome(to) {
		return 0, false
	}
	changed = t.exec(`
		UPDATE action_rows
		SET status = $3, `+update.set+`
		WHERE action_id = $1 AND status = $2 `+update.where,
		append([]any{actionID, from, to}, update.args...)...)
	return changed, true
}

// moveRow replaces the state of one row. It fails with [ErrRowChanged] unless the row still has the status and the
// attempts of from, which is why two claims of one row cannot both succeed.
func (t *tx) moveRow(actionID string, n int, from actions.State, to Row) {
	changed, allowed := t.transitionRows(actionID, from.Status, to.Status, rowUpdate{
		set: `note = $6, decided_by = $7, decided_at = $8, digest = $9, keep_going = $10, attempts = $11,
			started_at = $12, finished_at = $13, settled_by = $14, votes = $15, as_shown = $16, turned_away = $17,
			error_kind = $18, binary_items = $19, envelope = $20, result = $21`,
		where: `AND n = $4 AND attempts = $5`,
		args: []any{
			n, from.Attempts,
			to.Note, to.DecidedBy, millis{&to.DecidedAt}, to.Digest, to.KeepGoing, to.Attempts,
			millis{&to.StartedAt}, millis{&to.FinishedAt}, to.SettledBy, asJSON{to.Votes}, to.AsShown, to.TurnedAway,
			to.ErrorKind, asJSON{to.Binary}, asJSON{to.Envelope}, []byte(to.Result),
		},
	})
	switch {
	case !allowed:
		t.fail(fmt.Errorf("row %d of %s cannot go from %s to %s", n, actionID, from.Status, to.Status))
	case changed == 0:
		t.fail(ErrRowChanged)
	}
}

// closeRows gives a final status to an action's pending and approved rows, as far as the state machine allows. It
// does not read the Arrow file, so it works on a damaged action too. actionID may be empty.
func (t *tx) closeRows(actionID string, status actions.RowStatus, note string) {
	if actionID == "" {
		return
	}
	for _, open := range []actions.RowStatus{actions.Pending, actions.Approved} {
		t.transitionRows(actionID, open, status, rowUpdate{set: `note = $4`, args: []any{note}})
	}
	t.updateActionStatus(actionID)
}

// updateActionStatus sets an action's status from those of its rows, and counts a change to the action.
func (t *tx) updateActionStatus(actionID string) {
	counts := map[actions.RowStatus]int{}
	var status actions.RowStatus
	var count int
	t.query(`
		SELECT status, count(*)
		FROM action_rows
		WHERE action_id = $1
		GROUP BY status`,
		actionID,
	).each([]any{&status, &count}, func() { counts[status] = count })

	t.exec(`
		UPDATE actions
		SET status = $2, changes = changes + 1
		WHERE id = $1`,
		actionID, actions.StatusOf(counts))
	t.signal(TopicInbox)
}
