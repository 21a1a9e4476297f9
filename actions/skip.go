package actions

import (
	"fmt"
	"slices"
	"strings"
)

// dependantNote starts the note of a row that is skipped because another is.
const dependantNote = "it needs a row that was skipped: "

// maxPhrase bounds a list of rows in a warning.
const maxPhrase = 200

// dependsOn reports whether a row takes a value from one of the given rows, or is asked for only if one succeeds.
func (r *Row) dependsOn(among func(n int) bool) bool {
	return slices.ContainsFunc(r.Sources(), among) || slices.ContainsFunc(r.Requires, among)
}

// Dependants returns the open rows that would be skipped along with the given ones, because they need their results.
func (a *Action) Dependants(skipping RowSet) (dependants RowSet) {
	skipped := map[int]bool{}
	isSkipped := func(n int) bool { return skipped[n] }
	for i, state := range a.States {
		n := i + 1
		isOpen := state.Status == Pending || state.Status == Approved
		switch {
		case skipping.Has(n):
			skipped[n] = true
		case isOpen && a.Rows[i].dependsOn(isSkipped):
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
	state.Note = dependantNote + state.Note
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
		a.skip(rows[d], State{Status: Skipped, Note: d.Reason, DecidedBy: d.By, DecidedAt: a.CreatedAt, Digest: a.Digest})
	}
}

// SkipWarning says what else would follow from skipping some rows. It is empty if nothing would.
func (a *Action) SkipWarning(skipping RowSet) string {
	var sentences []string
	dependants := a.Dependants(skipping)
	if dependants != nil {
		sentences = append(sentences, fmt.Sprintf("Skipping %s also skips %s, which cannot run without that.",
			Clip(skipping.Phrase(), maxPhrase), Clip(dependants.Phrase(), maxPhrase)))
	}
	if a.Plan == nil {
		return strings.Join(sentences, " ")
	}
	isSkipped := func(n int) bool { return skipping.Has(n) || dependants.Has(n) }
	warned := map[int]bool{}
	for _, effect := range []SkipEffect{StopsScript, FailsCheck, PassesCheck} {
		for _, assumption := range a.Plan.Assumptions {
			if assumption.IfSkipped != effect || warned[assumption.Line] {
				continue
			}
			checked, _ := ParseRowSet(assumption.Rows) // it may be about no row
			if i := slices.IndexFunc(checked, isSkipped); i >= 0 {
				warned[assumption.Line] = true
				sentences = append(sentences, a.checkWarning(assumption, checked[i], isSkipped))
			}
		}
	}
	return strings.Join(sentences, " ")
}

// checkWarning says what a check in the script will make of row n, which is skipped.
func (a *Action) checkWarning(check Assumption, n int, isSkipped func(int) bool) string {
	if check.IfSkipped == PassesCheck {
		return fmt.Sprintf("Line %d checks the result of row %d, and will take the skip for a success.", check.Line, n)
	}
	var atRisk RowSet
	for later := n + 1; later <= len(a.Rows) && check.IfSkipped == StopsScript; later++ {
		status := a.States[later-1].Status
		isOpen := status == Pending || status == Approved
		if isOpen && !isSkipped(later) && a.Rows[later-1].Batch != a.Rows[n-1].Batch {
			atRisk = append(atRisk, later)
		}
	}
	if atRisk == nil {
		return fmt.Sprintf("Line %d checks the result of row %d, and will take it for a failure.", check.Line, n)
	}
	return fmt.Sprintf("Line %d checks the result of row %d and stops if it is false, so %s may not run, even if approved.",
		check.Line, n, Clip(atRisk.Phrase(), maxPhrase))
}
