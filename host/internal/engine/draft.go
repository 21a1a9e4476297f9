package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A draft is the rows of an action that is not yet stored.
type draft struct {
	of      *attempt
	rows    []actions.Row
	records []audit.Record
	// room is what is left of the journal limit.
	room int64
	// isLate, if not nil, returns an error once the look-ahead's time has run out. References take time to check.
	isLate func() error
}

func (s *attempt) newDraft() draft {
	return draft{of: s, room: int64(s.limits.Journal) - s.used.journal}
}

// add makes a row of each held call in a batch, or of none. It returns the row for each call, or 0.
func (d *draft) add(calls []guest.Call, responses []bridge.Response, maxRows int) ([]int, error) {
	rows, records, first := d.rows, d.records, len(d.rows)+1
	numbers := make([]int, len(responses))
	for i, response := range responses {
		if response.Held == nil {
			continue
		}
		row := *response.Held
		if row.References != nil && d.isLate != nil {
			if err := d.isLate(); err != nil {
				return nil, err
			}
		}
		row.Batch, row.Requires = first, foresightOf(calls[i]).Requires
		notEarlier := func(n int) bool { return n < 1 || n >= first }
		if row.CheckReferences(first) != nil || slices.ContainsFunc(row.Requires, notEarlier) {
			return nil, errUnshowable
		}
		if len(row.Requires) == 0 {
			row.Requires = nil
		}
		rows, records = append(rows, row), append(records, response.Record)
		numbers[i] = len(rows)
		d.room -= int64(len(row.Arguments) + len(row.Reason) + len(row.Diff) + 8*len(row.Requires))
	}
	limits, peaks := d.of.limits, &d.of.used.peaks
	peaks.PlanBytes = max(peaks.PlanBytes, int64(limits.Journal)-d.room)
	switch {
	case len(rows) > maxRows && len(rows) > limits.ActionRows:
		return nil, countLimit("action_rows", limits.ActionRows, "ask for fewer writes at once")
	case len(rows) > maxRows:
		return nil, halt{fmt.Sprintf("the look_ahead rows limit (%d) was reached", maxRows), adviceOnSize}
	case d.room < 0:
		return nil, d.of.journalLimit()
	}
	d.rows, d.records = rows, records
	peaks.Rows = max(peaks.Rows, int64(len(rows)))
	return numbers, nil
}

// action returns the draft as an action, and ties the held calls of a step to its first rows.
func (d *draft) action(plan actions.Plan, step journal.Step, responses []bridge.Response) *store.NewAction {
	s := d.of
	file := actions.File{
		ID: store.NewID("act"), RunID: s.run.ID, Caller: s.run.Caller, Target: actions.ExternalMCP,
		Revision: 1, Plan: &plan, Rows: d.rows,
	}
	row := 0
	for i, response := range responses {
		if response.Held != nil {
			row++
			step.Entries[i].ActionID, step.Entries[i].Row = file.ID, row
		}
	}
	return &store.NewAction{File: file, Records: d.records, MaxPending: s.rights.Limits.PendingActions}
}

// needsNobody reports whether the policy allows every held call, and no plan is left that they would replace.
func (s *attempt) needsNobody(responses []bridge.Response) bool {
	replacesPlan := s.plan != nil && len(s.plan.Action.RowsWith(actions.Approved)) > 0
	needsReview := func(r bridge.Response) bool { return r.Held != nil && r.Held.AllowedBy == "" }
	return !replacesPlan && !slices.ContainsFunc(responses, needsReview)
}

// allow makes such calls an action of their own, which the script goes straight on with.
func (s *attempt) allow(ctx context.Context, step journal.Step, calls []guest.Call, responses []bridge.Response) error {
	d := s.newDraft()
	if _, err := d.add(calls, responses, s.limits.ActionRows); err != nil {
		return s.refuseHeld(ctx, responses, err)
	}
	allowed := d.action(actions.Plan{Line: d.rows[0].Line, Reason: "these rows need no review"}, step, responses)
	chunk, err := s.unsaved(step)
	if err != nil {
		return err
	}
	action, err := s.lease.Extend(ctx, allowed, chunk)
	if err != nil {
		return err
	}
	s.steps, s.forecast = append(s.steps, step), nil
	s.markSaved()
	s.follow(ctx, action)
	return nil
}
