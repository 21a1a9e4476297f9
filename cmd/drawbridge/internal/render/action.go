package render

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// maxScriptLines bounds the lines of the script that an action's header shows, and maxScriptLine each of them.
const (
	maxScriptLines = 5
	maxScriptLine  = 120
)

// statusOrder is the order in which an action's summary lists its rows.
var statusOrder = []actions.RowStatus{
	actions.Succeeded, actions.Failed, actions.Unknown, actions.Executing, actions.Approved, actions.Pending,
	actions.Skipped, actions.Rejected, actions.Lapsed, actions.Expired, actions.Cancelled,
}

// Action shows what an action will change, who asks, and its rows. Unless isFull is set, it folds a long plan, and
// leaves out a long value whose changes it shows. code is the run's script, or "". It returns the rows of which it
// shows nothing.
func Action(w io.Writer, a *host.Review, code string, isFull bool) (unseen actions.RowSet) {
	summary := a.Summarise()
	fmt.Fprintf(w, "%s is %s: %s\n", a.ID, a.Status(), countTools(a.Rows))
	writeSummary(w, summary.Tables)
	if len(summary.Odd) > 0 {
		fmt.Fprintf(w, "  Unlike the rest: %s\n", actions.Clip(summary.Odd.Phrase(), maxResult))
	}
	writeHeader(w, a.Action, summary.Reason)
	writeScriptLines(w, a.Rows, code)

	rows := rowWriter{w: w, review: a, reason: summary.Reason, isFull: isFull}
	rows.isFolded = !isFull && len(a.Rows) > maxUnfolded
	rows.all(summary.Tables)
	if rows.hasLeftOut {
		fmt.Fprintln(w, "\nNot every row or value is printed here. `actions show --full` has them all.")
	}

	var outcomes []string
	for _, status := range statusOrder {
		if rows := a.RowsWith(status); rows != nil {
			outcomes = append(outcomes, fmt.Sprintf("%s %s", rows.Phrase(), status))
		}
	}
	fmt.Fprintf(w, "\nIn all: %s\nDigest: %s (revision %d)\n", strings.Join(outcomes, "; "), a.Digest, a.Revision)
	return rows.unseen
}

// writeSummary says what each tool's rows change, and which of them change something else than most.
func writeSummary(w io.Writer, tables []*host.ReviewTable) {
	for _, table := range tables {
		if sentence := table.Sentence(); sentence != "" {
			fmt.Fprintf(w, "  %s\n", sentence)
		}
		for _, group := range table.OddGroups() {
			rows := strings.TrimSuffix(actions.Clip(group.Rows.Phrase(), maxScriptLine)+", "+group.Subject(), ", ")
			fmt.Fprintf(w, "    %s: %s\n", rows, group.Change)
		}
	}
}

var lineBreak = regexp.MustCompile(`\r\n?|\n`)

// writeScriptLines shows the first few lines of the script that ask for rows.
func writeScriptLines(w io.Writer, rows []actions.Row, code string) {
	lines := lineBreak.Split(code, -1)
	shown := map[int]bool{}
	for _, row := range rows {
		if code == "" || row.Line < 1 || row.Line > len(lines) || shown[row.Line] || len(shown) == maxScriptLines {
			continue
		}
		shown[row.Line] = true
		text := actions.Clip(strings.TrimSpace(lines[row.Line-1]), maxScriptLine)
		fmt.Fprintf(w, "  The script's line %d: %s\n", row.Line, display.Line(text))
	}
}

// writeHeader shows what holds for all of an action's rows. reason is the agent's, if all rows have the same.
func writeHeader(w io.Writer, a *actions.Action, reason string) {
	status := a.Status()
	fmt.Fprintf(w, "  Asked by %s %s, in %s\n", display.Line(a.Caller.Name), humanize.Time(a.CreatedAt), a.RunID)
	if status == actions.StatusPending || status == actions.StatusDecided {
		fmt.Fprintf(w, "  Expires %s\n", timestamp(a.ExpiresAt))
	}
	if reason != "" {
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
