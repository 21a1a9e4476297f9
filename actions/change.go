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
	if f.passed == len(f.Action.Rows) {
		return nil
	}

	// Equal calls are paired first, and then calls from the same line to the same tool.
	paired := map[int]bool{}
	f.pair(rows, paired, Same, f.relativeFingerprint)
	f.pair(rows, paired, Changed, lineAndTool)
	for i := range rows {
		if rows[i].Change == nil {
			rows[i].Change = &Change{Kind: New}
		}
	}
	return &Replaced{ActionID: f.Action.ID, Reason: f.whyReplaced(), Dropped: f.unpaired(paired).String()}
}

func (f *Follower) whyReplaced() string {
	if f.void != "" {
		return f.void
	}
	if slices.ContainsFunc(f.Action.States[f.passed:], func(s State) bool { return s.Status == Expired }) {
		return "its approval expired"
	}
	return fmt.Sprintf("the script's next write was not row %d", f.passed+1)
}

// A pairingKey is the same for two rows that may be counterparts. n is the row's number. results is nil for a new row.
type pairingKey func(row Row, n int, results Results) string

func lineAndTool(row Row, _ int, _ Results) string { return fmt.Sprint(row.Line, " ", row.Tool) }

// pair gives each new row that has no counterpart the first unpaired row of the plan that has the same key.
func (f *Follower) pair(rows []Row, paired map[int]bool, kind string, keyOf pairingKey) {
	waiting := map[string][]int{}
	for _, n := range f.unpaired(paired) {
		key := keyOf(f.Action.Rows[n-1], n, f.Results)
		waiting[key] = append(waiting[key], n)
	}
	for i := range rows {
		if rows[i].Change != nil {
			continue
		}
		key := keyOf(rows[i], i+1, nil)
		if len(waiting[key]) == 0 {
			continue
		}
		n := waiting[key][0]
		waiting[key] = waiting[key][1:]
		paired[n] = true
		rows[i].Change = f.counterpart(kind, n)
	}
}

// unpaired returns the rows that the script has not reached, and that have no counterpart.
func (f *Follower) unpaired(paired map[int]bool) (rows RowSet) {
	for n := f.passed + 1; n <= len(f.Action.Rows); n++ {
		if !paired[n] {
			rows = append(rows, n)
		}
	}
	return rows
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
		planned := f.relativeFingerprint(Row{Call: rest[i].asked()}, n, f.Results)
		sameBatch := rest[i].Batch-f.passed == rows[i].Batch
		if !sameBatch || planned != f.relativeFingerprint(rows[i], i+1, nil) {
			return false
		}
	}
	return true
}

// counterpart returns the change of a new row that is paired with row n of the plan.
func (f *Follower) counterpart(kind string, n int) *Change {
	row := &f.Action.Rows[n-1]
	state := f.Action.States[n-1]
	change := &Change{Kind: kind, Row: n}
	if kind != Same {
		change.Was = &row.Call
	}
	if row.Edit != nil {
		change.EditedBy = row.Edit.By
	}
	switch {
	case state.Status == Rejected:
		change.Rejected = state.Note
	case state.Status == Skipped && !row.dependsOn(f.isSkipped):
		change.Skipped = &Skip{By: state.DecidedBy, Reason: state.Note}
	}
	return change
}

// relativeFingerprint is a fingerprint that survives renumbering: references that can be
// filled are, and the others count back from row n.
func (f *Follower) relativeFingerprint(row Row, n int, results Results) string {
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
