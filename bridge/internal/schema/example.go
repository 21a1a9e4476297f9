package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxRepeat  = 256
	maxExample = 16 << 10
)

// formats has an example of each format of string.
var formats = map[string]string{
	"date":      "2030-01-31",
	"date-time": "2030-01-31T09:00:00Z",
	"time":      "09:00:00Z",
	"duration":  "PT1H",
	"email":     "user@example.com",
	"uri":       "https://example.com",
	"url":       "https://example.com",
	"hostname":  "example.com",
	"ipv4":      "192.0.2.1",
	"ipv6":      "2001:db8::1",
	"uuid":      "00000000-0000-4000-8000-000000000000",
}

// tokenKinds has the kinds of token with which a value of each type can start. With no type, any but null will do.
var tokenKinds = map[string]string{
	"string":  `"`,
	"integer": "0",
	"number":  "0",
	"boolean": "tf",
	"array":   "[",
	"object":  "{",
	"":        `"0tf[{`,
}

// Example returns the least arguments that it expects a schema to accept, as a JSON object. It leaves out the property
// named omit.
func Example(text []byte, omit string) []byte {
	r := &reader{root: text}
	root := r.read(text)
	root.Required = slices.DeleteFunc(root.Required, func(name string) bool { return name == omit })
	if example := r.object(root, 0); len(example) <= maxExample && json.Valid(example) {
		return example
	}
	return []byte("{}")
}

func quoteJSON(s string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return quoted
}

// object returns an example with just the required properties, in the schema's order.
func (r *reader) object(n node, depth int) []byte {
	var pairs [][]byte
	missing := slices.Clone(n.Required)
	add := func(name string, schema []byte) {
		missing = slices.DeleteFunc(missing, func(other string) bool { return other == name })
		pairs = append(pairs, slices.Concat(quoteJSON(name), []byte(":"), r.example(name, schema, depth+1)))
	}
	for name, schema := range n.eachProperty {
		if slices.Contains(missing, name) {
			add(name, schema)
		}
		if r.spent() {
			break
		}
	}
	// A schema may require a name that it does not describe.
	for len(missing) > 0 {
		add(missing[0], nil)
		if r.spent() {
			break
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(pairs, []byte(",")), []byte("}"))
}

// givenValue returns a value of the right type that the schema itself names, or nil.
func (n node) givenValue() []byte {
	if n.Const != nil {
		return n.Const
	}
	kinds := tokenKinds[n.kind()]
	for _, given := range slices.Concat(n.Enum, n.Examples, []json.RawMessage{n.Default}) {
		if len(given) > 0 && strings.ContainsRune(kinds, rune(jsontext.Value(given).Kind())) {
			return given
		}
	}
	return nil
}

// example returns a value for the property with a name and a schema.
func (r *reader) example(name string, schema []byte, depth int) []byte {
	n := r.read(schema)
	if given := n.givenValue(); given != nil {
		return given
	}
	switch kind := n.kind(); {
	case depth > 2*maxDepth || r.spent():
		return []byte("null")
	case kind == "object":
		return r.object(n, depth)
	case kind == "array":
		return r.array(name, n, depth)
	case kind == "boolean":
		return []byte("false")
	case kind == "integer", kind == "number":
		return strconv.AppendFloat(nil, n.number(), 'f', -1, 64)
	}
	return quoteJSON(n.text(name, &r.patterns))
}

func (r *reader) array(name string, n node, depth int) []byte {
	var items [][]byte
	if json.Unmarshal(n.Items, &n.PrefixItems) == nil { // the older way to write a tuple
		n.Items = nil
	}
	for _, item := range n.PrefixItems {
		items = append(items, r.example(name, item, depth+1))
	}

	want := min(n.MinItems, maxRepeat)
	if n.Items != nil && depth < maxDepth { // one item shows the form, unless the schema nests itself
		want = max(want, 1)
	}
	for len(items) < want && !r.spent() {
		items = append(items, r.example(name, n.Items, depth+1))
	}
	example := slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	r.bytes += len(example)
	return example
}

// number returns 1, or a number near it that is within the node's bounds.
func (n node) number() float64 {
	value := 1.0
	if n.Minimum != nil {
		value = max(value, math.Ceil(*n.Minimum))
	}
	if n.ExclusiveMinimum != nil {
		value = max(value, math.Floor(*n.ExclusiveMinimum)+1)
	}
	if n.MultipleOf != nil && *n.MultipleOf > 1 {
		value = math.Ceil(value / *n.MultipleOf) * *n.MultipleOf
	}
	if n.ExclusiveMaximum != nil && value >= *n.ExclusiveMaximum {
		value = *n.ExclusiveMaximum - 1
		if low := cmp.Or(n.ExclusiveMinimum, n.Minimum); low != nil && n.kind() == "number" {
			value = (*low + *n.ExclusiveMaximum) / 2
		}
	}
	if n.Maximum != nil {
		value = min(value, *n.Maximum)
	}
	return value
}

// text is a marked blank such as "<path>", unless the schema asks for a form.
func (n node) text(name string, budget *patternBudget) string {
	text, known := formats[n.Format]
	if !known {
		text = "<" + name + ">"
	}
	if pattern := budget.compile(n.Pattern); pattern != nil && !pattern.MatchString(text) {
		parsed, _ := syntax.Parse(n.Pattern, syntax.Perl) // it has compiled
		return matching(parsed)
	}
	padding := min(max(n.MinLength-utf8.RuneCountInString(text), 0), maxRepeat)
	runes := []rune(text + strings.Repeat("x", padding))
	if n.MaxLength != nil {
		runes = runes[:min(len(runes), max(*n.MaxLength, 0))]
	}
	return string(runes)
}

// matching returns a short text that a pattern matches.
func matching(re *syntax.Regexp) (text string) {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpCharClass:
		for _, usual := range "a1A" {
			for pair := range slices.Chunk(re.Rune, 2) {
				if pair[0] <= usual && usual <= pair[1] {
					return string(usual)
				}
			}
		}
		return string(re.Rune[:min(len(re.Rune), 1)])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return matching(re.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(matching(re.Sub[0]), re.Min)
	case syntax.OpConcat:
		for _, part := range re.Sub {
			text += matching(part)
		}
	}
	return text
}
