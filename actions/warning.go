package actions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxPhrase bounds a list of rows in a warning.
const maxPhrase = 200

// Caution says what the rejections and skips so far put at risk. It is empty if they risk nothing.
func (a *Action) Caution() string {
	caution := a.RejectionWarning(nil)
	if skipped := a.RowsWith(Skipped); skipped != nil && a.Status() == StatusPending {
		caution += " " + a.SkipWarning(skipped)
	}
	return strings.TrimSpace(caution)
}

// RejectionWarning says what rejections put at risk, supposing that the given rows are
// rejected too. It is empty if they risk nothing.
func (a *Action) RejectionWarning(rejecting RowSet) string {
	if a.Plan == nil {
		return "" // with no script, a rejected row is simply passed over
	}
	first := 0 // the first rejected row
	var atRisk RowSet
	for i, state := range a.States {
		n := i + 1
		if rejecting.Has(n) || state.Status == Rejected {
			first = cmp.Or(first, n)
			continue
		}
		if first > 0 && state.isOpen() && !a.inSameBatch(n, first) {
			atRisk = append(atRisk, n)
		}
	}
	if atRisk == nil {
		return ""
	}
	return fmt.Sprintf("Rejecting row %d raises ActionRejected at line %d. Unless the script catches it, "+
		"the script ends there and %s will not run, even if approved.", first, a.Rows[first-1].Line, atRisk.Phrase())
}

func (a *Action) inSameBatch(m, n int) bool { return a.Rows[m-1].Batch == a.Rows[n-1].Batch }

// SkipWarning says what else would follow from skipping some rows. It is empty if nothing would.
func (a *Action) SkipWarning(skipping RowSet) string {
	var sentences []string
	dependants := a.Dependants(skipping)
	if dependants != nil {
		sentences = append(sentences, fmt.Sprintf("Skipping %s also skips %s, which cannot run without that.",
			Clip(skipping.Phrase(), maxPhrase), Clip(dependants.Phrase(), maxPhrase)))
	}
	if a.Plan != nil {
		isSkipped := func(n int) bool { return skipping.Has(n) || dependants.Has(n) }
		sentences = append(sentences, a.assumptionWarnings(isSkipped)...)
	}
	return strings.Join(sentences, " ")
}

// assumptionWarnings returns one sentence for each line of the script that checks a skipped row, the gravest first.
func (a *Action) assumptionWarnings(isSkipped func(n int) bool) (sentences []string) {
	warned := map[int]bool{}
	for _, effect := range []SkipEffect{StopsScript, FailsCheck, PassesCheck} {
		for _, assumption := range a.Plan.Assumptions {
			if assumption.IfSkipped != effect || warned[assumption.Line] {
				continue
			}
			checked, _ := ParseRowSet(assumption.Rows) // it may be about no row
			if i := slices.IndexFunc(checked, isSkipped); i >= 0 {
				warned[assumption.Line] = true
				sentences = append(sentences, a.assumptionWarning(assumption, checked[i], isSkipped))
			}
		}
	}
	return sentences
}

// assumptionWarning says what a check in the script will make of row n, which is skipped.
func (a *Action) assumptionWarning(check Assumption, n int, isSkipped func(n int) bool) string {
	if check.IfSkipped == PassesCheck {
		return fmt.Sprintf("Line %d checks the result of row %d, and will take the skip for a success.", check.Line, n)
	}
	var atRisk RowSet
	if check.IfSkipped == StopsScript {
		for later := n + 1; later <= len(a.Rows); later++ {
			if a.States[later-1].isOpen() && !isSkipped(later) && !a.inSameBatch(later, n) {
				atRisk = append(atRisk, later)
			}
		}
	}
	if atRisk == nil {
		return fmt.Sprintf("Line %d checks the result of row %d, and will take it for a failure.", check.Line, n)
	}
	return fmt.Sprintf("Line %d checks the result of row %d and stops if it is false, "+
		"so %s may not run, even if approved.", check.Line, n, Clip(atRisk.Phrase(), maxPhrase))
}
