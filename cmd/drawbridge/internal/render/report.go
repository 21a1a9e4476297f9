package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
)

// Printed is what a script printed, and then its result if it has one.
func Printed(r *host.Report) string {
	text := r.Stdout
	if len(r.Result) > 0 && string(r.Result) != "null" {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += string(r.Result) + "\n"
	}
	return text
}

// Streams shows all of a script's output.
func Streams(w io.Writer, r *host.Report) {
	for _, text := range []string{Printed(r), r.Stderr} {
		if text != "" {
			display.Block(w, "  ", strings.TrimSuffix(Output(text), "\n"), Output)
		}
	}
}

// Report says how a run stands, and what to do next. program is how to call Drawbridge.
func Report(w io.Writer, r *host.Report, program string) {
	switch e := r.Error; {
	case e == nil:
	case e.Traceback != "":
		fmt.Fprintln(w, strings.TrimSuffix(Output(e.Traceback), "\n"))
	default:
		fmt.Fprintf(w, "%s: %s\n", e.Kind, Output(e.Message))
	}
	if r.RunID == "" {
		return
	}
	fmt.Fprintf(w, "%s: %s", r.RunID, r.Status)
	if u := r.Usage; u != nil {
		fmt.Fprintf(w, " (%d ms of CPU, %s)", u.CPUMS, display.Count(u.ToolCalls, "call"))
	}
	fmt.Fprintln(w)
	for _, c := range r.Calls {
		fmt.Fprintf(w, "  %d × %s %s", c.Count, display.Line(c.Tool), c.Status)
		if c.ActionID != "" {
			fmt.Fprintf(w, " (%s, rows %s)", c.ActionID, actions.Clip(c.Rows, 40))
		}
		if c.EditedBy != "" {
			fmt.Fprintf(w, ", edited by %s", display.Line(c.EditedBy))
		}
		if c.Reason != "" {
			fmt.Fprintf(w, ": %s", display.Quoted(c.Reason))
		}
		fmt.Fprintln(w)
	}
	if t := r.Thread; t != nil {
		for _, f := range t.Files {
			fmt.Fprintf(w, "  wrote %s (%s)\n", display.Line(f.Path), config.Size(f.Size))
		}
		if t.Notice != "" {
			fmt.Fprintln(w, display.Line(t.Notice))
		}
	}
	if r.Redacted != "" {
		fmt.Fprintln(w, r.Redacted)
	}
	if r.Warning != "" {
		fmt.Fprintln(w, "warning:", display.Line(r.Warning))
	}
	switch a := cmp.Or(r.Action, &actions.Preview{}); {
	case a.Counts[actions.Unknown] > 0:
		fmt.Fprintf(w, "The outcome of a write is unknown. To settle it: %s actions show %s\n", program, a.ID)
	case a.Status == actions.StatusPending:
		if a.Plan != nil && a.Plan.Advice != "" {
			fmt.Fprintf(w, "%s %s.\n", display.Line(a.Plan.Outlook()), display.Line(a.Plan.Advice))
		}
		fmt.Fprintf(w, "To review it: %s actions show %s\n", program, a.ID)
		if a.ReviewURL != "" {
			fmt.Fprintln(w, "Or open", a.ReviewURL)
		}
	case r.Status == host.Running:
		fmt.Fprintf(w, "To continue it, or wait for it: %s runs resume %s\n", program, r.RunID)
	}
}
