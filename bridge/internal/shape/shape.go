// Package shape learns what a tool's results look like: their keys and types, and never their values.
package shape

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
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

// A field's name is a short identifier. It has no run of digits, as an id does, and no long run of capitals and digits.
var (
	identifier = regexp.MustCompile(`^[$@_]{0,2}[A-Za-z][A-Za-z0-9_-]{0,39}$`)
	idLike     = regexp.MustCompile(`\d.*\d|^[A-Z0-9-]{3,}$`)
	commonName = regexp.MustCompile(`(?i)sha256|base64|iso8601|^url$`)
)

// Of returns the shape of a JSON result. A key that the call's arguments hold as a value is taken to be data.
func Of(result, arguments []byte) *Shape {
	given := map[string]bool{}
	for dec := jsontext.NewDecoder(bytes.NewBuffer(arguments)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		if kind, n := dec.StackIndex(dec.StackDepth()); token.Kind() == '"' && (kind != '{' || n%2 == 0) {
			given[token.String()] = true
		}
	}
	in := bytes.NewBuffer(result) // which the decoder reads in place
	return read(jsontext.NewDecoder(in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), given)
}

func more(dec *jsontext.Decoder) bool { return !strings.ContainsRune("}]\x00", rune(dec.PeekKind())) }

func read(dec *jsontext.Decoder, given map[string]bool) *Shape {
	kind := dec.PeekKind()
	s := &Shape{Types: []string{map[jsontext.Kind]string{'{': "dict", '[': "list", '"': "str", '0': "int", 't': "bool", 'f': "bool", 'n': "None"}[kind]}}
	if kind != '{' && kind != '[' || dec.StackDepth() >= maxDepth {
		if value, _ := dec.ReadValue(); kind == '0' && bytes.ContainsAny(value, ".eE") {
			s.Types[0] = "float"
		}
		return s
	}
	_, _ = dec.ReadToken() // after any fault, more is false
	others := 0
	for n := 0; more(dec); n++ {
		key := ""
		if kind == '{' {
			token, _ := dec.ReadToken()
			key = token.String()
		}
		switch {
		case kind == '[' && n >= maxItems, n > maxFields:
			_ = dec.SkipValue()
		case kind == '[':
			s.Items = Merge(s.Items, read(dec, given))
		case identifier.MatchString(key) && !idLike.MatchString(commonName.ReplaceAllString(key, "")) && !given[key]:
			if s.Fields == nil {
				s.Fields = map[string]*Shape{}
			}
			s.Fields[key] = read(dec, given)
		default:
			s.Others, others = Merge(s.Others, read(dec, given)), others+1
		}
	}
	_, _ = dec.ReadToken()
	if s.isTable(others >= len(s.Fields)) {
		s.hideKeys()
	}
	return s
}

// isTable reports whether an object maps names to things of one kind, and is not a record.
// mostlyData says that at least half of its keys are known to be data.
func (s *Shape) isTable(mostlyData bool) bool {
	forms := map[string]bool{}
	for _, field := range s.Fields {
		forms[strings.Join(slices.Sorted(maps.Keys(field.Fields)), " ")] = true
	}
	sameAsOthers := mostlyData && s.Others != nil && !slices.ContainsFunc(slices.Collect(maps.Values(s.Fields)), func(f *Shape) bool { return !slices.Equal(f.Types, s.Others.Types) })
	return len(s.Fields) > maxFields || sameAsOthers || len(s.Fields) >= 2 && len(forms) == 1 && !forms[""]
}

func (s *Shape) hideKeys() {
	for _, key := range slices.Sorted(maps.Keys(s.Fields)) {
		s.Others = Merge(s.Others, s.Fields[key])
		s.Others = &Shape{Types: s.Others.Types, Items: s.Others.Items, Fields: s.Others.Fields, Others: s.Others.Others}
	}
	s.Fields = nil
}

// Merge returns the shape that covers both, and changes neither. Either may be nil.
func Merge(a, b *Shape) *Shape {
	if a == nil {
		return b
	} else if b == nil {
		return a
	}
	s := &Shape{Types: slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Types, b.Types)))),
		Items: Merge(a.Items, b.Items), Others: Merge(a.Others, b.Others), Optional: a.Optional || b.Optional, Fields: map[string]*Shape{}}
	shared, bothObjects := false, slices.Contains(a.Types, "dict") && slices.Contains(b.Types, "dict")
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(a.Fields)), maps.Keys(b.Fields)) {
		field, inBoth := *Merge(a.Fields[key], b.Fields[key]), a.Fields[key] != nil && b.Fields[key] != nil
		field.Optional = field.Optional || bothObjects && !inBoth
		s.Fields[key], shared = &field, shared || inBoth
	}
	// Keys that differ from one result to the next, over values of one type, are data.
	types := map[string]bool{}
	for _, field := range s.Fields {
		types[strings.Join(field.Types, " ")] = true
	}
	if !shared && len(a.Fields) > 0 && len(b.Fields) > 0 && len(types) == 1 || s.isTable(len(a.Fields) == 0 || len(b.Fields) == 0) {
		s.hideKeys()
	}
	return s
}

// String reads like `{"items": [{"id": int, "note"?: str | None}], "totals": {str: float}}`.
func (s *Shape) String() string {
	for depth := maxDepth; ; depth-- {
		if text := s.text(depth); len(text) <= maxText || depth == 1 {
			return text
		}
	}
}

func (s *Shape) text(depth int) string {
	var forms []string
	for _, kind := range s.Types {
		switch {
		case kind == "list" && s.Items != nil && depth > 0:
			kind = "[" + s.Items.text(depth-1) + "]"
		case kind == "dict" && (len(s.Fields) > 0 || s.Others != nil) && depth > 0:
			var fields []string
			for _, key := range slices.Sorted(maps.Keys(s.Fields)) {
				mark := ": "
				if s.Fields[key].Optional {
					mark = "?: "
				}
				fields = append(fields, strconv.Quote(key)+mark+s.Fields[key].text(depth-1))
			}
			if s.Others != nil {
				fields = append(fields, "str: "+s.Others.text(depth-1))
			}
			kind = "{" + strings.Join(fields, ", ") + "}"
		}
		forms = append(forms, kind)
	}
	if len(forms) > 1 && forms[0] == "None" {
		forms = append(forms[1:], "None")
	}
	return strings.Join(forms, " | ")
}
