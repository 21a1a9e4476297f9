package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
)

// effectFormat is that of both columns of action_effects. An effect of another format is not shown.
const effectFormat = 1

// An Effect is that of one row. Effects are kept apart from the Arrow file, since not all who may see an action may see
// the old values in them.
type Effect struct {
	Shown *actions.Effect
	// Basis is what the effect was worked out from, which the store does not look into.
	Basis []byte
}

// insertEffects stores those that are not empty. The index of each is that of its row.
func (t *tx) insertEffects(actionID string, effects []Effect) {
	var rows []int
	for i, effect := range effects {
		if effect.Shown != nil || effect.Basis != nil {
			rows = append(rows, i)
		}
	}
	t.insert("action_effects (action_id, n, format, shown, basis)", len(rows), func(i int) []any {
		effect := effects[rows[i]]
		shown, err := json.Marshal(effect.Shown)
		t.fail(err)
		return []any{actionID, rows[i] + 1, effectFormat, shown, effect.Basis}
	})
}

// Effects returns those of an action's rows from first to last, by row. It checks nobody's right to see them.
func (s *Store) Effects(ctx context.Context, actionID string, first, last int) (map[int]*actions.Effect, error) {
	effects := map[int]*actions.Effect{}
	err := s.query(ctx, func(t *tx) {
		var n int
		var shown []byte
		t.query(`
			SELECT n, shown
			FROM action_effects
			WHERE action_id = $1 AND format = $2 AND n BETWEEN $3 AND $4`,
			actionID, effectFormat, first, last,
		).each([]any{&n, &shown}, func() {
			var effect *actions.Effect
			if json.Unmarshal(shown, &effect) == nil && effect != nil {
				effects[n] = effect
			}
		})
	})
	return effects, err
}

// Bases returns what the effects of an action's rows were worked out from, by row.
func (s *Store) Bases(ctx context.Context, actionID string) (map[int][]byte, error) {
	bases := map[int][]byte{}
	err := s.query(ctx, func(t *tx) {
		var n int
		var basis []byte
		t.query(`
			SELECT n, basis
			FROM action_effects
			WHERE action_id = $1 AND format = $2`,
			actionID, effectFormat,
		).each([]any{&n, &basis}, func() { bases[n] = basis })
	})
	return bases, err
}

// replaceEffects stores new effects for some rows.
func (t *tx) replaceEffects(actionID string, effects map[int]Effect) {
	var byIndex []Effect
	for _, n := range slices.Sorted(maps.Keys(effects)) {
		t.exec(`DELETE FROM action_effects WHERE action_id = $1 AND n = $2`, actionID, n)
		byIndex = append(byIndex, make([]Effect, n-len(byIndex))...)
		byIndex[n-1] = effects[n]
	}
	t.insertEffects(actionID, byIndex)
}

// Renew gives approved rows new effects, and makes them pending again. The action gets a new revision, so that
// nobody can approve it again by a digest from before.
func (l *Lease) Renew(ctx context.Context, actionID string, effects map[int]Effect, why string) error {
	return l.store.write(ctx, durable, func(t *tx) {
		t.lock("run", l.RunID)
		l.renew(t)
		a := t.action(Scope{}, actionID, Whole, withoutResults)
		if t.failed() {
			return
		}

		var rows actions.RowSet
		for _, n := range slices.Sorted(maps.Keys(effects)) {
			pending := Row{State: actions.State{Status: actions.Pending, Note: why}}
			if state := a.States[n-1]; state.Status == actions.Approved {
				t.moveRow(a.ID, n, state, pending)
				rows = append(rows, n)
			}
		}
		t.replaceEffects(a.ID, effects)
		a.Revision++
		a.Digest = t.insertFile(&a.File, a.Write)
		t.exec(`UPDATE actions SET revision = $2, digest = $3 WHERE id = $1`, a.ID, a.Revision, a.Digest)
		t.noteReopened(a, rows, why)
	})
}
