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
	Required          bool
	Choices           []string
}

var pythonTypes = map[string]string{
	"string":  "str",
	"integer": "int",
	"number":  "float",
	"boolean": "bool",
	"array":   "list",
	"object":  "dict",
}

// maxChoices is how many of an enum's values are read.
const maxChoices = 100

// pythonType is Python's name for the node's type.
func (n node) pythonType() string { return cmp.Or(pythonTypes[n.kind()], "Any") }

// Parameters lists what it can read of a schema's properties, in the schema's order.
func Parameters(text []byte) (parameters []Parameter) {
	r := &reader{root: text}
	root := r.read(text)
	for name, schema := range root.eachProperty {
		n := r.read(schema)
		parameters = append(parameters, Parameter{
			Name:        name,
			Description: n.Description,
			Required:    slices.Contains(root.Required, name),
			Choices:     n.choices(),
		})
		if r.spent() {
			break
		}
	}
	return parameters
}

// choices returns the values of an enum, as Python.
func (n node) choices() (choices []string) {
	for _, choice := range n.Enum[:min(len(n.Enum), maxChoices)] {
		choices = append(choices, Python(choice))
	}
	return choices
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
