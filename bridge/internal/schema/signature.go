package schema

import (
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
}

// details are tried in turn. The last opens no object.
var details = []detail{
	{required: 3, optional: 3},
	{required: 2, optional: 1},
	{required: 2},
	{required: 1},
	{required: 2, hidesOptional: true},
	{required: 1, hidesOptional: true},
	{},
}

func (d detail) inside() detail {
	d.required--
	d.optional--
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
			required = append(required, name+": "+r.fieldType(schema, d, d.required > 0))
		default:
			shallow := d
			shallow.required = min(d.required, d.optional)
			optional = append(optional, name+"?: "+r.fieldType(schema, shallow, d.optional > 0))
		}
	}
	return required, optional
}

// fieldType is Python's name for a type, with the items of a list and, if it opens, the fields of an object.
func (r *reader) fieldType(schema []byte, d detail, opens bool) string {
	n := r.read(schema)
	lists := 0
	for ; n.isList() && lists < maxDepth; lists++ {
		n = r.read(n.Items)
	}

	item := n.pythonType()
	if choices := strings.Join(n.choices(), "|"); choices != "" && len(choices) <= maxChoicesText {
		item = choices
	} else if opens && item == "dict" {
		item = r.objectType(n, d.inside())
	}
	return strings.Repeat("[", lists) + item + strings.Repeat("]", lists)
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
