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
	fmt.Fprintf(w, "%s since %s\n", display.Count(r.Runs, "run"), timestamp(r.Since))
	for _, l := range r.Limits {
		if len(asked) == 0 || asked[l.Name] != "" {
			writeLimit(w, l)
		}
	}
}

func writeLimit(w io.Writer, l host.LimitEvidence) {
	fmt.Fprintf(w, "\n%s: %s\n  %s", l.Name, cmp.Or(l.Value.Text, "none"), l.About)
	if l.Estimate {
		fmt.Fprint(w, " (an estimate)")
	}
	if l.Used == 0 {
		fmt.Fprintln(w, ": no run used any.")
	} else {
		fmt.Fprintf(w, ": median %s, 99th percentile %s, most %s.\n", l.Median.Text, l.P99.Text, l.Max.Text)
	}
	if l.InheritedBy != nil {
		fmt.Fprintf(w, "  With the runs of the profiles that inherit it: %s\n",
			display.Line(strings.Join(l.InheritedBy, ", ")))
	}
	writeHistogram(w, l)

	if l.Hit.Count > 0 {
		fmt.Fprintf(w, "  %s hit it.\n", display.Count(l.Hit.Count, "run"))
		writeRunIDs(w, l.Hit.IDs, l.Hit.Count)
	}
	if l.Suggested.Value > 0 {
		fmt.Fprintf(w, "  Suggested: %s\n", l.Suggested.Text)
	}
	if whatIf := l.WhatIf; whatIf != nil {
		fmt.Fprintf(w, "  %s\n", whatIf.Sentence)
		writeRunIDs(w, whatIf.Affected.IDs, whatIf.Affected.Count)
	}
}

func writeHistogram(w io.Writer, l host.LimitEvidence) {
	const width = 30
	for _, bucket := range l.Spread {
		if bucket.Runs > 0 {
			length := (bucket.Runs*width + l.Used - 1) / l.Used // rounded up, so that even one run shows
			fmt.Fprintf(w, "  ≤ %-8s %-*s %d\n", bucket.UpTo.Text, width, strings.Repeat("█", length), bucket.Runs)
		}
	}
}

func writeRunIDs(w io.Writer, ids []string, count int) {
	const most = 20
	for _, id := range ids[:min(len(ids), most)] {
		fmt.Fprintln(w, "   ", id)
	}
	if count > most {
		fmt.Fprintf(w, "    and %d more\n", count-most)
	}
}
