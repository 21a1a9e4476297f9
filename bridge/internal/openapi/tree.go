package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A description and a call's arguments are both read into trees. A value in a tree is an *object, a []any, a string,
// a json.Number, a bool or nil. So names keep their order, and no number is rounded.

const (
	maxValues  = 2_000_000
	maxNesting = 200
)

var (
	errTooManyValues = errors.New("it has over 2,000,000 values")
	errTooDeep       = errors.New("it is nested over 200 levels deep")
)

// An object is a JSON object whose names keep their order. The nil object can be read, and is empty.
type object struct {
	names  []string
	values map[string]any
}

// asObject returns nil for any other value.
func asObject(value any) *object {
	o, _ := value.(*object)
	return o
}

// asList returns nil for any other value.
func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

// set adds or replaces a member, and returns the object.
func (o *object) set(name string, value any) *object {
	if o.values == nil {
		o.values = map[string]any{}
	}
	if !o.has(name) {
		o.names = append(o.names, name)
	}
	o.values[name] = value
	return o
}

func (o *object) len() int {
	if o == nil {
		return 0
	}
	return len(o.names)
}

func (o *object) has(name string) bool {
	if o == nil {
		return false
	}
	_, has := o.values[name]
	return has
}

func (o *object) get(name string) any {
	if o == nil {
		return nil
	}
	return o.values[name]
}

// object returns the member with a name, or nil if that is not an object.
func (o *object) object(name string) *object { return asObject(o.get(name)) }

// text returns the member with a name, or "" if that is a collection or null.
func (o *object) text(name string) string {
	text, _ := scalarText(o.get(name))
	return text
}

// all yields the members in order.
func (o *object) all() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for i := range o.len() {
			if !yield(o.names[i], o.values[o.names[i]]) {
				return
			}
		}
	}
}

// pick returns a new object with those of the named members that this one has, and that are not null.
func (o *object) pick(names ...string) *object {
	picked := &object{}
	for _, name := range names {
		if value := o.get(name); value != nil {
			picked.set(name, value)
		}
	}
	return picked
}

// scalarText returns a string as it is, and a number or a boolean as JSON writes it.
func scalarText(value any) (text string, isScalar bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case json.Number:
		return string(value), true
	case bool:
		return strconv.FormatBool(value), true
	}
	return "", false
}

// A valueCount bounds the tree that is being read.
type valueCount int

// add counts one more value, at a given depth.
func (n *valueCount) add(depth int) error {
	*n++
	switch {
	case *n > maxValues:
		return errTooManyValues
	case depth > maxNesting:
		return errTooDeep
	}
	return nil
}

// readJSON returns the tree of a JSON text. Of two members with one name, the last counts.
func readJSON(text []byte) (any, error) {
	r := jsonReader{decoder: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))}
	value, err := r.value()
	if fault, isSyntactic := errors.AsType[*jsontext.SyntacticError](err); isSyntactic {
		line := 1 + bytes.Count(text[:min(int(fault.ByteOffset), len(text))], []byte("\n"))
		return nil, fmt.Errorf("line %d is not valid JSON: %w", line, fault.Err)
	}
	if err != nil {
		return nil, err
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more text after its JSON")
	}
	return value, nil
}

type jsonReader struct {
	decoder *jsontext.Decoder
	count   valueCount
}

func (r *jsonReader) value() (any, error) {
	if err := r.count.add(r.decoder.StackDepth()); err != nil {
		return nil, err
	}
	token, err := r.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return r.object()
	case '[':
		return r.list()
	case '"':
		return token.String(), nil
	case '0':
		return json.Number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func (r *jsonReader) object() (any, error) {
	o := &object{}
	for {
		token, err := r.decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return o, err
		}
		name := token.String()
		value, err := r.value()
		if err != nil {
			return nil, err
		}
		o.set(name, value)
	}
}

func (r *jsonReader) list() (any, error) {
	list := []any{}
	for r.decoder.PeekKind() != ']' {
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := r.decoder.ReadToken()
	return list, err
}

// appendJSON writes a tree as JSON. The tree may also hold a json.RawMessage.
func appendJSON(out []byte, value any) []byte {
	switch value := value.(type) {
	case *object:
		out = append(out, '{')
		for i, name := range value.names {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(appendJSON(out, name), ':')
			out = appendJSON(out, value.values[name])
		}
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for i, item := range value {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(out, item)
		}
		return append(out, ']')
	case string:
		out, _ = jsontext.AppendQuote(out, value) // invalid UTF-8 is replaced
		return out
	case json.RawMessage:
		return append(out, value...)
	case nil:
		return append(out, "null"...)
	}
	text, _ := scalarText(value)
	return append(out, text...)
}

// sizeOf returns about how many bytes a tree takes as JSON. It stops counting soon after it has passed a limit.
func sizeOf(value any, limit int) int {
	const punctuation = 3
	text, _ := scalarText(value)
	size := len(text) + punctuation
	for name, member := range asObject(value).all() {
		if size > limit {
			break
		}
		size += len(name) + punctuation + sizeOf(member, limit-size)
	}
	for _, item := range asList(value) {
		if size > limit {
			break
		}
		size += sizeOf(item, limit-size)
	}
	return size
}
