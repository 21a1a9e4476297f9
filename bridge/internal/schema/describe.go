package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/bridge/internal/shape"
)

// A Parameter is a top-level property of an input schema.
type Parameter struct {
	Name, Description string
	// Type is Python's name for it, or its few choices.
	Type     string
	Required bool
	Choices  []string
}

var pythonTypes = map[string]string{
	"string":  "str",
	"integer": "int",
	"number":  "float",
	"boolean": "bool",
	"array":   "list",
	"object":  "dict",
}

const (
	// maxChoices is how many of an enum's values are read.
	maxChoices = 100
	// maxChoicesText is how many bytes those may take in a signature.
	maxChoicesText = 60
)

// pythonType is Python's name for the node's type.
func (n node) pythonType() string { return cmp.Or(pythonTypes[n.kind()], "Any") }

// Parameters lists what it can read of a schema's properties, in the schema's order.
func Parameters(text []byte) (parameters []Parameter) {
	r := &reader{root: text}
	root := r.read(text)
	for name, schema := range root.eachProperty {
		parameters = append(parameters, r.read(schema).parameter(name, slices.Contains(root.Required, name)))
		if r.spent() {
			break
		}
	}
	return parameters
}

func (n node) parameter(name string, required bool) Parameter {
	p := Parameter{Name: name, Description: n.Description, Type: n.pythonType(), Required: required}
	for _, choice := range n.Enum[:min(len(n.Enum), maxChoices)] {
		p.Choices = append(p.Choices, Python(choice))
	}
	if choices := strings.Join(p.Choices, "|"); choices != "" && len(choices) <= maxChoicesText {
		p.Type = choices
	}
	return p
}

// Signature reads like "(path: str, head?: int)". Required parameters come first, so that a cut keeps them.
func Signature(parameters []Parameter) string {
	var required, optional []string
	for _, p := range parameters {
		if p.Required {
			required = append(required, p.Name+": "+p.Type)
		} else {
			optional = append(optional, p.Name+"?: "+p.Type)
		}
	}
	return "(" + strings.Join(append(required, optional...), ", ") + ")"
}

// Shape describes the values that a schema admits, as in `{"id": int, "tags"?: [str]}`.
func Shape(text []byte) string { return (&reader{root: text}).shape(text, 0) }

func (r *reader) shape(text []byte, depth int) string {
	n := r.read(text)
	if depth >= maxDepth || r.spent() {
		return n.pythonType()
	}
	if n.isList() {
		return "[" + r.shape(n.Items, depth+1) + "]"
	}

	var fields []string
	for name, schema := range n.eachProperty {
		mark := "?"
		if slices.Contains(n.Required, name) {
			mark = ""
		}
		fields = append(fields, fmt.Sprintf("%s%s: %s", Quote(name), mark, r.shape(schema, depth+1)))
		if r.spent() {
			break
		}
	}
	if fields == nil {
		return n.pythonType()
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// Tree returns the shape of the values that a schema admits.
func Tree(text []byte) *shape.Shape { return (&reader{root: text}).tree(text, 0) }

func (r *reader) tree(text []byte, depth int) *shape.Shape {
	n := r.read(text)
	s := &shape.Shape{}
	if known := pythonTypes[n.kind()]; known != "" {
		s.Types = []string{known}
	}
	if depth >= maxDepth || r.spent() {
		return s
	}
	if n.isList() {
		s.Items = r.tree(n.Items, depth+1)
		return s
	}

	for name, schema := range n.eachProperty {
		field := r.tree(schema, depth+1)
		field.Optional = !slices.Contains(n.Required, name)
		if s.Fields == nil {
			s.Fields = map[string]*shape.Shape{}
		}
		s.Fields[name] = field
		if r.spent() {
			break
		}
	}
	return s
}
