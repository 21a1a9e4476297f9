package display

import (
	"fmt"
	"io"

	"github.com/drawbridge/drawbridge/actions"
)

// Assumptions lists what a plan assumes, each under the script's line.
func Assumptions(w io.Writer, plan *actions.Plan, indent string) {
	line := 0
	for _, assumption := range plan.Assumptions {
		if assumption.Line != line {
			line = assumption.Line
			fmt.Fprintf(w, "%sLine %d: %s\n", indent, line, Line(assumption.Source))
		}
		fmt.Fprintf(w, "%s  assumes that %s\n", indent, Line(assumption.Text))
	}
	if plan.AssumptionsOmitted > 0 {
		fmt.Fprintf(w, "%sIt makes %s.\n", indent, Count(plan.AssumptionsOmitted, "more assumption"))
	}
}

// ChangedReads lists the reads whose answers have changed since the plan that an action replaces.
func ChangedReads(w io.Writer, replaced *actions.Replaced, indent string) {
	for _, read := range replaced.Reads {
		fmt.Fprintf(w, "%sThe read at line %d has changed: %s %s\n",
			indent, read.Line, Line(read.Tool), Line(read.Arguments))
		for _, difference := range read.Differences {
			fmt.Fprintf(w, "%s  %s\n", indent, Line(difference.String()))
		}
	}
	if replaced.ReadsOmitted > 0 {
		fmt.Fprintf(w, "%sAnd %s.\n", indent, Count(replaced.ReadsOmitted, "more changed read"))
	}
}

// Destination writes the HTTP request that a row becomes and the account that it uses, if it has either.
func Destination(w io.Writer, row *actions.Row, indent string) {
	if row.Request != "" {
		fmt.Fprintf(w, "%sRequest: %s\n", indent, Line(row.Request))
	}
	if row.Account != "" {
		fmt.Fprintf(w, "%sAccount: %s\n", indent, Line(row.Account))
	}
}
