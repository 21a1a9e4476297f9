package render

import (
	"cmp"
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
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/sandbox"
)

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
		return []string{a.ID, status, humanize.Time(a.CreatedAt), a.Caller, actions.Clip(strings.Join(tools, ", "), 100)}
	})
}

// Runs lists runs.
func Runs(w io.Writer, list []host.RunSummary) {
	table(w, "No runs.", "RUN\tSTATUS\tSTARTED\tBY\tACTION\tREASON", list, func(r host.RunSummary) []string {
		return []string{r.RunID, string(r.Status), humanize.Time(r.CreatedAt), r.Caller, r.ActionID, actions.Clip(r.Reason, 60)}
	})
}

// Audit lists audit records.
func Audit(w io.Writer, list []audit.Record) {
	table(w, "No records.", "SEQ\tTIME\tACTOR\tEVENT\tOUTCOME\tRUN\tDETAIL", list, func(r audit.Record) []string {
		detail := []string{r.Tool, actions.Clip(cmp.Or(r.Error, r.Arguments, r.Reason), 80)}
		if r.Rows != "" {
			detail = slices.Insert(detail, 0, r.ActionID, "rows", actions.Clip(r.Rows, 40))
		}
		if r.LookAhead {
			detail = append(detail, "(look-ahead)")
		}
		return []string{fmt.Sprint(r.Seq), stamp(r.Time), r.Actor, string(r.Event), r.Outcome, r.RunID,
			strings.Join(slices.DeleteFunc(detail, func(s string) bool { return s == "" }), " ")}
	})
}

// Tokens lists tokens.
func Tokens(w io.Writer, list []host.Token) {
	table(w, "No tokens.", "TOKEN\tIDENTITY\tSTATE\tNOTE", list, func(t host.Token) []string {
		state := "until " + stamp(t.ExpiresAt)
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
	table(w, "No secrets.", "SECRET\tSET", list, func(s host.Secret) []string { return []string{s.Name, stamp(s.UpdatedAt)} })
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
		if fmt.Fprintln(w); t.Summary != "" {
			fmt.Fprintln(w, "   ", display.Line(t.Summary))
		}
	}
}

// Inspection shows how each source's tools are treated. program is how to call Drawbridge.
func Inspection(w io.Writer, inspection bridge.Inspection, program string) {
	if len(inspection.Servers)+len(inspection.Warnings) == 0 {
		fmt.Fprintln(w, "The config has no servers, so scripts can call no tools.")
	}
	for _, server := range inspection.Servers {
		if server.Error != "" {
			fmt.Fprintf(w, "%s: FAILED\n", display.Line(server.Name))
			display.Block(w, "  ", server.Error, display.Line)
		} else if server.Kind == "gateway" {
			fmt.Fprintf(w, "%s: its inventory was read\n", display.Line(server.Name))
		} else {
			fmt.Fprintf(w, "%s: %s\n", display.Line(server.Name), display.Count(len(server.Tools), "tool"))
			table(w, "", "  TOOL\tPATH\tCLASS\tWHY", server.Tools, func(t bridge.ToolReport) []string {
				if t.Rules != nil {
					t.Why += "; but see the rules " + strings.Join(t.Rules, ", ")
				}
				return []string{"  " + t.Tool, t.Path, string(t.Class), strings.TrimSuffix(t.Why+"; "+t.Note, "; ")}
			})
		}
		for _, warning := range server.Warnings {
			fmt.Fprintln(w, "  WARNING:", display.Line(warning))
		}
		for _, t := range server.Tools {
			if t.Change != nil {
				fmt.Fprintf(w, "\n  %s has changed:\n", display.Line(t.Tool))
				display.Block(w, "  ", strings.TrimSpace(t.Change.Diff), display.Line)
				accept := Command("tools", "accept", t.Tool, "--digest", t.Change.Digest)
				fmt.Fprintf(w, "  To accept the change: %s %s\n", program, accept)
			}
		}
		fmt.Fprintln(w)
	}
	for _, warning := range inspection.Warnings {
		fmt.Fprintln(w, "WARNING:", display.Line(warning))
	}
}

// Threads lists threads.
func Threads(w io.Writer, list []host.Thread) {
	table(w, "There are no threads.", "THREAD\tIDENTITY\tUSED\tSCRIPTS\tVARIABLES\tFILES\tBUSY WITH", list, func(t host.Thread) []string {
		return []string{t.Name, t.Caller, humanize.Time(t.UsedAt), fmt.Sprint(t.Scripts), config.Size(t.VariableBytes).String(),
			fmt.Sprintf("%d, %s", t.FileCount, config.Size(t.FileBytes)), t.BusyWith}
	})
}

// Thread shows one with its files.
func Thread(w io.Writer, t *host.ThreadContents) {
	if Threads(w, []host.Thread{t.Thread}); t.Lost != "" {
		fmt.Fprintf(w, "Its variables are gone, because %s.\n", t.Lost)
	}
	fmt.Fprintln(w)
	table(w, "It has no files.", "FILE\tSIZE", t.Files, func(f host.FileInfo) []string { return []string{f.Path, config.Size(f.Size).String()} })
}

// Interpreters lists them. The first is in use.
func Interpreters(w io.Writer, all []sandbox.Interpreter) {
	table(w, "", "NAME\tPYTHON\tBUILT WITH\tPATH", all, func(i sandbox.Interpreter) []string { return []string{i.Name, i.Version, i.Flags, i.Path} })
	for _, i := range all {
		if i.Problem != "" {
			fmt.Fprintf(w, "\n%s. Replace or delete that file.\n", display.Line(i.Problem))
		}
	}
	fmt.Fprintf(w, "\nScripts run on %s, since %s.\n", display.Line(all[0].Name), all[0].InUse)
}
