package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxRepeat  = 256
	maxExample = 16 << 10
)

var formats = map[string]string{
	"date": "2030-01-31", "date-time": "2030-01-31T09:00:00Z", "time": "09:00:00Z", "duration": "PT1H", "email": "user@example.com",
	"uri": "https://example.com", "url": "https://example.com", "hostname": "example.com", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1",
	"uuid": "00000000-0000-4000-8000-000000000000",
}

// Example returns the least arguments that it expects a schema to accept, as a JSON object. It leaves out the property omit.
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

func (r *reader) object(n node, depth int) []byte {
	var pairs [][]byte
	missing := slices.Clone(n.Required)
	add := func(name string, value []byte) bool {
		if slices.Contains(missing, name) {
			missing = slices.DeleteFunc(missing, func(other string) bool { return other == name })
			pairs = append(pairs, slices.Concat(quoteJSON(name), []byte(":"), r.example(name, value, depth+1)))
		}
		return !r.spent()
	}
	n.eachProperty(add)
	for len(missing) > 0 && add(missing[0], nil) { //nolint:revive // add does the work
	}
	return slices.Concat([]byte("{"), bytes.Join(pairs, []byte(",")), []byte("}"))
}

func (r *reader) example(name string, text []byte, depth int) []byte {
	n := r.read(text)
	kinds := map[string]string{"string": `"`, "integer": "0", "number": "0", "boolean": "tf", "array": "[", "object": "{", "": `"0tf[{`}[n.kind()]
	if n.Const != nil {
		return n.Const
	}
	for _, given := range slices.Concat(n.Enum, n.Examples, []json.RawMessage{n.Default}) {
		if len(given) > 0 && strings.ContainsRune(kinds, rune(jsontext.Value(given).Kind())) {
			return given
		}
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
	// One item shows the form, unless the schema nests itself.
	for want := min(n.MinItems, maxRepeat); !r.spent() && (len(items) < want || len(items) == 0 && n.Items != nil && depth < maxDepth); {
		items = append(items, r.example(name, n.Items, depth+1))
	}
	example := slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	r.bytes += len(example)
	return example
}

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
	runes := []rune(text + strings.Repeat("x", min(max(n.MinLength-len([]rune(text)), 0), maxRepeat)))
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

// Quote returns a Python string literal. Every escape that Go writes means the same in Python.
func Quote(s string) string { return fmt.Sprintf("%q", strings.ToValidUTF8(s, "\ufffd")) }

// Python writes JSON as a Python literal, so that nothing in it can be code.
func Python(value []byte) string {
	var out strings.Builder
	dec := jsontext.NewDecoder(bytes.NewReader(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		container, n := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		if err != nil {
			return out.String()
		}
		switch kind := token.Kind(); {
		case n == 0 || kind == '}' || kind == ']':
		case container == '{' && n%2 == 1:
			out.WriteString(": ")
		default:
			out.WriteString(", ")
		}
		switch word := map[jsontext.Kind]string{'t': "True", 'f': "False", 'n': "None"}[token.Kind()]; {
		case word != "":
			out.WriteString(word)
		case token.Kind() == '"':
			out.WriteString(Quote(token.String()))
		default:
			out.WriteString(token.String())
		}
	}
}
