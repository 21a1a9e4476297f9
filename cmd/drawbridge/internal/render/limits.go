package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// Limits shows the evidence on each limit or, if any were asked about, on those.
func Limits(w io.Writer, r host.LimitsReport, asked map[string]string) {
	if r.Runs == 0 {
		fmt.Fprintln(w, "There are no runs to learn from, in that time and profile.")
		return
	}
	fmt.Fprintf(w, "%s since %s\n", display.Count(r.Runs, "run"), stamp(r.Since))
	for _, l := range r.Limits {
		if len(asked) == 0 || asked[l.Name] != "" {
			limit(w, l)
		}
	}
}

func limit(w io.Writer, l host.LimitEvidence) {
	fmt.Fprintf(w, "\n%s: %s\n  %s", l.Name, cmp.Or(l.Value.Text, "none"), l.About)
	if l.Estimate {
		fmt.Fprint(w, " (an estimate)")
	}
	if l.Used == 0 {
		fmt.Fprintln(w, ": no run used any.")
	} else {
		fmt.Fprintf(w, ": median %s, 99th percentile %s, most %s.\n", l.Median.Text, l.P99.Text, l.Max.Text)
	}
	const width = 30
	for _, b := range l.Spread {
		if b.Runs > 0 {
			fmt.Fprintf(w, "  ≤ %-8s %-*s %d\n", b.UpTo.Text, width, strings.Repeat("█", (b.Runs*width+l.Used-1)/l.Used), b.Runs)
		}
	}
	if l.Hit.Count > 0 {
		fmt.Fprintf(w, "  %s hit it.\n", display.Count(l.Hit.Count, "run"))
		runIDs(w, l.Hit.IDs, l.Hit.Count)
	}
	if l.Suggested.Value > 0 {
		fmt.Fprintf(w, "  Suggested: %s\n", l.Suggested.Text)
	}
	if what := l.WhatIf; what != nil {
		fmt.Fprintf(w, "  %s\n", what.Sentence)
		runIDs(w, what.Affected.IDs, what.Affected.Count)
	}
}

func runIDs(w io.Writer, ids []string, count int) {
	const most = 20
	for _, id := range ids[:min(len(ids), most)] {
		fmt.Fprintln(w, "   ", id)
	}
	if count > most {
		fmt.Fprintf(w, "    and %d more\n", count-most)
	}
}
