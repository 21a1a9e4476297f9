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
	// Reads are the first of those that gave other answers than the ones that plan was made from.
	// ReadsOmitted counts the rest.
	Reads        []ChangedRead `json:"changed_reads,omitempty"`
	ReadsOmitted int           `json:"changed_reads_omitted,omitempty"`
}

// A ChangedRead is a read that was made again, and gave another answer.
type ChangedRead struct {
	Line int    `json:"line"`
	Tool string `json:"tool_name"`
	// Arguments is the start of their JSON.
	Arguments string `json:"arguments"`
	// Differences are the first few.
	Differences []Difference `json:"differences,omitempty"`
}

// A Difference is one place where two answers differ. Was or Now is empty if that answer has nothing there.
type Difference struct {
	// At names the place, such as "items[2].status" or "content, line 14". It is empty for the whole answer.
	At  string `json:"at,omitempty"`
	Was string `json:"was,omitempty"`
	Now string `json:"now,omitempty"`
}

// String reads like `status: "open" → "closed"`.
func (d Difference) String() string {
	change := d.Was + " → " + d.Now
	switch {
	case d.Was == "":
		change = "added " + d.Now
	case d.Now == "":
		change = "removed " + d.Was
	}
	if d.At == "" {
		return change
	}
	return d.At + ": " + change
}

// The kinds of [Change].
const (
	Same    = "same"
	Changed = "changed"
	New     = "new"
)

// A Skip is a reviewer's decision to leave a row out.
type Skip struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
}

// A Change compares a row with the plan that its action replaces.
type Change struct {
	// Kind is [Same], [Changed] or [New].
	Kind string `json:"kind"`
	// Row is the counterpart in that plan, and Rejected the reason if it was rejected.
	Row      int    `json:"previous_row,omitempty"`
	Rejected string `json:"previously_rejected,omitempty"`
	// Skipped is set if a reviewer chose to skip the counterpart. That carries over to a row that is the same.
	Skipped *Skip `json:"previously_skipped,omitempty"`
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
				rows[i].Change = f.counterpart(kind, waiting[k][0])
				paired[waiting[k][0]], waiting[k] = true, waiting[k][1:]
			}
		}
	}
	pair(Same, f.comparable)
	pair(Changed, func(row Row, _ int, _ Results) string { return fmt.Sprint(row.Line, " ", row.Tool) })
	for i := range rows {
		if rows[i].Change == nil {
			rows[i].Change = &Change{Kind: New}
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

// Confirms reports whether the rows of a new look-ahead are the rest of the plan: the same calls, in the same order
// and batches. Where either look-ahead stopped early, the other may have more.
func (f *Follower) Confirms(rows []Row, plan *Plan) bool {
	rest := f.Action.Rows[f.passed:]
	anyAdded := len(rows) > len(rest) && !f.Action.Plan.Stopped()
	anyDropped := len(rows) < len(rest) && !plan.Stopped()
	if f.void != "" || len(rest) == 0 || anyAdded || anyDropped {
		return false
	}
	for i := range min(len(rows), len(rest)) {
		n := f.passed + i + 1
		planned := f.comparable(Row{Call: rest[i].asked()}, n, f.Results)
		sameBatch := rest[i].Batch-f.passed == rows[i].Batch
		if !sameBatch || planned != f.comparable(rows[i], i+1, nil) {
			return false
		}
	}
	return true
}

func (f *Follower) counterpart(kind string, n int) *Change {
	a := f.Action
	change := &Change{Kind: kind, Row: n}
	if kind != Same {
		change.Was = &a.Rows[n-1].Call
	}
	if edit := a.Rows[n-1].Edit; edit != nil {
		change.EditedBy = edit.By
	}
	switch state := a.States[n-1]; {
	case state.Status == Rejected:
		change.Rejected = state.Note
	case state.Status == Skipped && !a.Rows[n-1].dependsOn(f.isSkipped):
		change.Skipped = &Skip{By: state.DecidedBy, Reason: state.Note}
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
