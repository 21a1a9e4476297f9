package mcpserver

import (
	"fmt"
	"io"
	"strings"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// maxQuestion bounds what a client is trusted to show whole. A longer plan is reviewed on its page.
const maxQuestion = 4000

// question shows every row that the person would approve, whole. It is empty if that takes too much room, or if the
// action has a past that only its page tells.
func question(review *host.Review) string {
	if review.Replaces != nil || review.Revision > 1 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Approve %s?\n", display.Count(len(review.Mine), "write"))
	tables := review.Summarise().Tables
	for _, table := range tables {
		if sentence := table.Sentence(); sentence != "" {
			fmt.Fprintln(&text, sentence)
		}
	}
	if review.Plan != nil && !review.Plan.Complete {
		text.WriteString("The script may ask for more afterwards.\n")
		display.Assumptions(&text, review.Plan, "")
	}
	for _, warning := range review.ActionWarnings() {
		fmt.Fprintln(&text, warning)
	}
	rows := make([]*host.ReviewRow, len(review.Rows))
	for _, table := range tables {
		for _, row := range table.All {
			rows[row.N-1] = row
		}
	}
	for _, n := range review.Mine {
		writeRow(&text, review, rows[n-1])
		if text.Len() > maxQuestion {
			return ""
		}
	}
	return text.String()
}

func writeRow(w io.Writer, review *host.Review, row *host.ReviewRow) {
	fmt.Fprintf(w, "\nRow %d: %s\n", row.N, display.Tool(row.Tool))
	display.Destination(w, row.Row, "  ")
	display.Arguments(w, row.Call, "    ")
	if row.Reason != "" {
		fmt.Fprintf(w, "  The agent says: %s\n", display.Quoted(row.Reason))
	}
	display.Effect(w, row.Effect, "  ")
	for _, mark := range row.Marks() {
		fmt.Fprintf(w, "  Unlike the rest: %s\n", mark)
	}
	if row.Diff != "" {
		display.Block(w, "  ", strings.TrimSuffix(row.Diff, "\n"), display.Line)
	}
	for _, warning := range append(review.ToolWarnings(row.Tool), row.Warnings...) {
		fmt.Fprintf(w, "  Careful: %s\n", warning)
	}
}
