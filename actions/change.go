package actions

import (
	"fmt"
	"slices"
)

// Replaced says which plan an action takes the place of.
type Replaced struct {
	ActionID string `json:"action_id"`
	Reason   string `json:"reason"`
	// Dropped lists that plan's unreached rows which have no counterpart now.
	Dropped string `json:"dropped_rows,omitempty"`
}

// A Change compares a row with the plan that its action replaces.
type Change struct {
	// Kind is "same", "changed" or "new".
	Kind string `json:"kind"`
	// Row is the counterpart in that plan, and Rejected the reason if it was rejected.
	Row      int    `json:"previous_row,omitempty"`
	Rejected string `json:"previously_rejected,omitempty"`
	// EditedBy is set if a reviewer had edited the counterpart. That edit does not carry over.
	EditedBy string `json:"previously_edited_by,omitempty"`
	// Was is the counterpart's call, if it differs.
	Was *Call `json:"was,omitempty"`
}

// Replace marks each of rows against the rest of the plan. It returns nil if
// the script had reached the plan's end.
func (f *Follower) Replace(rows []Row) *Replaced {
	old := f.Action
	if f.passed == len(old.Rows) {
		return nil
	}
	replaced := &Replaced{ActionID: old.ID, Reason: f.void}
	switch {
	case f.void != "":
	case slices.ContainsFunc(old.States[f.passed:], func(s State) bool { return s.Status == Expired }):
		replaced.Reason = "its approval expired"
	default:
		replaced.Reason = fmt.Sprintf("the script's next write was not row %d", f.passed+1)
	}

	// Pair equal calls first, and then calls from the same line to the same tool.
	paired := map[int]bool{}
	pair := func(kind string, key func(row Row, n int, results Results) string) {
		waiting := map[string][]int{}
		for n := f.passed + 1; n <= len(old.Rows); n++ {
			if !paired[n] {
				k := key(old.Rows[n-1], n, f.Results)
				waiting[k] = append(waiting[k], n)
			}
		}
		for i := range rows {
			if k := key(rows[i], i+1, nil); rows[i].Change == nil && len(waiting[k]) > 0 {
				rows[i].Change = old.counterpart(kind, waiting[k][0])
				paired[waiting[k][0]], waiting[k] = true, waiting[k][1:]
			}
		}
	}
	pair("same", f.comparable)
	pair("changed", func(row Row, _ int, _ Results) string { return fmt.Sprint(row.Line, " ", row.Tool) })
	for i := range rows {
		if rows[i].Change == nil {
			rows[i].Change = &Change{Kind: "new"}
		}
	}
	var dropped RowSet
	for n := f.passed + 1; n <= len(old.Rows); n++ {
		if !paired[n] {
			dropped = append(dropped, n)
		}
	}
	replaced.Dropped = dropped.String()
	return replaced
}

func (a *Action) counterpart(kind string, n int) *Change {
	change := &Change{Kind: kind, Row: n}
	if kind != "same" {
		change.Was = &a.Rows[n-1].Call
	}
	if edit := a.Rows[n-1].Edit; edit != nil {
		change.EditedBy = edit.By
	}
	if state := a.States[n-1]; state.Status == Rejected {
		change.Rejected = state.Note
	}
	return change
}

// comparable is a fingerprint that survives renumbering: references that can be
// filled are, and the others count back from row n.
func (f *Follower) comparable(row Row, n int, results Results) string {
	if results != nil {
		if filled, err := row.Fill(results, f.MaxFill); err == nil {
			return filled.Fingerprint()
		}
	}
	call := row.Call
	call.References = slices.Clone(call.References)
	for i, ref := range call.References {
		call.References[i].Parts = slices.Clone(ref.Parts)
		for j, part := range ref.Parts {
			if part.Row != 0 {
				call.References[i].Parts[j].Row = n - part.Row
			}
		}
	}
	return call.Fingerprint()
}
