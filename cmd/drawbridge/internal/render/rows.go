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

const (
	// maxUnfolded is how many rows a plan can have before it is folded, and how many of a tool it then shows.
	maxUnfolded = 10
	// maxResult is how much of a row's result is shown.
	maxResult = 300
)

// A rowWriter shows the rows of one review.
type rowWriter struct {
	w      io.Writer
	review *host.Review
	// reason is that of every row, if they all have the same.
	reason string
	// isFull prints every value, and isFolded only some of the rows.
	isFull, isFolded bool
	// hasLeftOut says that some row or value has not been printed.
	hasLeftOut bool
	// unseen has the rows that are neither printed nor stood for by one that is.
	unseen actions.RowSet
}

// Row shows row n of an action in full.
func Row(w io.Writer, review *host.Review, n int) {
	out := rowWriter{w: w, review: review, isFull: true}
	out.row(review.Row(n))
}

// all shows the rows in their order, or if they are folded a tool at a time.
func (out *rowWriter) all(tables []*host.ReviewTable) {
	if out.isFolded {
		for _, table := range tables {
			out.table(table)
		}
		return
	}
	var rows []*host.ReviewRow
	for _, table := range tables {
		rows = append(rows, table.All...)
	}
	slices.SortFunc(rows, func(a, b *host.ReviewRow) int { return a.N - b.N })
	for _, row := range rows {
		out.row(row)
	}
}

// table shows one row for each fold, and then a few of the other rows, with those first that stand out.
func (out *rowWriter) table(table *host.ReviewTable) {
	for _, group := range table.Groups {
		if folded := group.FoldedRows(); len(folded) > 0 {
			fmt.Fprintf(out.w, "\n%s (%s) make the same change, to: %s\nThe first of them is:",
				display.Count(len(folded), "row"), actions.Clip(numbersOf(folded).String(), maxResult), recordsOf(folded))
			out.row(folded[0])
			out.hasLeftOut = true
		}
	}

	var notable, plain []*host.ReviewRow
	for _, row := range table.All {
		switch {
		case row.Fold != nil:
		case isPlain(row):
			plain = append(plain, row)
		default:
			notable = append(notable, row)
		}
	}
	rows := slices.Concat(notable, plain)
	rank := func(row *host.ReviewRow) int { // rows that wait for a decision come first
		if row.Status == actions.Pending {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(rows, func(a, b *host.ReviewRow) int { return rank(a) - rank(b) })
	for _, row := range rows[:min(len(rows), maxUnfolded)] {
		out.row(row)
	}
	if len(rows) > maxUnfolded {
		rest := rows[maxUnfolded:]
		fmt.Fprintf(out.w, "\nNot shown: %s of %s (%s)", display.Count(len(rest), "more row"),
			display.Line(table.Tool), actions.Clip(numbersOf(rest).String(), maxResult))
		if hidden := slices.DeleteFunc(slices.Clone(rest), isPlain); len(hidden) > 0 {
			fmt.Fprintf(out.w, ", of which %d stand out", len(hidden))
		}
		out.unseen = append(out.unseen, numbersOf(rest)...)
		fmt.Fprintln(out.w)
		out.hasLeftOut = true
	}
}

func isPlain(row *host.ReviewRow) bool {
	return !row.Odd && row.Warnings == nil && row.Note == "" && row.Edit == nil
}

// recordsOf lists the identifiers of the first of some folded rows' records.
func recordsOf(rows []*host.ReviewRow) string {
	const maxListed = 50
	var ids []string
	for _, row := range rows[:min(len(rows), maxListed)] {
		ids = append(ids, display.Line(row.Effect.Records[0].ID))
	}
	if len(rows) > maxListed {
		ids = append(ids, fmt.Sprintf("and %d more", len(rows)-maxListed))
	}
	return strings.Join(ids, ", ")
}

func numbersOf(rows []*host.ReviewRow) (numbers actions.RowSet) {
	for _, row := range rows {
		numbers = append(numbers, row.N)
	}
	slices.Sort(numbers)
	return numbers
}

func (out *rowWriter) row(row *host.ReviewRow) {
	w := out.w
	facts := strings.Join(rowFacts(out.review.Action, row.N), ", ")
	fmt.Fprintf(w, "\nRow %d  %s  (%s)\n", row.N, display.Line(row.Tool), facts)
	display.Destination(w, row.Row, "  ")
	out.arguments(row)
	display.Effect(w, row.Effect, "  ")

	isShownAsEffect := row.Effect != nil && row.Effect.Changes != nil && out.isFolded
	if row.Diff != "" && !isShownAsEffect {
		fmt.Fprintln(w, "  What it changes:")
		display.Block(w, "    ", strings.TrimSuffix(row.Diff, "\n"), display.Line)
	}
	if row.KeyPlace != "" {
		fmt.Fprintf(w, "  Drawbridge adds the effect key %s as %s\n", row.EffectKey, display.Line(row.KeyPlace))
	}
	if row.Reason != "" && out.reason == "" {
		fmt.Fprintf(w, "  The agent's reason: %s\n", display.Quoted(row.Reason))
	}
	if row.Status == actions.Pending {
		writeNeeds(w, row.Needs, row.Votes)
	}

	writeChange(w, row)
	for _, mark := range row.Marks() {
		fmt.Fprintf(w, "  Unlike the rest: %s\n", mark)
	}
	for _, warning := range append(out.review.ToolWarnings(row.Tool), row.Warnings...) {
		fmt.Fprintf(w, "  Careful: %s\n", warning)
	}
	writeReceipt(w, row)
}

// arguments leaves out a long value if the row's effect shows all that it changes.
func (out *rowWriter) arguments(row *host.ReviewRow) {
	if len(row.All) == 0 {
		fmt.Fprintln(out.w, "    (no arguments)")
	}
	for _, cell := range row.All {
		if cell.Folded && cell.Covered && !out.isFull {
			size, _ := cell.Magnitude()
			fmt.Fprintf(out.w, "    %s: (%s, of which only the changes are shown)\n", cell.Name, humanize.IBytes(uint64(size)))
			out.hasLeftOut = true
			continue
		}
		for _, leaf := range cell.Leaves {
			leaf.Write(out.w, "    ")
		}
	}
	if row.IsFilled {
		fmt.Fprintln(out.w, "  These are as they were sent, with the values from earlier rows.")
	}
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

// writeChange shows how a row differs from what it was before an edit, and from its counterpart in a replaced plan.
func writeChange(w io.Writer, row *host.ReviewRow) {
	if edited := row.Edited(); edited != nil {
		fmt.Fprintf(w, "  Edited by %s:\n", display.Line(row.Edit.By))
		writeDifference(w, edited)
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
		writeDifference(w, changed)
	default:
		fmt.Fprintf(w, "  The same as row %d of the earlier plan\n", row.Change.Row)
	}
}

func writeDifference(w io.Writer, difference *host.Difference) {
	for _, text := range difference.Texts {
		display.Change(w, text, "    ")
	}
	for _, leaf := range difference.Removed {
		leaf.Write(w, "    - ")
	}
	for _, leaf := range difference.Added {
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
	if s.DecidedBy != "" && len(s.Votes) > 1 {
		for _, vote := range s.Votes {
			fmt.Fprintf(w, "    %s at %s\n", display.Line(vote.By), timestamp(vote.At))
		}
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
