package effect

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// maxMembers bounds the members of one list or object that are looked at.
const maxMembers = 200

func newDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func kindOf(value json.RawMessage) jsontext.Kind { return jsontext.Value(value).Kind() }

// A member is one of an object, or with no name one of a list. Its value shares the bytes of the text that it is in.
type member struct {
	// plainName is the name as [plain] gives it.
	name, plainName string
	value           json.RawMessage
}

// membersOf returns those of a list or an object. isWhole is false if there are more than maxMembers.
func membersOf(text json.RawMessage) (members []member, isWhole bool) {
	kind := kindOf(text)
	if kind != '{' && kind != '[' {
		return nil, true
	}
	dec := newDecoder(text)
	_, _ = dec.ReadToken() // its kind is known
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		var m member
		if kind == '{' {
			name, _ := dec.ReadToken() // if this fails, so does the value
			m.name = name.String()
			m.plainName = plain(m.name)
		}
		value, err := dec.ReadValue()
		if err != nil || len(members) == maxMembers {
			return members, false
		}
		end := int(dec.InputOffset())
		m.value = text[end-len(value) : end]
		members = append(members, m)
	}
	return members, true
}

// An object is the members of a JSON object, in order.
type object []member

// objectOf returns nil for anything but an object.
func objectOf(text json.RawMessage) object {
	if kindOf(text) != '{' {
		return nil
	}
	members, _ := membersOf(text)
	return members
}

// get returns the value of the member that has a name, however its words are joined, or nil.
func (o object) get(name string) json.RawMessage {
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		return o[i].value
	}
	name = plain(name)
	if i := slices.IndexFunc(o, func(m member) bool { return m.plainName == name }); i >= 0 {
		return o[i].value
	}
	return nil
}

// stringOf returns the text of a JSON string.
func stringOf(value json.RawMessage) (text string, isString bool) {
	if kindOf(value) != '"' {
		return "", false
	}
	unquoted, _ := jsontext.AppendUnquote(nil, bytes.TrimSpace(value)) // invalid UTF-8 is replaced
	return string(unquoted), true
}

// idOf returns a string or a number that can identify a record, or "". The number 17 and the string "17" are the same.
func idOf(value json.RawMessage) string {
	const maxID = 1024
	if len(value) > maxID {
		return ""
	}
	if kindOf(value) == '0' {
		return string(value)
	}
	text, _ := stringOf(value)
	return text
}

// canonical returns a value on one line, with its members in order and its numbers as they are.
func canonical(value json.RawMessage) jsontext.Value {
	text := jsontext.Value(value).Clone()
	if text.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) != nil {
		return jsontext.Value(value)
	}
	return text
}

func equal(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || a != nil && b != nil && bytes.Equal(canonical(a), canonical(b))
}
