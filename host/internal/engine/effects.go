package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/effect"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// maxReadArguments bounds the arguments of a read that old values can come from.
const maxReadArguments = 4 << 10

const renewedNote = "what it would change is no longer what was shown"

// appendRead adds a call to the reads that old values can come from, if it is one. Its result is the journal's, so
// this takes no memory beyond the arguments.
func appendRead(reads []effect.Read, call guest.Call, answer guest.Answer) []effect.Read {
	isRead := answer.Kind == guest.Value && answer.Row == 0 && call.Tool != guest.SearchTool
	if !isRead || call.Full || call.Line == 0 || len(call.Arguments) > maxReadArguments {
		return reads
	}
	return append(reads, effect.Read{Tool: call.Tool, Arguments: call.Arguments, Result: answer.Data, Line: call.Line})
}

// noteSent takes a write that has been sent, which may have changed what the reads so far gave.
func (a *attempt) noteSent(write guest.Call) {
	source, _ := effect.SplitName(write.Tool)
	if a.readsBeforeWrite == nil {
		a.readsBeforeWrite = map[string]int{}
	}
	a.readsBeforeWrite[source] = len(a.reads)
}

func (a *attempt) reader() effect.Reader {
	return effect.Reader{
		Bridge:   a.bridge,
		Request:  a.request(actions.Call{}, "", 0),
		Parallel: a.limits.ParallelCalls,
		Room:     2 * int64(a.limits.Journal),
	}
}

// effectsOf works out what a new plan's rows will change, from the run's reads and those of the plan's trial.
func (a *attempt) effectsOf(ctx context.Context, t *trial) ([]store.Effect, error) {
	reads := slices.Concat(a.reads, t.reads)
	for i := range a.reads {
		source, _ := effect.SplitName(reads[i].Tool)
		reads[i].IsStale = i < a.readsBeforeWrite[source]
	}
	reader := a.reader()
	reader.Time = t.pause.limits.Time
	return reader.Work(ctx, t.draft.rows, reads)
}

// checkEffect makes the declared read of the plan's row n again. If what it gives is no longer what the reviewer was
// shown, it has that row reviewed again, with every later row of which the same is true, and returns errReopened.
func (a *attempt) checkEffect(ctx context.Context, n int) error {
	changed, err := a.changedEffects(ctx, n, n)
	if err != nil || len(changed) == 0 {
		return err
	}
	later, err := a.changedEffects(ctx, n+1, len(a.plan.Action.Rows))
	if err != nil {
		return err
	}
	maps.Copy(changed, later)
	if err := a.lease.Renew(ctx, a.run.ActionID, changed, renewedNote); err != nil {
		return err
	}
	return errReopened
}

// changedEffects returns the new effects of those approved rows from first to last whose declared reads have changed.
func (a *attempt) changedEffects(ctx context.Context, first, last int) (map[int]store.Effect, error) {
	action := a.plan.Action
	var numbers []int
	for n := first; n <= last; n++ {
		row, state := &action.Rows[n-1], action.States[n-1]
		wasReviewed := state.Status == actions.Approved && !state.AsShown && row.AllowedBy == ""
		if wasReviewed && a.bridge.Rule(row.Tool).Before != nil {
			numbers = append(numbers, n)
		}
	}
	if numbers == nil {
		return nil, nil
	}
	shown, err := a.store.Effects(ctx, action.ID, first, last)
	if err != nil {
		return nil, err
	}
	numbers = slices.DeleteFunc(numbers, func(n int) bool { return !effect.IsCheckedAtClaim(shown[n]) })
	rows := make([]actions.Row, len(numbers))
	for i, n := range numbers {
		rows[i] = action.Rows[n-1]
	}
	readings, err := a.reader().Read(ctx, rows)
	if err != nil {
		return nil, err
	}

	changed := map[int]store.Effect{}
	for i, reading := range readings {
		if isPassing(reading.Err) {
			return nil, fmt.Errorf("what row %d would change could not be read again: %w. The approval stands until it expires",
				numbers[i], reading.Err)
		}
		now := effect.Describe(ctx, rows[i:i+1], []effect.Basis{reading.Basis})[0]
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if reading.Basis != nil && !effect.Same(*now, *shown[numbers[i]]) {
			now.Renewed = true
			changed[numbers[i]] = effect.Stored(now, reading.Basis)
		}
	}
	return changed, nil
}
