package actions

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A reviewer edits a text that holds references as a string, in which each stands as a token such as
// {{`id` from row 1}}.

func (p Part) token() string { return "{{" + p.String() + "}}" }

// isEditable reports whether a reference is a text, and has no literal part that could pass for a token.
func (r Reference) isEditable() bool {
	return !r.Whole && !slices.ContainsFunc(r.Parts, func(p Part) bool { return strings.ContainsAny(p.Text, "{}") })
}

// Editable returns the arguments as a reviewer edits them. A reference that cannot be written as a text stays null.
func (c Call) Editable() json.RawMessage {
	arguments, err := c.substitute(func(ref Reference) ([]byte, error) {
		if !ref.isEditable() {
			return []byte("null"), nil
		}
		var text strings.Builder
		for _, part := range ref.Parts {
			if part.Row == 0 {
				text.WriteString(part.Text)
			} else {
				text.WriteString(part.token())
			}
		}
		return marshal(text.String())
	})
	if err != nil {
		return c.Arguments
	}
	return arguments
}

// withEdited returns the call with arguments that have been checked, and may be in the form of [Call.Editable].
// A reference stays where the arguments keep its null, or a text with one of its tokens.
func (c Call) withEdited(arguments json.RawMessage) (Call, error) {
	edited := Call{Tool: c.Tool}
	references := map[string]Reference{}
	for _, ref := range c.References {
		references[ref.At] = ref
	}
	copied := 0 // how much of the arguments is in the edited ones
	dec := jsontext.NewDecoder(bytes.NewBuffer(arguments))
	for len(references) > 0 {
		container, members := dec.StackIndex(dec.StackDepth())
		isName := container == '{' && members%2 == 0
		if kind := dec.PeekKind(); isName || kind != '"' && kind != 'n' {
			if _, err := dec.ReadToken(); err != nil {
				break // at the end
			}
			continue
		}
		value, err := dec.ReadValue()
		if err != nil {
			return Call{}, err
		}
		ref, isReference := references[string(dec.StackPointer())]
		if !isReference {
			continue
		}
		if value.Kind() == '"' {
			text, _ := jsontext.AppendUnquote(nil, value) // the arguments have been checked
			if ref.Parts = ref.partsIn(string(text)); ref.Parts == nil {
				continue
			}
			end := int(dec.InputOffset())
			edited.Arguments = append(append(edited.Arguments, arguments[copied:end-len(value)]...), "null"...)
			copied = end
		}
		edited.References = append(edited.References, ref)
	}
	edited.Arguments = append(edited.Arguments, arguments[copied:]...)
	return edited, nil
}

// partsIn cuts a text at the reference's tokens. It returns nil if the text has none.
func (r Reference) partsIn(text string) (parts []Part) {
	for r.isEditable() {
		first, at := Part{}, len(text)
		for _, part := range r.Parts {
			if i := strings.Index(text, part.token()); part.Row != 0 && i >= 0 && i < at {
				first, at = part, i
			}
		}
		if first.Row == 0 {
			break
		}
		if at > 0 {
			parts = append(parts, Part{Text: text[:at]})
		}
		parts = append(parts, first)
		text = text[at+len(first.token()):]
	}
	if parts != nil && text != "" {
		parts = append(parts, Part{Text: text})
	}
	return parts
}
