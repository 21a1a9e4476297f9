package review

import (
	"context"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/effect"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// effectsAfterEdit works out every row's effect again, as if edited were row n. An edit may move a row to another
// record, which changes what can be said of the other rows that touch either.
func (s *Service) effectsAfterEdit(
	ctx context.Context, action *actions.Action, n int, edited actions.Row,
) (map[int]store.Effect, error) {
	stored, err := s.Store.Bases(ctx, action.ID)
	if err != nil {
		return nil, err
	}
	rows := slices.Clone(action.Rows)
	rows[n-1] = edited
	bases := make([]effect.Basis, len(rows))
	for row, data := range stored {
		bases[row-1] = effect.DecodeBasis(data)
	}

	current := s.Settings.Current()
	readings, err := s.Settings.Reader(current.People.Asker(action), action.RunID).Read(ctx, rows[n-1:n])
	if err != nil {
		return nil, err
	}
	if wasDeclared := len(bases[n-1]) > 0 && bases[n-1][0].IsDeclared; wasDeclared || readings[0].Basis != nil {
		bases[n-1] = readings[0].Basis
	}

	effects := map[int]store.Effect{}
	for i, shown := range effect.Describe(ctx, rows, bases) {
		_, hadEffect := stored[i+1]
		if isOpen := action.States[i].Status == actions.Pending; isOpen && (hadEffect || shown != nil) {
			effects[i+1] = effect.Stored(shown, bases[i])
		}
	}
	return effects, context.Cause(ctx)
}
