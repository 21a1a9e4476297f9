package render

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/sandbox"
)

// table writes one line of aligned cells for each item, or the text none if there are no items. Tabs separate the
// heading's columns.
func table[T any](w io.Writer, none, heading string, items []T, cells func(T) []string) {
	if len(items) == 0 {
		fmt.Fprintln(w, none)
		return
	}
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, heading)
	for _, item := range items {
		row := cells(item)
		for i := range row {
			row[i] = display.Line(row[i])
		}
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	_ = out.Flush() // the caller's writer keeps the error
}

// Actions lists actions.
func Actions(w io.Writer, list []host.ActionSummary) {
	table(w, "No actions.", "ACTION\tSTATUS\tASKED\tBY\tROWS", list, func(a host.ActionSummary) []string {
		var tools []string
		for _, name := range slices.Sorted(maps.Keys(a.Tools)) {
			tools = append(tools, fmt.Sprintf("%d × %s", a.Tools[name], name))
		}
		status := string(a.Status)
		if a.Counts[actions.Unknown] > 0 {
			status += " (a row is unknown)"
		}
		rows := actions.Clip(strings.Join(tools, ", "), 100)
		return []string{a.ID, status, humanize.Time(a.CreatedAt), a.Caller, rows}
	})
}

// Runs lists runs.
func Runs(w io.Writer, list []host.RunSummary) {
	table(w, "No runs.", "RUN\tSTATUS\tSTARTED\tBY\tACTION\tREASON", list, func(r host.RunSummary) []string {
		reason := actions.Clip(r.Reason, 60)
		return []string{r.RunID, string(r.Status), humanize.Time(r.CreatedAt), r.Caller, r.ActionID, reason}
	})
}

// Tokens lists tokens.
func Tokens(w io.Writer, list []host.Token) {
	table(w, "No tokens.", "TOKEN\tIDENTITY\tSTATE\tNOTE", list, func(t host.Token) []string {
		state := "until " + timestamp(t.ExpiresAt)
		if !t.RevokedAt.IsZero() {
			state = "revoked"
		} else if time.Now().After(t.ExpiresAt) {
			state = "expired"
		}
		return []string{t.ID, t.Identity, state, t.Note}
	})
}

// Secrets lists secrets.
func Secrets(w io.Writer, list []host.Secret) {
	table(w, "No secrets.", "SECRET\tSET", list, func(s host.Secret) []string {
		return []string{s.Name, timestamp(s.UpdatedAt)}
	})
}

// Tools lists tools.
func Tools(w io.Writer, list []bridge.Summary) {
	if len(list) == 0 {
		fmt.Fprintln(w, "No tools.")
	}
	for _, t := range list {
		fmt.Fprint(w, display.Line(t.ID+t.Signature))
		if t.NeedsApproval != nil && *t.NeedsApproval {
			fmt.Fprint(w, "  [needs approval]")
		}
		fmt.Fprintln(w)
		if t.Summary != "" {
			fmt.Fprintln(w, "   ", display.Line(t.Summary))
		}
	}
}

// Threads lists threads.
func Threads(w io.Writer, list []host.Thread) {
	const heading = "THREAD\tIDENTITY\tUSED\tSCRIPTS\tVARIABLES\tFILES\tBUSY WITH"
	table(w, "There are no threads.", heading, list, func(t host.Thread) []string {
		variables := config.Size(t.VariableBytes).String()
		files := fmt.Sprintf("%d, %s", t.FileCount, config.Size(t.FileBytes))
		return []string{t.Name, t.Caller, humanize.Time(t.UsedAt), fmt.Sprint(t.Scripts), variables, files, t.BusyWith}
	})
}

// Thread shows a thread with its files.
func Thread(w io.Writer, t *host.ThreadContents) {
	Threads(w, []host.Thread{t.Thread})
	if t.Lost != "" {
		fmt.Fprintf(w, "Its variables are gone, because %s.\n", t.Lost)
	}
	fmt.Fprintln(w)
	table(w, "It has no files.", "FILE\tSIZE", t.Files, func(f host.FileInfo) []string {
		return []string{f.Path, config.Size(f.Size).String()}
	})
}

// Interpreters lists interpreters, of which the first must be the one in use.
func Interpreters(w io.Writer, all []sandbox.Interpreter) {
	table(w, "", "NAME\tPYTHON\tBUILT WITH\tPATH", all, func(i sandbox.Interpreter) []string {
		return []string{i.Name, i.Version, i.Flags, i.Path}
	})
	for _, i := range all {
		if i.Problem != "" {
			fmt.Fprintf(w, "\n%s. Replace or delete that file.\n", display.Line(i.Problem))
		}
	}
	fmt.Fprintf(w, "\nScripts run on %s, since %s.\n", display.Line(all[0].Name), all[0].InUse)
	for _, name := range slices.Sorted(maps.Keys(all[0].Packages)) {
		fmt.Fprintln(w, " ", display.Line(name+" "+all[0].Packages[name]))
	}
}
