package shape

import (
	"bytes"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// A field's name is a short identifier. It has no run of digits, as an id does, and no long run of capitals and digits.
var (
	identifier = regexp.MustCompile(`^[$@_]{0,2}[A-Za-z][A-Za-z0-9_-]{0,39}$`)
	idLike     = regexp.MustCompile(`\d.*\d|^[A-Z0-9-]{3,}$`)
	commonName = regexp.MustCompile(`(?i)sha256|base64|iso8601|^url$`)
)

var pythonTypes = map[jsontext.Kind]string{
	'{': "dict",
	'[': "list",
	'"': "str",
	'0': "int",
	't': "bool",
	'f': "bool",
	'n': "None",
}

// Of returns the shape of a result. A key that the call's arguments hold as a value is taken
// to be data.
func Of(result, arguments []byte) *Shape {
	in := bytes.NewBuffer(result) // the decoder reads a Buffer in place
	r := reader{
		dec:   jsontext.NewDecoder(in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
		given: stringValues(arguments),
	}
	return r.value()
}

// stringValues returns the strings in a JSON text that are not names.
func stringValues(text []byte) map[string]bool {
	values := map[string]bool{}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return values
		}
		container, tokensRead := dec.StackIndex(dec.StackDepth())
		isName := container == '{' && tokensRead%2 == 1
		if token.Kind() == '"' && !isName {
			values[token.String()] = true
		}
	}
}

// A reader takes the shape of a result. It ignores the decoder's errors, and stops where it gets no further.
type reader struct {
	dec *jsontext.Decoder
	// given has the strings that the call's arguments hold.
	given map[string]bool
	// lastMember is the offset before the latest member of a list or an object.
	lastMember int64
}

// more reports whether the present list or object has another member.
func (r *reader) more() bool {
	offset := r.dec.InputOffset()
	if isStuck := offset == r.lastMember; isStuck {
		return false
	}
	r.lastMember = offset
	const invalid jsontext.Kind = 0
	kind := r.dec.PeekKind()
	return kind != '}' && kind != ']' && kind != invalid
}

func (r *reader) value() *Shape {
	kind := r.dec.PeekKind()
	s := &Shape{Types: []string{pythonTypes[kind]}}
	mayDescend := r.dec.StackDepth() < maxDepth
	switch {
	case kind == '[' && mayDescend:
		r.readItems(s)
	case kind == '{' && mayDescend:
		r.readFields(s)
	default:
		value, _ := r.dec.ReadValue()
		if kind == '0' && bytes.ContainsAny(value, ".eE") {
			s.Types[0] = "float"
		}
	}
	return s
}

func (r *reader) readItems(s *Shape) {
	_, _ = r.dec.ReadToken()
	for n := 0; r.more(); n++ {
		if n < maxItems {
			s.Items = Merge(s.Items, r.value())
		} else {
			_ = r.dec.SkipValue()
		}
	}
	_, _ = r.dec.ReadToken()
}

func (r *reader) readFields(s *Shape) {
	_, _ = r.dec.ReadToken()
	dataKeys := 0
	for n := 0; r.more(); n++ {
		token, _ := r.dec.ReadToken()
		key := token.String()
		switch {
		case n > maxFields:
			_ = r.dec.SkipValue()
		case r.isFieldName(key):
			if s.Fields == nil {
				s.Fields = map[string]*Shape{}
			}
			s.Fields[key] = r.value()
		default:
			s.Others = Merge(s.Others, r.value())
			dataKeys++
		}
	}
	_, _ = r.dec.ReadToken()

	if s.isTable(dataKeys >= len(s.Fields)) {
		s.hideKeys()
	}
}

// isFieldName reports whether a key seems to be part of the result's form, and not data.
func (r *reader) isFieldName(key string) bool {
	if r.given[key] || !identifier.MatchString(key) {
		return false
	}
	return !idLike.MatchString(commonName.ReplaceAllString(key, ""))
}
