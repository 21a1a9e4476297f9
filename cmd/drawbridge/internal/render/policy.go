package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host/display"
)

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

func writeNeeds(w io.Writer, needs []actions.Need, votes []actions.Vote) {
	for _, need := range needs {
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
