package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// maxResult is how much of a row's result is shown.
const maxResult = 300

// statusOrder is the order in which an action's summary lists its rows.
var statusOrder = []actions.RowStatus{
	actions.Succeeded, actions.Failed, actions.Unknown, actions.Executing, actions.Approved, actions.Pending,
	actions.Skipped, actions.Rejected, actions.Lapsed, actions.Expired, actions.Cancelled,
}

// Action shows an action whole: what it will do, who asks, and every row.
func Action(w io.Writer, a *actions.Action) {
	writeHeader(w, a)
	for i := range a.Rows {
		Row(w, a, i+1)
	}

	var outcomes []string
	for _, status := range statusOrder {
		if rows := a.RowsWith(status); rows != nil {
			outcomes = append(outcomes, fmt.Sprintf("%s %s", rows.Phrase(), status))
		}
	}
	fmt.Fprintf(w, "\nIn all: %s\nDigest: %s (revision %d)\n", strings.Join(outcomes, "; "), a.Digest, a.Revision)
}

// writeHeader shows what holds for all of an action's rows.
func writeHeader(w io.Writer, a *actions.Action) {
	status := a.Status()
	fmt.Fprintf(w, "%s is %s: %s\n", a.ID, status, countTools(a.Rows))
	fmt.Fprintf(w, "  Asked by %s %s, in %s\n", display.Line(a.Caller.Name), humanize.Time(a.CreatedAt), a.RunID)
	if status == actions.StatusPending || status == actions.StatusDecided {
		fmt.Fprintf(w, "  Expires %s\n", timestamp(a.ExpiresAt))
	}
	if reason := commonReason(a); reason != "" {
		fmt.Fprintf(w, "  The agent's reason: %s\n", display.Quoted(reason))
	}

	if a.Plan == nil {
		fmt.Fprintln(w, "  There is no script: approved rows run in order.")
	} else {
		fmt.Fprintf(w, "  %s\n", display.Line(a.Plan.Outlook()))
		display.Assumptions(w, a.Plan, "    ")
	}
	if anyShareBatch(a.Rows) {
		fmt.Fprintln(w, "  The rows of one batch are independent: each approved one is sent, even if another fails.")
	}

	if replaced := a.Replaces; replaced != nil {
		fmt.Fprintf(w, "  It replaces %s, because %s.\n", replaced.ActionID, display.Line(replaced.Reason))
		display.ChangedReads(w, replaced, "    ")
		if replaced.Dropped != "" {
			fmt.Fprintf(w, "  No longer asked for, from that plan: rows %s\n", replaced.Dropped)
		}
	}
}

// anyShareBatch reports whether some batch has more than one row.
func anyShareBatch(rows []actions.Row) bool {
	for i := 1; i < len(rows); i++ {
		if rows[i].Batch == rows[i-1].Batch {
			return true
		}
	}
	return false
}

// countTools says how many rows call each tool, in the order in which the tools first appear.
func countTools(rows []actions.Row) string {
	var names []string
	counts := map[string]int{}
	for _, row := range rows {
		if counts[row.Tool] == 0 {
			names = append(names, row.Tool)
		}
		counts[row.Tool]++
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("%d × %s", counts[name], display.Line(name))
	}
	return strings.Join(names, ", ")
}

// commonReason is the reason of every row, if they all have the same.
func commonReason(a *actions.Action) string {
	if slices.ContainsFunc(a.Rows, func(row actions.Row) bool { return row.Reason != a.Rows[0].Reason }) {
		return ""
	}
	return a.Rows[0].Reason
}

// rowFacts returns the short notes that follow the tool's name in the heading of row n.
func rowFacts(a *actions.Action, n int) []string {
	row := a.Rows[n-1]
	facts := []string{string(a.States[n-1].Status)}
	if row.Line > 0 {
		facts = append(facts, fmt.Sprint("line ", row.Line))
	}
	// A batch has the number of its first row.
	continuesBatch := row.Batch != n
	startsBatch := n < len(a.Rows) && a.Rows[n].Batch == n
	if continuesBatch || startsBatch {
		facts = append(facts, fmt.Sprint("batch ", row.Batch))
	}
	if row.Class == "restricted_admin" {
		facts = append(facts, row.Class)
	}
	return facts
}

// Row shows row n of an action, counted from 1.
func Row(w io.Writer, a *actions.Action, n int) {
	row, state := a.Rows[n-1], a.States[n-1]
	fmt.Fprintf(w, "\nRow %d  %s  (%s)\n", n, display.Line(row.Tool), strings.Join(rowFacts(a, n), ", "))
	display.Arguments(w, row.Call, "    ")
	if row.Diff != "" {
		fmt.Fprintln(w, "  What it changes:")
		display.Block(w, "    ", strings.TrimSuffix(row.Diff, "\n"), display.Line)
	}
	if row.KeyPlace != "" {
		fmt.Fprintf(w, "  Drawbridge adds the effect key %s as %s\n", row.EffectKey, display.Line(row.KeyPlace))
	}
	if row.Reason != "" && commonReason(a) == "" {
		fmt.Fprintf(w, "  The agent's reason: %s\n", display.Quoted(row.Reason))
	}
	if state.Status == actions.Pending {
		writeNeeds(w, row.Needs, state.Votes)
	}

	review := &host.Review{Action: a}
	shown := review.Row(n)
	writeChange(w, shown)
	for _, warning := range append(review.ToolWarnings(row.Tool), shown.Warnings...) {
		fmt.Fprintf(w, "  Careful: %s\n", warning)
	}
	writeReceipt(w, shown)
}

// writeChange shows how a row differs from what it was before an edit, and from its counterpart in a replaced plan.
func writeChange(w io.Writer, row *host.ReviewRow) {
	if edited := row.Edited(); edited != nil {
		fmt.Fprintf(w, "  Edited by %s:\n", display.Line(row.Edit.By))
		writeDifference(w, edited.Removed, edited.Added)
	}
	if row.Change == nil {
		return
	}
	changed := row.Changed()
	switch {
	case row.Change.Kind == actions.New:
		fmt.Fprintln(w, "  New since the earlier plan")
	case changed != nil:
		fmt.Fprintf(w, "  Changed since row %d of the earlier plan:\n", row.Change.Row)
		writeDifference(w, changed.Removed, changed.Added)
	default:
		fmt.Fprintf(w, "  The same as row %d of the earlier plan\n", row.Change.Row)
	}
}

func writeDifference(w io.Writer, removed, added []display.Leaf) {
	for _, leaf := range removed {
		leaf.Write(w, "    - ")
	}
	for _, leaf := range added {
		leaf.Write(w, "    + ")
	}
}

// Verb says what a reviewer did to a decided row that has the given status.
func Verb(status actions.RowStatus) string {
	switch status {
	case actions.Rejected:
		return "Rejected"
	case actions.Skipped:
		return "Skipped"
	}
	return "Approved"
}

func writeReceipt(w io.Writer, row *host.ReviewRow) {
	s := row.State
	if s.DecidedBy != "" {
		fmt.Fprintf(w, "  %s by %s at %s, digest %.12s\n",
			row.Verdict(), display.Line(s.DecidedBy), timestamp(s.DecidedAt), s.Digest)
	}
	if s.Attempts > 0 {
		fmt.Fprintf(w, "  Started %s, %s", timestamp(s.StartedAt), display.Count(s.Attempts, "attempt"))
		if !s.FinishedAt.IsZero() {
			fmt.Fprintf(w, ", ended after %s", s.FinishedAt.Sub(s.StartedAt))
		}
		fmt.Fprintln(w)
	}
	if s.SettledBy != "" {
		fmt.Fprintf(w, "  Settled by %s\n", display.Line(s.SettledBy))
	}
	if s.Note != "" {
		fmt.Fprintf(w, "  Why: %s\n", display.Line(s.Note))
	}
	if s.Result != nil {
		fmt.Fprintf(w, "  Result: %s\n", display.Line(actions.Clip(string(s.Result), maxResult)))
	}
}

// Choices prints the commands for what a reviewer can do next. program is how to call Drawbridge.
func Choices(w io.Writer, a *actions.Action, program string) {
	if pending := a.RowsWith(actions.Pending); pending != nil {
		writePendingWarnings(w, a, pending)
		writeDecisionCommands(w, a, pending, program)
		return
	}
	if unknown := a.RowsWith(actions.Unknown); unknown != nil {
		n := unknown[0]
		fmt.Fprintf(w, "\nRow %d may or may not have taken effect. Check at its server, then run one of:\n", n)
		fmt.Fprintf(w, "  %s actions resolve %s --row %d --succeeded\n", program, a.ID, n)
		fmt.Fprintf(w, "  %s actions resolve %s --row %d --failed\n", program, a.ID, n)
		return
	}
	fmt.Fprintln(w, "\nA serving host continues a decided run by itself. To continue it here, or see how it ended:")
	fmt.Fprintf(w, "  %s runs resume %s\n", program, a.RunID)
}

// writePendingWarnings says what a reviewer should know before deciding the pending rows.
func writePendingWarnings(w io.Writer, a *actions.Action, pending actions.RowSet) {
	first := pending[0]
	if votes := a.States[first-1].Votes; votes != nil {
		unmet := actions.Unmet(a.Rows[first-1].Needs, votes)
		fmt.Fprintf(w, "\nRow %d is still pending: %s.\n", first, display.Line(unmet))
	}
	review := &host.Review{Action: a}
	for _, warning := range review.ActionWarnings() {
		fmt.Fprintf(w, "\n%s\n", warning)
	}
	if risk := review.RejectionRisk(pending); risk != "" && a.Caution() == "" {
		fmt.Fprintf(w, "\n%s\n", risk)
	}
}

func writeDecisionCommands(w io.Writer, a *actions.Action, pending actions.RowSet, program string) {
	fmt.Fprintf(w, "\nTo decide %s (add --rows to decide only some):\n", pending.Phrase())
	fmt.Fprintf(w, "  %s actions approve %s --digest %s\n", program, a.ID, a.Digest)
	fmt.Fprintf(w, "  %s actions reject %s --reason TEXT\n", program, a.ID)
	if len(a.Rows) > 1 {
		fmt.Fprintln(w, "To leave some rows out, and let the others run:")
		fmt.Fprintf(w, "  %s actions skip %s --rows N --reason TEXT\n", program, a.ID)
	}
	if a.Replaces != nil && a.Replaces.Reads != nil {
		fmt.Fprintln(w, "If those reads differ every time, approve with --as-shown, which does not make them again.")
	}
}
