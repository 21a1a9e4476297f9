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

// dispatch gives each new call an outcome or a row of the plan. If any call needs an approval that the plan does not
// hold, it also returns a response for each call, in which all that are gated are held: a batch is reviewed whole.
func (s *attempt) dispatch(
	ctx context.Context, meter *sandbox.Meter, calls []guest.Call,
) (_ []journal.Entry, _ []bridge.Response, err error) {
	if s.rights, err = s.Rights(s.run, nil); err != nil {
		return nil, nil, err
	}
	b := s.newBatch(calls)
	if s.used.calls+len(calls) > s.limits.ToolCalls {
		limit := countLimit("tool_calls", s.limits.ToolCalls, "make fewer calls, or split the work between scripts")
		return nil, nil, s.refuse(ctx, b.requests, limit)
	}
	room := int64(s.limits.Journal) - s.used.journal
	err = s.pass(ctx, meter, b.requests, b.responses, room, func(i int) bool { return !b.settled[i] && b.rows[i] == 0 })
	for i, earlier := range b.earlier {
		wasRead := !b.settled[i] && b.rows[i] == 0 && b.responses[i].Held == nil
		if earlier != nil && wasRead && err == nil {
			err = s.compare(*earlier, b.responses[i])
		}
	}
	isHeld := func(r bridge.Response) bool { return r.Held != nil }
	// A read in the same batch as the plan's first rows may show that a later row has to change.
	if err == nil && (s.refresh.needsRecheck() || slices.ContainsFunc(b.responses, isHeld)) {
		for i, row := range b.rows {
			b.requests[i].Repeated = row != 0 && s.refresh.excuses()
		}
		err = s.pass(ctx, meter, b.requests, b.responses, room, func(i int) bool { return !b.settled[i] && b.rows[i] != 0 })
	}
	pausing := slices.ContainsFunc(b.responses, isHeld)
	for i, call := range calls {
		digest := b.entries[i].Digest
		switch {
		case b.rows[i] != 0 && !pausing && b.responses[i].Err == nil:
			b.entries[i] = journal.Entry{Tool: call.Tool, ActionID: s.run.ActionID, Row: b.rows[i]}
		case !b.settled[i]:
			b.entries[i] = entryOf(b.responses[i])
		}
		b.entries[i].Digest = digest
	}
	switch {
	case err != nil:
		s.used.count(journal.Step{Entries: b.entries})
		return nil, nil, s.refuseHeld(ctx, b.responses, err)
	case pausing:
		return b.entries, b.responses, nil
	}
	return b.entries, nil, nil
}

// A batch has, in each field, an item for each of the calls that a script has made together.
type batch struct {
	requests  []bridge.Request
	responses []bridge.Response
	entries   []journal.Entry
	// rows are those of the plan that the calls match, or 0.
	rows []int
	// settled says that the entry has its outcome with no need for the bridge.
	settled []bool
	// earlier is the answer that a read had when the plan was made, or nil.
	earlier []*journal.Entry
}

func (s *attempt) newBatch(calls []guest.Call) batch {
	n := len(calls)
	b := batch{
		requests: make([]bridge.Request, n), responses: make([]bridge.Response, n), entries: make([]journal.Entry, n),
		settled: make([]bool, n), earlier: make([]*journal.Entry, n),
	}
	earlier, asShown := s.plannedReads(), s.followsAsShown()
	if s.refresh != nil {
		earlier, asShown = s.refresh.answers, false
	}
	asked, settled := make([]actions.Call, n), s.refresh.takeSettled(calls)
	for i, call := range calls {
		digest := journal.Digest(call.Tool, call.Arguments, call.Full)
		asked[i] = actions.Call{Tool: call.Tool, Arguments: call.Arguments}
		b.requests[i] = s.request(asked[i], call.Reason, call.Line)
		b.requests[i].Full = call.Full
		b.entries[i].Digest, b.earlier[i] = digest, earlier.take(digest)
		b.requests[i].Repeated = s.refresh != nil && b.earlier[i] != nil || s.refresh.excuses()
		skipped, isSkipped := s.skips.outcomeOf(call)
		switch {
		case settled != nil && settled[i].Row != 0:
			b.entries[i], b.settled[i] = settled[i], true
		case isSkipped:
			skipped.Tool, skipped.Digest = s.Bridge.Redact(call.Tool), digest
			b.entries[i], b.settled[i] = skipped, true
		case asShown && b.earlier[i] != nil:
			b.entries[i], b.settled[i] = *b.earlier[i], true
		}
	}
	if s.plan != nil && settled == nil && !s.refresh.needsRecheck() {
		b.rows = s.plan.Match(asked)
	}
	if b.rows == nil {
		b.rows = make([]int, n)
	}
	return b
}

func (s *attempt) request(call actions.Call, reason string, line int) bridge.Request {
	return bridge.Request{
		Call: call, Caller: s.rights.Caller, RunID: s.run.ID, Reason: cmp.Or(reason, s.run.Reason), Line: line,
		Timeout: s.limits.CallTimeout, MaxResult: int64(s.limits.Result),
	}
}

// entryOf leaves the outcome empty for a call that was held, or never made.
func entryOf(r bridge.Response) journal.Entry {
	entry := journal.Entry{Tool: r.Record.Tool}
	switch {
	case r.Err != nil:
		entry.Kind, entry.Data = string(r.Err.Kind), []byte(r.Err.Message)
	case r.Value.JSON != nil:
		entry.Kind, entry.Data, entry.Binary = guest.Value, r.Value.JSON, r.Value.Binary
		entry.HasMore = r.Value.Envelope.HasMore
	}
	return entry
}
