package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host/display"
)

// Inspection shows how each source's tools are treated. program is how to call Drawbridge.
func Inspection(w io.Writer, inspection bridge.Inspection, program string) {
	if len(inspection.Servers) == 0 && len(inspection.Warnings) == 0 {
		fmt.Fprintln(w, "The config has no servers, so scripts can call no tools.")
	}
	for _, server := range inspection.Servers {
		switch {
		case server.NeedsSignIn:
			fmt.Fprintf(w, "%s: NEEDS A SIGN-IN\n", display.Line(server.Name))
			display.Block(w, "  ", strings.TrimSpace(server.Error+"\n"+server.Advice), display.Line)
		case server.Error != "":
			fmt.Fprintf(w, "%s: FAILED\n", display.Line(server.Name))
			display.Block(w, "  ", server.Error, display.Line)
		case server.Kind == "gateway":
			fmt.Fprintf(w, "%s: its inventory was read\n", display.Line(server.Name))
		default:
			fmt.Fprintf(w, "%s: %s\n", display.Line(server.Name), display.Count(len(server.Tools), "tool"))
			fmt.Fprintf(w, "  Health: %s; %s.\n", server.Health, server.Finding())
		}
		if server.For != nil {
			fmt.Fprintln(w, "  For:", display.Line(strings.Join(server.For, ", ")))
		}
		if len(server.Tools) > 0 && !server.NeedsSignIn {
			table(w, "", "  TOOL\tPATH\tCLASS\tWHY", server.Tools, toolCells)
		}
		if server.Account != "" && !server.NeedsSignIn {
			fmt.Fprintln(w, "  Signed in to:", display.Line(server.Account))
		}
		if server.SignedOut != nil {
			fmt.Fprintln(w, "  Yet to sign in:", display.Line(strings.Join(server.SignedOut, ", ")))
		}
		for _, warning := range server.Warnings {
			fmt.Fprintln(w, "  WARNING:", display.Line(warning))
		}
		if server.Suggestions != nil {
			fmt.Fprintln(w, "  To show reviewers what a write will change, you could put these under its tools:")
		}
		for _, suggestion := range server.Suggestions {
			fmt.Fprintln(w, "   ", display.Line(suggestion))
		}
		writeChangedTools(w, server.Tools, program)
		fmt.Fprintln(w)
	}
	for _, warning := range inspection.Warnings {
		fmt.Fprintln(w, "WARNING:", display.Line(warning))
	}
}

func toolCells(t bridge.ToolReport) []string {
	why := t.Why
	if t.Rules != nil {
		why += "; but see the rules " + strings.Join(t.Rules, ", ")
	}
	why = strings.TrimSuffix(why+"; "+t.Note, "; ")
	return []string{"  " + t.Tool, t.Path, string(t.Class), why}
}

// writeChangedTools shows each definition that has changed, and the command that accepts it.
func writeChangedTools(w io.Writer, tools []bridge.ToolReport, program string) {
	for _, t := range tools {
		if t.Change == nil {
			continue
		}
		fmt.Fprintf(w, "\n  %s has changed. %s\n", display.Line(t.Tool), t.ChangeSummary())
		display.Block(w, "  ", strings.TrimSpace(t.Change.Diff), display.Line)
		accept := Command("tools", "accept", t.Tool, "--digest", t.Change.Digest)
		fmt.Fprintf(w, "  To accept the change: %s %s\n", program, accept)
	}
}

// Explanation says what would become of a call, and why.
func Explanation(w io.Writer, e bridge.Explanation) {
	if e.Class != "" {
		fmt.Fprintf(w, "Class: %s (%s)\n", e.Class, e.Why)
	}
	for _, step := range e.Verdict.Steps {
		fmt.Fprintf(w, "The rule %s %s\n", display.Quoted(step.Rule), display.Line(step.Result))
	}
	switch e.Outcome {
	case "refused":
		fmt.Fprintln(w, "Refused:", display.Line(e.Error))
	case "direct":
		fmt.Fprintln(w, "Direct: it runs at once.")
	case "allowed":
		fmt.Fprintln(w, "Allowed: it runs with no review, and at most once.")
	default:
		fmt.Fprintln(w, "Gated: it waits for approval.")
		writeNeeds(w, e.Verdict.Needs, nil)
	}
}

// writeNeeds says who must approve a row, and who has so far.
func writeNeeds(w io.Writer, needs []actions.Need, votes []actions.Vote) {
	for _, need := range needs {
		// A need's text starts with "the", which takes a capital here.
		fmt.Fprintf(w, "  T%s\n", display.Line(need.String()[1:]))
	}
	var names []string
	for _, vote := range votes {
		names = append(names, display.Line(vote.By))
	}
	if names != nil {
		fmt.Fprintf(w, "  Approved so far by %s\n", strings.Join(names, ", "))
	}
}
