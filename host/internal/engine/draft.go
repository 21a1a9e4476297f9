package engine

import (
	"context"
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
	attempt *attempt
	rows    []actions.Row
	records []audit.Record
	// room is what is left of the journal limit.
	room int64
	// checkTime, if not nil, returns an error once the look-ahead's time has run out. References take time to check.
	checkTime func() error
}

func (a *attempt) newDraft() draft { return draft{attempt: a, room: a.journalRoom()} }

// add makes a row of each held call in a batch, or of none. It returns the row for each call, or 0.
func (d *draft) add(calls []guest.Call, responses []bridge.Response, maxRows int) ([]int, error) {
	rows, records := d.rows, d.records
	first := len(rows) + 1
	numbers := make([]int, len(responses))
	for i, response := range responses {
		if response.Held == nil {
			continue
		}
		row, err := d.newRow(*response.Held, foresightOf(calls[i]).Requires, first)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
		records = append(records, response.Record)
		numbers[i] = len(rows)
		d.room -= int64(len(row.Arguments) + len(row.Reason) + len(row.Diff) + len(row.Request) + 8*len(row.Requires))
	}

	limits, used := d.attempt.limits, &d.attempt.used
	used.peaks.PlanBytes = max(used.peaks.PlanBytes, int64(limits.Journal)-d.room)
	switch {
	case len(rows) > maxRows && len(rows) > limits.ActionRows:
		return nil, countLimit("action_rows", limits.ActionRows, "ask for fewer writes at once")
	case len(rows) > maxRows:
		return nil, limitHalt("look_ahead rows", maxRows)
	case d.room < 0:
		return nil, d.attempt.journalLimit()
	}
	d.rows = rows
	d.records = records
	used.noteRows(len(rows))
	return numbers, nil
}

// newRow puts a held call into the batch that starts at row first. The guest is not trusted, so this checks that the
// call depends only on rows before that.
func (d *draft) newRow(row actions.Row, requires []int, first int) (actions.Row, error) {
	if row.References != nil && d.checkTime != nil {
		if err := d.checkTime(); err != nil {
			return actions.Row{}, err
		}
	}
	row.Batch = first
	if len(requires) > 0 {
		row.Requires = requires
	}
	isNotEarlier := func(n int) bool { return n < 1 || n >= first }
	if row.CheckReferences(first) != nil || slices.ContainsFunc(requires, isNotEarlier) {
		return actions.Row{}, errUnshowable
	}
	return row, nil
}

// action returns the draft as an action, and ties the held calls of a step to its first rows.
func (d *draft) action(plan actions.Plan, step journal.Step, responses []bridge.Response) *store.NewAction {
	a := d.attempt
	file := actions.File{
		ID:       store.NewID("act"),
		RunID:    a.run.ID,
		Caller:   a.run.Caller,
		Target:   actions.ExternalMCP,
		Revision: 1,
		Plan:     &plan,
		Rows:     d.rows,
	}
	row := 0
	for i, response := range responses {
		if response.Held != nil {
			row++
			step.Entries[i].ActionID = file.ID
			step.Entries[i].Row = row
		}
	}
	return &store.NewAction{File: file, Records: d.records, MaxPending: a.rights.Limits.PendingActions}
}

// needsReview reports whether held calls need a person: the policy does not allow them all, or they would replace
// rows that a person has approved.
func (a *attempt) needsReview(responses []bridge.Response) bool {
	replacesPlan := a.plan != nil && len(a.plan.Action.RowsWith(actions.Approved)) > 0
	isNotAllowed := func(r bridge.Response) bool { return r.Held != nil && r.Held.AllowedBy == "" }
	return replacesPlan || slices.ContainsFunc(responses, isNotAllowed)
}

// appendAllowed makes the calls that the policy allows an action of their own, which the script goes straight on with.
func (a *attempt) appendAllowed(
	ctx context.Context, step journal.Step, calls []guest.Call, responses []bridge.Response,
) error {
	d := a.newDraft()
	if _, err := d.add(calls, responses, a.limits.ActionRows); err != nil {
		return a.refuseHeld(ctx, responses, err)
	}
	allowed := d.action(actions.Plan{Line: d.rows[0].Line, Reason: "these rows need no review"}, step, responses)
	chunk, err := a.unsaved(step)
	if err != nil {
		return err
	}
	action, err := a.lease.Extend(ctx, allowed, chunk)
	if err != nil {
		return err
	}
	a.steps = append(a.steps, step)
	a.markSaved()
	a.forecast = nil
	a.follow(ctx, action)
	return nil
}
