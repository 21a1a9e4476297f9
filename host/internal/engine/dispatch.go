package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/sandbox"
)

// dispatch gives each new call an outcome, or a row of the plan. If any call needs an approval that the plan does not
// hold, it also returns a response for each call, in which all that are gated are held: a batch is reviewed whole.
func (a *attempt) dispatch(
	ctx context.Context, meter *sandbox.Meter, calls []guest.Call,
) (entries []journal.Entry, held []bridge.Response, err error) {
	if err := a.updateRights(nil); err != nil {
		return nil, nil, err
	}
	b := a.newBatch(calls)
	if a.used.calls+len(calls) > a.limits.ToolCalls {
		limit := countLimit("tool_calls", a.limits.ToolCalls, "make fewer calls, or split the work between scripts")
		return nil, nil, a.refuse(ctx, b.requests, limit)
	}

	err = a.passBatch(ctx, meter, b)
	entries = b.finalEntries(a.run.ActionID)
	if err != nil {
		a.used.count(journal.Step{Entries: entries})
		return nil, nil, a.refuseHeld(ctx, b.responses, err)
	}
	if b.anyHeld() {
		return entries, b.responses, nil
	}
	return entries, nil, nil
}

// passBatch passes to the bridge the calls that match no row. If the plan then turns out not to stand, it passes the
// others too, so that they become rows of a new one.
func (a *attempt) passBatch(ctx context.Context, meter *sandbox.Meter, b *batch) error {
	room := a.journalRoom()
	if err := a.passChosen(ctx, meter, b.requests, b.responses, room, b.isUnplanned); err != nil {
		return err
	}
	for i, earlier := range b.earlier {
		wasRead := b.isUnplanned(i) && b.responses[i].Held == nil
		if earlier == nil || !wasRead {
			continue
		}
		if err := a.compare(*earlier, b.responses[i]); err != nil {
			return err
		}
	}

	// A read in the same batch as the plan's first rows may show that a later row has to change.
	if !a.refresh.needsRecheck() && !b.anyHeld() {
		return nil
	}
	for i, row := range b.rows {
		b.requests[i].Repeated = row != 0 && a.refresh.takeCredit()
	}
	return a.passChosen(ctx, meter, b.requests, b.responses, room, b.isPlanned)
}

// A batch has, in each field, an item for each of the calls that a script has made together.
type batch struct {
	calls     []guest.Call
	requests  []bridge.Request
	responses []bridge.Response
	// entries have each call's digest from the start.
	entries []journal.Entry
	// rows are those of the plan that the calls match, or 0.
	rows []int
	// isKnown says that the entry has its outcome with no need for the bridge.
	isKnown []bool
	// earlier is the answer that a read had when the plan was made, or nil.
	earlier []*journal.Entry
}

func (b *batch) isPlanned(i int) bool   { return !b.isKnown[i] && b.rows[i] != 0 }
func (b *batch) isUnplanned(i int) bool { return !b.isKnown[i] && b.rows[i] == 0 }

func (b *batch) anyHeld() bool {
	return slices.ContainsFunc(b.responses, func(r bridge.Response) bool { return r.Held != nil })
}

func (b *batch) setKnown(i int, entry journal.Entry) {
	b.entries[i] = entry
	b.isKnown[i] = true
}

// finalEntries returns the batch as the journal is to have it. actionID is that of the plan.
func (b *batch) finalEntries(actionID string) []journal.Entry {
	planStands := !b.anyHeld()
	for i, call := range b.calls {
		digest := b.entries[i].Digest
		switch {
		case b.rows[i] != 0 && planStands && b.responses[i].Err == nil:
			b.entries[i] = journal.Entry{Tool: call.Tool, ActionID: actionID, Row: b.rows[i]}
		case !b.isKnown[i]:
			b.entries[i] = entryOf(b.responses[i])
		}
		b.entries[i].Digest = digest
	}
	return b.entries
}

// newBatch fills in the calls whose outcomes are known already, and matches the batch to the plan.
func (a *attempt) newBatch(calls []guest.Call) *batch {
	n := len(calls)
	b := &batch{
		calls:     calls,
		requests:  make([]bridge.Request, n),
		responses: make([]bridge.Response, n),
		entries:   make([]journal.Entry, n),
		isKnown:   make([]bool, n),
		earlier:   make([]*journal.Entry, n),
	}
	earlierAnswers := a.earlierAnswers()
	reusesAnswers := a.refresh == nil && a.followsAsShown()
	unsentRows := a.refresh.takeUnsent(calls)

	asked := make([]actions.Call, n)
	for i, call := range calls {
		asked[i] = actions.Call{Tool: call.Tool, Arguments: call.Arguments}
		digest := digestOf(call)
		b.entries[i].Digest = digest
		b.earlier[i] = earlierAnswers.take(digest)

		isReadAgain := a.refresh != nil && b.earlier[i] != nil
		b.requests[i] = a.request(asked[i], call.Reason, call.Line)
		b.requests[i].Full = call.Full
		b.requests[i].Repeated = isReadAgain || a.refresh.takeCredit()

		skipped, isSkipped := a.skips.outcomeOf(call)
		switch {
		case unsentRows != nil && unsentRows[i].Row != 0:
			b.setKnown(i, unsentRows[i])
		case isSkipped:
			skipped.Tool = a.bridge.Redact(call.Tool)
			skipped.Digest = digest
			b.setKnown(i, skipped)
		case reusesAnswers && b.earlier[i] != nil:
			b.setKnown(i, *b.earlier[i])
		}
	}

	if a.plan != nil && unsentRows == nil && !a.refresh.needsRecheck() {
		b.rows = a.plan.Match(asked)
	}
	if b.rows == nil {
		b.rows = make([]int, n)
	}
	return b
}

func (a *attempt) request(call actions.Call, reason string, line int) bridge.Request {
	return bridge.Request{
		Call:      call,
		Caller:    a.rights.Caller,
		RunID:     a.run.ID,
		Reason:    cmp.Or(reason, a.run.Reason),
		Line:      line,
		Timeout:   a.limits.CallTimeout,
		MaxResult: int64(a.limits.Result),

		IsTimeoutFirm: a.limits.CallTimeout < a.rights.Limits.CallTimeout, // the run has asked for less
	}
}

// entryOf leaves the outcome empty for a call that was held, or never made.
func entryOf(r bridge.Response) journal.Entry {
	entry := journal.Entry{Tool: r.Record.Tool}
	switch {
	case r.Err != nil:
		entry.Kind = string(r.Err.Kind)
		entry.Data = []byte(r.Err.Message)
	case r.Value.JSON != nil:
		entry.Kind = guest.Value
		entry.Data = r.Value.JSON
		entry.Binary = r.Value.Binary
		entry.HasMore = r.Value.Envelope.HasMore
	}
	return entry
}
