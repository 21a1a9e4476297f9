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

const maxResult = 300

// Action shows an action whole: what it will do, who asks, and every row.
func Action(w io.Writer, a *actions.Action) {
	fmt.Fprintf(w, "%s is %s: %s\n", a.ID, a.Status(), tools(a.Rows))
	fmt.Fprintf(w, "  Asked by %s %s, in %s\n", display.Line(a.Caller.Name), humanize.Time(a.CreatedAt), a.RunID)
	if status := a.Status(); status == actions.StatusPending || status == actions.StatusDecided {
		fmt.Fprintf(w, "  Expires %s\n", stamp(a.ExpiresAt))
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
	if batches := slices.CompactFunc(slices.Clone(a.Rows), func(a, b actions.Row) bool { return a.Batch == b.Batch }); len(batches) < len(a.Rows) {
		fmt.Fprintln(w, "  The rows of one batch are independent: each approved one is sent, even if another fails.")
	}
	if r := a.Replaces; r != nil {
		fmt.Fprintf(w, "  It replaces %s, because %s.\n", r.ActionID, display.Line(r.Reason))
		display.ChangedReads(w, r, "    ")
		if r.Dropped != "" {
			fmt.Fprintf(w, "  No longer asked for, from that plan: rows %s\n", r.Dropped)
		}
	}
	for n := range a.Rows {
		Row(w, a, n+1)
	}
	var outcomes []string
	for _, status := range []actions.RowStatus{actions.Succeeded, actions.Failed, actions.Unknown, actions.Executing,
		actions.Approved, actions.Pending, actions.Skipped, actions.Rejected, actions.Lapsed, actions.Expired, actions.Cancelled} {
		if rows := a.RowsWith(status); rows != nil {
			outcomes = append(outcomes, fmt.Sprintf("%s %s", rows.Phrase(), status))
		}
	}
	fmt.Fprintf(w, "\nIn all: %s\nDigest: %s (revision %d)\n", strings.Join(outcomes, "; "), a.Digest, a.Revision)
}

func tools(rows []actions.Row) string {
	var names []string
	counts := map[string]int{}
	for _, row := range rows {
		if counts[row.Tool]++; counts[row.Tool] == 1 {
			names = append(names, row.Tool)
		}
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

// Row shows one row.
func Row(w io.Writer, a *actions.Action, n int) {
	review := &host.Review{Action: a}
	row, state := a.Rows[n-1], a.States[n-1]
	facts := []string{string(state.Status)}
	if row.Line > 0 {
		facts = append(facts, fmt.Sprint("line ", row.Line))
	}
	if row.Batch != n || n < len(a.Rows) && a.Rows[n].Batch == n {
		facts = append(facts, fmt.Sprint("batch ", row.Batch))
	}
	if row.Class == "restricted_admin" {
		facts = append(facts, row.Class)
	}
	fmt.Fprintf(w, "\nRow %d  %s  (%s)\n", n, display.Line(row.Tool), strings.Join(facts, ", "))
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
	shown := review.Row(n)
	writeChange(w, shown)
	for _, warning := range append(review.ToolWarnings(row.Tool), shown.Warnings...) {
		fmt.Fprintf(w, "  Careful: %s\n", warning)
	}
	writeReceipt(w, shown)
}

func writeChange(w io.Writer, row *host.ReviewRow) {
	if edited := row.Edited(); edited != nil {
		fmt.Fprintf(w, "  Edited by %s:\n", display.Line(row.Edit.By))
		writeDifference(w, edited.Removed, edited.Added)
	}
	changed := row.Changed()
	switch {
	case row.Change == nil:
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
		fmt.Fprintf(w, "  %s by %s at %s, digest %.12s\n", row.Verdict(), display.Line(s.DecidedBy), stamp(s.DecidedAt), s.Digest)
	}
	if s.Attempts > 0 {
		fmt.Fprintf(w, "  Started %s, %s", stamp(s.StartedAt), display.Count(s.Attempts, "attempt"))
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
	pending, unknown := a.RowsWith(actions.Pending), a.RowsWith(actions.Unknown)
	switch {
	case pending != nil:
		if first := a.States[pending[0]-1]; first.Votes != nil {
			fmt.Fprintf(w, "\nRow %d is still pending: %s.\n", pending[0], display.Line(actions.Unmet(a.Rows[pending[0]-1].Needs, first.Votes)))
		}
		review := &host.Review{Action: a}
		for _, warning := range review.ActionWarnings() {
			fmt.Fprintf(w, "\n%s\n", warning)
		}
		if risk := review.RejectionRisk(pending); risk != "" && a.Caution() == "" {
			fmt.Fprintf(w, "\n%s\n", risk)
		}
		fmt.Fprintf(w, "\nTo decide %s (add --rows to decide only some):\n", pending.Phrase())
		fmt.Fprintf(w, "  %s actions approve %s --digest %s\n  %[1]s actions reject %[2]s --reason TEXT\n", program, a.ID, a.Digest)
		if len(a.Rows) > 1 {
			fmt.Fprintf(w, "To leave some rows out, and let the others run:\n  %s actions skip %s --rows N --reason TEXT\n", program, a.ID)
		}
		if a.Replaces != nil && a.Replaces.Reads != nil {
			fmt.Fprintln(w, "If those reads differ every time, approve with --as-shown, which does not make them again.")
		}
	case unknown != nil:
		fmt.Fprintf(w, "\nRow %d may or may not have taken effect. Check at its server, then run one of:\n", unknown[0])
		fmt.Fprintf(w, "  %s actions resolve %s --row %d --succeeded\n  %[1]s actions resolve %[2]s --row %[3]d --failed\n", program, a.ID, unknown[0])
	default:
		fmt.Fprintf(w, "\nA serving host continues a decided run by itself. To continue it here, or see how it ended:\n  %s runs resume %s\n", program, a.RunID)
	}
}
