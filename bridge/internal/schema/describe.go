package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/drawbridge/drawbridge/bridge/internal/shape"
)

// A node is what can be read of a schema, for describing it. A part that has the wrong type is left out.
type node struct {
	Ref                 string `json:"$ref"`
	Type                any
	Description, Format string
	Pattern             string
	Const, Default      json.RawMessage
	Enum, Examples      []json.RawMessage
	Properties, Items   json.RawMessage
	PrefixItems         []json.RawMessage
	Required            []string
	AnyOf, OneOf, AllOf []json.RawMessage

	// properties has the Properties of each part that went into the node.
	properties []json.RawMessage

	Minimum, Maximum, ExclusiveMinimum, ExclusiveMaximum, MultipleOf *float64
	MinLength, MinItems                                              int
	MaxLength                                                        *int
}

const (
	maxDepth = 6
	// maxNodes bounds the parts that one description visits, since references can loop or multiply.
	maxNodes = 2000
	// It likewise parses no more than this many times the schema's text, and a little over.
	maxPasses = 16
)

// A reader follows references within one schema.
type reader struct {
	root         []byte
	nodes, bytes int
	patterns     patternBudget
}

func (r *reader) spent() bool {
	return r.nodes > maxNodes || r.bytes > min(maxPasses*len(r.root), 4*maxSize)+1<<16
}

// read returns a part with its references and allOf taken in, and its first alternative that is not null.
func (r *reader) read(text []byte) (n node) {
	for pending := [][]byte{text}; len(pending) > 0 && !r.spent(); pending = pending[1:] {
		var part node
		r.nodes, r.bytes = r.nodes+1, r.bytes+len(pending[0])
		_ = json.Unmarshal(pending[0], &part) // keep the fields that did fit
		earlier := n
		earlier.Required = slices.Clone(n.Required)
		_ = json.Unmarshal(pending[0], &n)
		n.Required = append(earlier.Required, part.Required...)
		if part.Properties != nil {
			n.properties = append(n.properties, part.Properties)
		}
		if earlier.Description != "" {
			n.Description = earlier.Description
		}
		if pointer, ok := strings.CutPrefix(part.Ref, "#"); ok {
			pending = append(pending, r.at(pointer))
		}
		for _, also := range part.AllOf {
			pending = append(pending, also)
		}
		for _, choice := range slices.Concat(part.AnyOf, part.OneOf) {
			if !bytes.Contains(choice, []byte(`"null"`)) || len(choice) > 20 {
				pending = append(pending, choice)
				break
			}
		}
	}
	return n
}

func (r *reader) at(pointer string) json.RawMessage {
	text := json.RawMessage(r.root)
	for name := range jsontext.Pointer(pointer).Tokens() {
		var object map[string]json.RawMessage
		if r.bytes += len(text); r.spent() {
			return nil
		}
		_ = json.Unmarshal(text, &object) // anything else leads nowhere
		text = object[name]
	}
	return text
}

// kind is the JSON Schema name of the node's first type besides null.
func (n node) kind() string {
	types, _ := n.Type.([]any)
	for _, t := range append(types, n.Type) {
		if name, _ := t.(string); name != "" && name != "null" {
			return name
		}
	}
	switch {
	case n.Properties != nil:
		return "object"
	case n.Items != nil:
		return "array"
	}
	return ""
}

// eachProperty visits the node's properties in order, each name once, until visit returns false.
func (n node) eachProperty(visit func(name string, value []byte) bool) {
	seen, more := map[string]bool{}, true
	for _, object := range n.properties {
		members(object, func(name string, value []byte) bool {
			if more && !seen[name] {
				seen[name], more = true, visit(name, value)
			}
			return more
		})
	}
}

func members(object []byte, visit func(name string, value []byte) bool) {
	dec := jsontext.NewDecoder(bytes.NewReader(object))
	if start, err := dec.ReadToken(); err != nil || start.Kind() != '{' {
		return
	}
	for dec.PeekKind() == '"' {
		token, err := dec.ReadToken()
		if err != nil {
			return
		}
		name := token.String()
		if value, err := dec.ReadValue(); err != nil || !visit(name, value) {
			return
		}
	}
}

// A Parameter is a top-level property of an input schema.
type Parameter struct {
	Name, Description string
	// Type is Python's name for it, or its few choices.
	Type     string
	Required bool
	Choices  []string
}

var pythonTypes = map[string]string{"string": "str", "integer": "int", "number": "float", "boolean": "bool", "array": "list", "object": "dict"}

const maxChoices = 60 // bytes, in a signature

// Parameters lists what it can read of a schema's properties, in the schema's order.
func Parameters(text []byte) (parameters []Parameter) {
	r := &reader{root: text}
	root := r.read(text)
	root.eachProperty(func(name string, value []byte) bool {
		n := r.read(value)
		p := Parameter{Name: name, Description: n.Description, Type: "Any", Required: slices.Contains(root.Required, name)}
		for _, choice := range n.Enum[:min(len(n.Enum), 100)] {
			p.Choices = append(p.Choices, Python(choice))
		}
		if choices := strings.Join(p.Choices, "|"); choices != "" && len(choices) <= maxChoices {
			p.Type = choices
		} else if known := pythonTypes[n.kind()]; known != "" {
			p.Type = known
		}
		parameters = append(parameters, p)
		return !r.spent()
	})
	return parameters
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
	var fields []string
	switch {
	case depth >= maxDepth || r.spent():
	case n.kind() == "array" && n.Items != nil:
		return "[" + r.shape(n.Items, depth+1) + "]"
	default:
		n.eachProperty(func(name string, value []byte) bool {
			mark := "?"
			if slices.Contains(n.Required, name) {
				mark = ""
			}
			fields = append(fields, fmt.Sprintf("%s%s: %s", Quote(name), mark, r.shape(value, depth+1)))
			return !r.spent()
		})
	}
	if fields != nil {
		return "{" + strings.Join(fields, ", ") + "}"
	} else if known := pythonTypes[n.kind()]; known != "" {
		return known
	}
	return "Any"
}

// Tree returns the shape of the values that a schema admits.
func Tree(text []byte) *shape.Shape { return (&reader{root: text}).tree(text, 0) }

func (r *reader) tree(text []byte, depth int) *shape.Shape {
	n, s := r.read(text), &shape.Shape{}
	if known := pythonTypes[n.kind()]; known != "" {
		s.Types = []string{known}
	}
	switch {
	case depth >= maxDepth || r.spent():
	case n.kind() == "array" && n.Items != nil:
		s.Items = r.tree(n.Items, depth+1)
	default:
		n.eachProperty(func(name string, value []byte) bool {
			if s.Fields == nil {
				s.Fields = map[string]*shape.Shape{}
			}
			s.Fields[name] = r.tree(value, depth+1)
			s.Fields[name].Optional = !slices.Contains(n.Required, name)
			return !r.spent()
		})
	}
	return s
}
