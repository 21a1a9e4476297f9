package schema

import (
	"encoding/json"
	"slices"
	"strings"
)

// MaxSignature is the length, in bytes, that a signature gives up nested fields to stay within.
const MaxSignature = 400

// maxChoicesText is how many bytes an enum's values may take in a signature.
const maxChoicesText = 60

// A detail says how much a signature shows of nested objects.
type detail struct {
	// required and optional are how many levels of objects are opened in a field of that kind.
	required, optional int
	// hidesOptional leaves out the optional fields of nested objects.
	hidesOptional bool
	// hidesAlternatives shows only the first type of a union.
	hidesAlternatives bool
}

// details are tried in turn, from the most to the least, until a signature is short enough.
var details = []detail{
	{required: 3, optional: 3},
	{required: 2, optional: 1},
	{required: 2},
	{required: 1},
	{required: 2, hidesOptional: true},
	{required: 1, hidesOptional: true},
	{},
	{hidesAlternatives: true},
}

func (d detail) inside() detail {
	d.required--
	d.optional--
	return d
}

// forOptional is the detail for an optional field, in which even what is required counts as optional.
func (d detail) forOptional() detail {
	d.required = d.optional
	return d
}

// Signature reads like "(path: str, edits: [{old: str, new: str}], dry?: bool)". It leaves out the parameter named
// omit. Required fields come first, so that a cut keeps them.
func Signature(text []byte, omit string) (signature string) {
	for _, d := range details {
		r := &reader{root: text}
		required, optional := r.fields(r.read(text), d, omit)
		signature = "(" + strings.Join(append(required, optional...), ", ") + ")"
		if len(signature) <= MaxSignature && !r.spent() {
			break
		}
	}
	return signature
}

func (r *reader) fields(object node, d detail, omit string) (required, optional []string) {
	for name, schema := range object.eachProperty {
		switch {
		case r.spent():
			return required, optional
		case name == omit && omit != "":
		case slices.Contains(object.Required, name):
			required = append(required, name+": "+r.fieldType(schema, d))
		default:
			optional = append(optional, name+"?: "+r.fieldType(schema, d.forOptional()))
		}
	}
	return required, optional
}

// fieldType is Python's name for a type, with the items of a list and as many fields as the detail allows.
func (r *reader) fieldType(schema []byte, d detail) string {
	n := r.read(schema)
	lists := 0
	for ; n.isList() && len(n.alternatives()) < 2 && lists < maxDepth; lists++ {
		n = r.read(n.Items)
	}
	return strings.Repeat("[", lists) + r.itemType(n, d) + strings.Repeat("]", lists)
}

func (r *reader) itemType(n node, d detail) string {
	alternatives := n.alternatives()
	if len(alternatives) < 2 {
		return r.singleType(n, d)
	}
	if d.hidesAlternatives {
		return r.singleType(n, d) + "|…"
	}

	inner := d
	inner.hidesAlternatives = true // a union may refer to itself
	var types []string
	for _, alternative := range alternatives[:min(len(alternatives), maxChoices)] {
		if t := r.fieldType(alternative, inner); !slices.Contains(types, t) {
			types = append(types, t)
		}
	}
	if slices.Contains(types, "Any") { // the alternatives only add conditions to the node's own type
		return r.singleType(n, d)
	}
	return strings.Join(types, "|")
}

// alternatives returns the schemas of a union, but for null.
func (n node) alternatives() []json.RawMessage {
	isNull := func(schema json.RawMessage) bool { return isNullType(schema) }
	return slices.DeleteFunc(slices.Concat(n.AnyOf, n.OneOf), isNull)
}

func (r *reader) singleType(n node, d detail) string {
	choices := n.choices()
	if n.Const != nil {
		choices = []string{Python(n.Const)}
	}
	if text := fewChoices(choices); text != "" {
		return text
	}
	if d.required > 0 && n.kind() == "object" {
		return r.objectType(n, d.inside())
	}
	return n.pythonType()
}

// fewChoices joins as many values as fit, which may be none.
func fewChoices(choices []string) (text string) {
	for _, choice := range choices {
		if len(text)+len(choice) > maxChoicesText {
			if text != "" {
				text += "…"
			}
			return text
		}
		text += choice + "|"
	}
	return strings.TrimSuffix(text, "|")
}

func (r *reader) objectType(object node, d detail) string {
	required, optional := r.fields(object, d, "")
	if d.hidesOptional && optional != nil {
		optional = []string{"…"}
	}
	if required == nil && optional == nil {
		return "dict"
	}
	return "{" + strings.Join(append(required, optional...), ", ") + "}"
}
