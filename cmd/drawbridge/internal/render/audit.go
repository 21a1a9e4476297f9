package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// Audit lists audit records. The trails that a search has found come last, where a terminal leaves them in view.
func Audit(w io.Writer, list []host.AuditMatch) {
	table(w, "No records.", "SEQ\tTIME\tACTOR\tEVENT\tOUTCOME\tRUN\tDETAIL", list, func(m host.AuditMatch) []string {
		when := ""
		if m.Event != audit.Damaged {
			when = timestamp(m.Time)
		}
		return []string{fmt.Sprint(m.Seq), when, m.Actor, string(m.Event), m.Outcome, m.RunID, auditDetail(m.Record)}
	})
	for _, match := range list {
		for _, trail := range match.Trails {
			writeTrail(w, trail)
		}
	}
}

func auditDetail(r audit.Record) string {
	var parts []string
	if r.Rows != "" {
		parts = append(parts, r.ActionID, "rows", actions.Clip(r.Rows, 40))
	}
	parts = append(parts, r.Tool, actions.Clip(cmp.Or(r.Error, r.Arguments, r.Reason), 80))
	if r.LookAhead {
		parts = append(parts, "(look-ahead)")
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return strings.Join(parts, " ")
}

func writeTrail(w io.Writer, trail host.AuditTrail) {
	fmt.Fprintf(w, "\nRow %d of %s, in %s: %s\n",
		trail.Row, display.Line(trail.ActionID), display.Line(trail.RunID), display.Line(trail.Tool))
	for _, record := range trail.Records {
		fmt.Fprintf(w, "  %s  %s (record %d)\n", timestamp(record.Time), display.Line(record.Step()), record.Seq)
		for _, detail := range []string{record.Arguments, record.Reason, record.Error} {
			if detail != "" {
				fmt.Fprintf(w, "    %s\n", display.Line(detail))
			}
		}
	}
}

// AuditLine writes one line of an export, in which nothing acts on a terminal.
func AuditLine(w io.Writer, line host.AuditLine) error {
	text, err := json.Marshal(line)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, display.Escaped(string(text), display.Acts))
	return err
}
