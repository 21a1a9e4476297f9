package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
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
	// maxPasses bounds what one description parses: this many times the schema's text, and a little over.
	maxPasses = 16
)

// A reader follows references within one schema.
type reader struct {
	root []byte
	// nodes and bytes count the work so far.
	nodes, bytes int
	patterns     patternBudget
}

// spent reports whether the reader has done all the work that it may.
func (r *reader) spent() bool {
	maxBytes := min(maxPasses*len(r.root), 4*maxSize) + 1<<16
	return r.nodes > maxNodes || r.bytes > maxBytes
}

// read returns a part with its references and allOf taken in, and its first alternative that is not null.
func (r *reader) read(text []byte) node {
	var n node
	pending := []json.RawMessage{text}
	for len(pending) > 0 && !r.spent() {
		next := pending[0]
		pending = pending[1:]
		r.nodes++
		r.bytes += len(next)

		part := n.merge(next)
		if pointer, isLocal := strings.CutPrefix(part.Ref, "#"); isLocal {
			pending = append(pending, r.at(pointer))
		}
		pending = append(pending, part.AllOf...)
		for _, choice := range slices.Concat(part.AnyOf, part.OneOf) {
			if !isNullType(choice) {
				pending = append(pending, choice)
				break
			}
		}
	}
	return n
}

// merge lays one more part over the node, and returns that part by itself. The required names and the properties add
// up, and the first description stays.
func (n *node) merge(text []byte) (part node) {
	description := n.Description
	required := slices.Clone(n.Required) // Unmarshal would write over it

	// After an error, the fields that did fit are kept.
	_ = json.Unmarshal(text, &part)
	_ = json.Unmarshal(text, n)

	n.Description = cmp.Or(description, n.Description)
	n.Required = append(required, part.Required...)
	if part.Properties != nil {
		n.properties = append(n.properties, part.Properties)
	}
	return part
}

// isNullType reports whether a schema says little more than {"type": "null"}.
func isNullType(text []byte) bool { return bytes.Contains(text, []byte(`"null"`)) && len(text) <= 20 }

// at returns the part of the schema at a JSON Pointer, or nil.
func (r *reader) at(pointer string) json.RawMessage {
	text := json.RawMessage(r.root)
	for name := range jsontext.Pointer(pointer).Tokens() {
		r.bytes += len(text)
		if r.spent() {
			return nil
		}
		var object map[string]json.RawMessage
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

func (n node) isList() bool { return n.kind() == "array" && n.Items != nil }

// eachProperty yields the name and schema of each of the node's properties, in order, and each name once.
func (n node) eachProperty(yield func(name string, schema []byte) bool) {
	seen := map[string]bool{}
	for _, object := range n.properties {
		for name, schema := range members(object) {
			if seen[name] {
				continue
			}
			seen[name] = true
			if !yield(name, schema) {
				return
			}
		}
	}
}

// members yields those of a JSON object, in order, as far as they can be read.
func members(object []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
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
			value, err := dec.ReadValue()
			if err != nil || !yield(name, value) {
				return
			}
		}
	}
}
