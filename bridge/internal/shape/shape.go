// Package shape learns what a tool's results look like: their keys and types, and never their values.
//
// A key that may itself be data, such as an id, is not kept either. The package has no state, and [Merge] changes
// neither of its shapes, so shapes may be shared between goroutines.
package shape

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	maxDepth  = 6
	maxItems  = 20 // of a list, that are looked at
	maxFields = 50
	maxText   = 2000
)

// A Shape is all the forms that one place has been seen to take.
type Shape struct {
	// Types are Python's names, in order.
	Types  []string          `json:"types,omitempty"`
	Items  *Shape            `json:"items,omitempty"`
	Fields map[string]*Shape `json:"fields,omitempty"`
	// Others is the shape of the values under keys that are data themselves.
	Others *Shape `json:"others,omitempty"`
	// Optional says that this field was once absent.
	Optional bool `json:"optional,omitempty"`
}

// isTable reports whether an object maps names to things of one kind, and is not a record.
// mostlyData says that at least half of its keys are known to be data.
func (s *Shape) isTable(mostlyData bool) bool {
	return len(s.Fields) > maxFields || mostlyData && s.fieldsAreLikeOthers() || s.fieldsAreAlikeRecords()
}

// fieldsAreLikeOthers reports whether every field has the types of the values under keys that are data.
func (s *Shape) fieldsAreLikeOthers() bool {
	if s.Others == nil {
		return false
	}
	for _, field := range s.Fields {
		if !slices.Equal(field.Types, s.Others.Types) {
			return false
		}
	}
	return true
}

// fieldsAreAlikeRecords reports whether there are several fields, and all are objects with the same keys.
func (s *Shape) fieldsAreAlikeRecords() bool {
	forms := map[string]bool{}
	for _, field := range s.Fields {
		forms[strings.Join(slices.Sorted(maps.Keys(field.Fields)), " ")] = true
	}
	return len(s.Fields) >= 2 && len(forms) == 1 && !forms[""]
}

// fieldsHaveOneType reports whether there are fields, and all have the same types.
func (s *Shape) fieldsHaveOneType() bool {
	types := map[string]bool{}
	for _, field := range s.Fields {
		types[strings.Join(field.Types, " ")] = true
	}
	return len(types) == 1
}

// hideKeys takes every key to be data, and merges the fields into Others.
func (s *Shape) hideKeys() {
	for _, key := range slices.Sorted(maps.Keys(s.Fields)) {
		others := *Merge(s.Others, s.Fields[key]) // a copy, since Merge may return the field itself
		others.Optional = false
		s.Others = &others
	}
	s.Fields = nil
}

// Merge returns the shape that covers both, and changes neither. Either may be nil.
func Merge(a, b *Shape) *Shape {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	types := slices.Concat(a.Types, b.Types)
	slices.Sort(types)
	fields, anyShared := mergeFields(a, b)
	s := &Shape{
		Types:    slices.Compact(types),
		Items:    Merge(a.Items, b.Items),
		Fields:   fields,
		Others:   Merge(a.Others, b.Others),
		Optional: a.Optional || b.Optional,
	}

	// Keys that differ from one result to the next, over values of one type, are data.
	bothHaveFields := len(a.Fields) > 0 && len(b.Fields) > 0
	keysAreData := bothHaveFields && !anyShared && s.fieldsHaveOneType()
	if keysAreData || s.isTable(!bothHaveFields) {
		s.hideKeys()
	}
	return s
}

// mergeFields returns the fields of both shapes, and whether they have any in common. A field that only one of two
// objects has is optional.
func mergeFields(a, b *Shape) (fields map[string]*Shape, anyShared bool) {
	fields = map[string]*Shape{}
	bothObjects := slices.Contains(a.Types, "dict") && slices.Contains(b.Types, "dict")
	keys := slices.Collect(maps.Keys(a.Fields))
	keys = slices.AppendSeq(keys, maps.Keys(b.Fields))
	for _, key := range keys {
		field := *Merge(a.Fields[key], b.Fields[key])
		inBoth := a.Fields[key] != nil && b.Fields[key] != nil
		if inBoth {
			anyShared = true
		} else if bothObjects {
			field.Optional = true
		}
		fields[key] = &field
	}
	return fields, anyShared
}

// String reads like `{"items": [{"id": int, "note"?: str | None}], "totals": {str: float}}`.
// It shows as many levels as fit in a short text.
func (s *Shape) String() string {
	for depth := maxDepth; ; depth-- {
		if text := s.text(depth); len(text) <= maxText || depth == 1 {
			return text
		}
	}
}

// text describes the shape down to a depth.
func (s *Shape) text(depth int) string {
	var forms []string
	for _, kind := range s.Types {
		forms = append(forms, s.textAs(kind, depth))
	}
	if len(forms) > 1 && forms[0] == "None" { // Python writes it last
		forms = append(forms[1:], "None")
	}
	return strings.Join(forms, " | ")
}

// textAs describes the shape as one of its types.
func (s *Shape) textAs(kind string, depth int) string {
	switch {
	case depth <= 0:
		return kind
	case kind == "list" && s.Items != nil:
		return "[" + s.Items.text(depth-1) + "]"
	case kind == "dict" && (len(s.Fields) > 0 || s.Others != nil):
		return "{" + s.fieldsText(depth-1) + "}"
	}
	return kind
}

func (s *Shape) fieldsText(depth int) string {
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(s.Fields)) {
		mark := ": "
		if s.Fields[key].Optional {
			mark = "?: "
		}
		fields = append(fields, strconv.Quote(key)+mark+s.Fields[key].text(depth))
	}
	if s.Others != nil {
		fields = append(fields, "str: "+s.Others.text(depth))
	}
	return strings.Join(fields, ", ")
}
