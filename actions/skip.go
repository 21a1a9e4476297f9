package actions

import "slices"

// DependantNote starts the note of a row that is skipped because another is.
const DependantNote = "it needs a row that was skipped: "

// dependsOn reports whether a row takes a value from one of the given rows, or is asked for only if one succeeds.
func (r *Row) dependsOn(among func(n int) bool) bool {
	return slices.ContainsFunc(r.ReferencedRows(), among) || slices.ContainsFunc(r.Requires, among)
}

// Dependants returns the open rows that would be skipped along with the given ones, because they need their results.
func (a *Action) Dependants(skipping RowSet) (dependants RowSet) {
	skipped := map[int]bool{}
	isSkipped := func(n int) bool { return skipped[n] }
	for i, state := range a.States {
		n := i + 1
		switch {
		case skipping.Has(n):
			skipped[n] = true
		case state.isOpen() && a.Rows[i].dependsOn(isSkipped):
			skipped[n] = true
			dependants = append(dependants, n)
		}
	}
	return dependants
}

// skip gives the rows and their dependants the state, and returns them all.
func (a *Action) skip(rows RowSet, state State) RowSet {
	dependants := a.Dependants(rows)
	for _, n := range rows {
		a.States[n-1] = state
	}
	state.Note = DependantNote + state.Note
	for _, n := range dependants {
		a.States[n-1] = state
	}
	return slices.Sorted(slices.Values(slices.Concat(rows, dependants)))
}

// CarrySkips skips the rows that a reviewer had skipped in the plan that this action replaces, and their
// dependants, so that nobody is asked about them twice.
func (a *Action) CarrySkips() {
	var decisions []Skip
	rows := map[Skip]RowSet{}
	for i, row := range a.Rows {
		if row.Change == nil || row.Change.Skipped == nil || row.Change.Kind != Same {
			continue
		}
		decision := *row.Change.Skipped
		if rows[decision] == nil {
			decisions = append(decisions, decision)
		}
		rows[decision] = append(rows[decision], i+1)
	}
	for _, d := range decisions {
		a.skip(rows[d], State{
			Status:    Skipped,
			Note:      d.Reason,
			DecidedBy: d.By,
			DecidedAt: a.CreatedAt,
			Digest:    a.Digest,
		})
	}
}
