package display

import (
	"fmt"
	"io"

	"github.com/drawbridge/drawbridge/actions"
)

// Origin says which read old values are from, as in "get_ticket on crm {"id":5}, at line 3".
func Origin(from *actions.Origin) string {
	if from == nil {
		return "the row's own arguments"
	}
	read := Tool(from.Tool)
	if from.Arguments != "{}" {
		read += " " + Line(from.Arguments)
	}
	if from.Line == 0 {
		return read + ", which the owner has declared"
	}
	return fmt.Sprintf("%s, at line %d", read, from.Line)
}

// Verb says what an effect does to its records, as in "Deletes".
func Verb(kind actions.EffectKind) string {
	switch kind {
	case actions.Changes:
		return "Changes"
	case actions.ChangesNothing:
		return "Changes nothing in"
	case actions.Deletes:
		return "Deletes"
	}
	return "Concerns"
}

// Effect shows what a row will change as plain text. The effect may be nil.
func Effect(w io.Writer, e *actions.Effect, indent string) {
	if e == nil {
		return
	}
	if e.Unread != "" {
		fmt.Fprintf(w, "%sWhat it changes could not be read: %s\n", indent, Line(e.Unread))
	}
	inner := indent + "  "
	for _, record := range e.Records {
		fmt.Fprintf(w, "%s%s %s (from %s)\n", indent, Verb(e.Kind), Line(record.String()), Origin(record.From))
		for _, field := range record.Holds {
			fmt.Fprintf(w, "%s%s is %s\n", inner, Line(field.Name), Line(field.Value))
		}
		if record.HoldsOmitted > 0 {
			fmt.Fprintf(w, "%sand %d more\n", inner, record.HoldsOmitted)
		}
	}
	if e.RecordsOmitted > 0 {
		fmt.Fprintf(w, "%sIt names %s, of which nothing is known\n", indent, Count(e.RecordsOmitted, "more record"))
	}
	for _, change := range e.Changes {
		Change(w, change, inner)
	}
	if e.Caveat != "" {
		fmt.Fprintf(w, "%sThe old values may not hold by then, since %s\n", indent, e.Caveat)
	}
}

// Change shows a field's old value beside its new one. All that it quotes is quoted, so none of it can pass for ours.
func Change(w io.Writer, change actions.FieldChange, indent string) {
	field := indent + Line(change.Field)
	if change.Edits == nil {
		fmt.Fprintf(w, "%s: %s → %s\n", field, Line(change.Was), Line(change.Now))
	}
	for _, edit := range change.Edits {
		fmt.Fprint(w, field)
		if edit.Line > 0 {
			fmt.Fprintf(w, ", line %d", edit.Line)
		}
		fmt.Fprintf(w, ": %s → %s", Quoted(edit.Was), Quoted(edit.Now))
		if edit.Before != "" || edit.After != "" {
			fmt.Fprintf(w, ", in %s", Quoted(edit.Before+edit.Now+edit.After))
		}
		if edit.Count > 1 {
			fmt.Fprintf(w, " (%d times)", edit.Count)
		}
		fmt.Fprintln(w)
	}
	if change.EditsOmitted > 0 {
		fmt.Fprintf(w, "%s: and %s\n", field, Count(change.EditsOmitted, "other edit"))
	}
}
