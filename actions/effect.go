package actions

import "fmt"

// An Effect is what a row is likely to change, as the host has worked it out from reads. It only helps a reviewer:
// what is approved and sent is the row's call. Its texts are the caller's data, and are not escaped.
type Effect struct {
	Kind EffectKind `json:"kind"`
	// Records are those that the row touches. RecordsOmitted counts others that it names, and that are not shown.
	Records        []Record `json:"records,omitempty"`
	RecordsOmitted int      `json:"records_omitted,omitempty"`
	// Changes has each field that the row sets to another value.
	Changes []FieldChange `json:"changes,omitempty"`
	// Caveat, if set, says why the old values may not hold when the row is sent.
	Caveat string `json:"caveat,omitempty"`
	// Unread, if set, says why the tool's declared read gave no record.
	Unread string `json:"unread,omitempty"`
	// Covers names the arguments that the effect accounts for in full.
	Covers []string `json:"covers,omitempty"`
	// Renewed says that the row had been approved, and that its declared read then gave something else.
	Renewed bool `json:"renewed,omitempty"`
}

// An EffectKind says what a row does to its records.
type EffectKind string

// The kinds of [Effect].
const (
	Changes        EffectKind = "changes"
	ChangesNothing EffectKind = "changes_nothing"
	Deletes        EffectKind = "deletes"
	// Concerns is for a row whose records are known, but not what becomes of them.
	Concerns EffectKind = "concerns"
)

// A Record is something that a row touches, as a read gave it.
type Record struct {
	// Kind is a noun, such as "ticket". It may be empty.
	Kind string `json:"kind,omitempty"`
	// ID is the value by which the row names it, and Name what a person would call it, if that is another.
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// Holds has some of its fields, and HoldsOmitted counts the others that would have been shown.
	Holds        []Field `json:"holds,omitempty"`
	HoldsOmitted int     `json:"holds_omitted,omitempty"`
	// From is nil if the record is known only from the row's own arguments.
	From *Origin `json:"from,omitempty"`
}

// String reads like `ticket 5102 "Printer jam"`.
func (r Record) String() string {
	text := r.Kind
	if text != "" && r.ID != "" {
		text += " "
	}
	text += r.ID
	if r.Name != "" {
		text += fmt.Sprintf(" %q", r.Name)
	}
	return text
}

// A Field is a name, and the start of its value as JSON.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// An Origin is the read that old values are from.
type Origin struct {
	Tool string `json:"tool_name"`
	// Arguments is the start of their JSON.
	Arguments string `json:"arguments"`
	// Line is the script's. It is 0 for the read that the owner has declared, which the host makes.
	Line int `json:"line,omitempty"`
}

// A FieldChange has either two short values as JSON, or the edits of a long one.
type FieldChange struct {
	Field string `json:"field"`
	Was   string `json:"was,omitempty"`
	Now   string `json:"now,omitempty"`
	TextDiff
}

// A TextDiff has the distinct edits that turn one text into another, in the order in which each first occurs.
type TextDiff struct {
	Edits []TextEdit `json:"edits,omitempty"`
	// EditsOmitted counts the distinct edits past those.
	EditsOmitted int `json:"edits_omitted,omitempty"`
}

// A TextEdit is some words that become others. Was or Now is empty where words are only added or removed.
type TextEdit struct {
	Was string `json:"was"`
	Now string `json:"now"`
	// Setting is the name of the setting on whose line the edit is, in a text such as a config file.
	Setting string `json:"setting,omitempty"`
	// Count is how often this edit is made. Line, Before and After place the first, in the old text.
	// Line is 0 if only a part of that text is known.
	Count  int    `json:"count"`
	Line   int    `json:"line"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Cut says that Was or Now has only its start.
	Cut bool `json:"cut,omitempty"`
}
