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
	writeError(w, r)
	if r.RunID == "" {
		return
	}

	fmt.Fprintf(w, "%s: %s", r.RunID, r.Status)
	if usage := r.Usage; usage != nil {
		fmt.Fprintf(w, " (%d ms of CPU, %s)", usage.CPUMS, display.Count(usage.ToolCalls, "call"))
	}
	fmt.Fprintln(w)
	writeCalls(w, r)
	for _, image := range r.Images {
		name := cmp.Or(display.Line(image.Name), "a chart")
		fmt.Fprintf(w, "  drew %s (%d × %d), which --json gives as a PNG\n", name, image.Width, image.Height)
	}

	if thread := r.Thread; thread != nil {
		for _, file := range thread.Files {
			fmt.Fprintf(w, "  wrote %s (%s)\n", display.Line(file.Path), config.Size(file.Size))
		}
		if thread.Notice != "" {
			fmt.Fprintln(w, display.Line(thread.Notice))
		}
	}
	if r.Redacted != "" {
		fmt.Fprintln(w, r.Redacted)
	}
	if r.Warning != "" {
		fmt.Fprintln(w, "warning:", display.Line(r.Warning))
	}
	writeNextStep(w, r, program)
}

func writeError(w io.Writer, r *host.Report) {
	if r.Error == nil {
		return
	}
	if r.Error.Traceback != "" {
		fmt.Fprintln(w, strings.TrimSuffix(Output(r.Error.Traceback), "\n"))
		return
	}
	fmt.Fprintf(w, "%s: %s\n", r.Error.Kind, Output(r.Error.Message))
}

func writeCalls(w io.Writer, r *host.Report) {
	for _, call := range r.Calls {
		fmt.Fprintf(w, "  %d × %s %s", call.Count, display.Line(call.Tool), call.Status)
		if call.ActionID != "" {
			fmt.Fprintf(w, " (%s, rows %s)", call.ActionID, actions.Clip(call.Rows, 40))
		}
		if call.EditedBy != "" {
			fmt.Fprintf(w, ", edited by %s", display.Line(call.EditedBy))
		}
		if call.Reason != "" {
			fmt.Fprintf(w, ": %s", display.Quoted(call.Reason))
		}
		fmt.Fprintln(w)
	}
}

// writeNextStep gives the command that takes a run further, unless the run has ended.
func writeNextStep(w io.Writer, r *host.Report, program string) {
	action := cmp.Or(r.Action, &actions.Preview{})
	switch {
	case action.Counts[actions.Unknown] > 0:
		fmt.Fprintf(w, "The outcome of a write is unknown. To settle it: %s actions show %s\n", program, action.ID)
	case action.Status == actions.StatusPending:
		if plan := action.Plan; plan != nil && plan.Advice != "" {
			fmt.Fprintf(w, "%s %s.\n", display.Line(plan.Outlook()), display.Line(plan.Advice))
		}
		fmt.Fprintf(w, "To review it: %s actions show %s\n", program, action.ID)
		if action.ReviewURL != "" {
			fmt.Fprintln(w, "Or open", action.ReviewURL)
		}
	case r.Status == host.Running:
		fmt.Fprintf(w, "To continue it, or wait for it: %s runs resume %s\n", program, r.RunID)
	}
}
