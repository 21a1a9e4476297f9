package store

import (
	"context"
	"fmt"

	"github.com/drawbridge/drawbridge/actions"
)

// withoutResults is the argument that loads an action without its rows' results, which may be large.
const withoutResults = false

// Action returns an action, checked against its digest, with or without its rows' results.
func (s *Store) Action(ctx context.Context, scope Scope, id string, results bool) (a *actions.Action, err error) {
	if err := s.sweep(ctx); err != nil {
		return nil, err
	}
	err = s.read(ctx, func(t *tx) { a = t.action(scope, id, Whole, results) })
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

func (s *Store) storedAction(ctx context.Context, scope Scope, id string, detail Detail) (*actions.Action, error) {
	var a *actions.Action
	err := s.read(ctx, func(t *tx) { a = t.action(scope, id, detail, withoutResults) })
	return a, err
}

// action returns an action, or nil if the transaction fails. A damaged action fails it.
func (t *tx) action(scope Scope, id string, detail Detail, results bool) *actions.Action {
	a, damage := t.tryAction(scope, id, detail, results)
	t.fail(damage)
	return a
}

// tryAction is [tx.action], except that it returns why an action is damaged and leaves the transaction usable.
func (t *tx) tryAction(scope Scope, id string, detail Detail, results bool) (a *actions.Action, damage error) {
	a = t.actionHeader(scope, id)
	file, damage := t.fileOf(a, id, detail)
	if t.failed() {
		return nil, nil
	}
	if damage != nil {
		return nil, fmt.Errorf("%s: %w", id, damage)
	}

	a.States = t.rowStates(id, len(file.Rows), results)
	if t.failed() {
		return nil, nil
	}
	isOwnFile := file.ID == id && file.RunID == a.RunID && len(file.Rows) == len(a.States)
	if !isOwnFile {
		return nil, actions.Errorf(actions.ErrDamaged,
			"%s: the stored Arrow file is another action's, so nothing in it will run", id)
	}
	a.File = *file
	t.markRepeats(a)
	return a, nil
}

// actionHeader returns an action without its file or its rows' states.
func (t *tx) actionHeader(scope Scope, id string) *actions.Action {
	a := &actions.Action{}
	found := t.query(`
		SELECT run_id, revision, a.digest, a.created_at, expires_at
		FROM actions a JOIN runs ON runs.id = run_id
		WHERE a.id = $4 AND `+inScope,
		scope.args(id)...,
	).scan(&a.RunID, &a.Revision, &a.Digest, millis{&a.CreatedAt}, millis{&a.ExpiresAt})
	if !found {
		t.fail(actions.Errorf(ErrNotFound, "there is no action %.100q", id))
	}
	return a
}

func (t *tx) rowStates(actionID string, expectedCount int, results bool) []actions.State {
	states := make([]actions.State, 0, expectedCount)
	var state actions.State
	t.query(`
		SELECT `+stateColumnNames+`, CASE WHEN $2 THEN result END
		FROM action_rows
		WHERE action_id = $1
		ORDER BY n`,
		actionID, results,
	).each(append(stateColumns(&state), (*[]byte)(&state.Result)), func() {
		states = append(states, state)
		state = actions.State{} // or the next row's votes would be read into this one's
	})
	return states
}

// RunOf returns the id of an action's run, as a topic to wait for. It returns "" if there is no such action, or if
// the database fails.
func (s *Store) RunOf(ctx context.Context, actionID string) (runID string) {
	_ = s.query(ctx, func(t *tx) { runID = t.runOf(actionID) }) // a waiter without a topic still polls
	return runID
}

func (t *tx) runOf(actionID string) (runID string) {
	t.query(`SELECT run_id FROM actions WHERE id = $1`, actionID).scan(&runID)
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
