package mcpserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A form is the part of one of our own input schemas that says what type a value has.
type form struct {
	Type       string
	Items      *form
	Properties map[string]form
}

func formOf(schema any) (f form) {
	text, _ := schema.(json.RawMessage)
	_ = json.Unmarshal(text, &f) // go-sdk refuses a tool whose schema is not JSON
	return f
}

// decode reads a tool's arguments, in any of the forms that conform accepts.
func decode(arguments json.RawMessage, f form, into any) error {
	if len(arguments) == 0 {
		return nil
	}
	dec := json.NewDecoder(bytes.NewReader(f.conform(arguments)))
	dec.DisallowUnknownFields()
	err := dec.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:] // the path before it may name Go's types
		return fmt.Errorf("%q cannot be a JSON %s; see the tool's input schema", name, wrong.Value)
	}
	if err != nil {
		fault := strings.Replace(err.Error(), "json: unknown field", "there is no argument", 1)
		return fmt.Errorf("%s; see the tool's input schema", fault)
	}
	return nil
}

// conform undoes what clients and models do to a value: any type as its JSON text, "" for one that is left out, 5.0
// for 5, and an item in place of a list of one. A string is never touched, so a row's arguments stay exact. What
// cannot be made to fit is returned as it is, for the decoder to refuse.
func (f form) conform(value json.RawMessage) json.RawMessage {
	if f.Type == "string" || f.Type == "" {
		return value
	}
	value = unquote(value)
	switch f.Type {
	case "integer":
		number, err := strconv.ParseFloat(string(value), 64)
		if err == nil && number == math.Trunc(number) {
			return strconv.AppendFloat(nil, number, 'f', 0, 64)
		}
	case "array":
		return f.conformItems(value)
	case "object":
		return f.conformMembers(value)
	}
	return value
}

func unquote(value json.RawMessage) json.RawMessage {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return value
	}
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return json.RawMessage("null")
	case text == "True", text == "False":
		return json.RawMessage(strings.ToLower(text))
	case json.Valid([]byte(text)):
		return json.RawMessage(text)
	}
	return value
}

func (f form) conformItems(value json.RawMessage) json.RawMessage {
	if bytes.HasPrefix(value, []byte("{")) {
		return enclose("[", [][]byte{f.Items.conform(value)}, "]")
	}
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return value
	}
	pieces := make([][]byte, len(items))
	for i, item := range items {
		pieces[i] = f.Items.conform(item)
	}
	return enclose("[", pieces, "]")
}

func (f form) conformMembers(value json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if f.Properties == nil || json.Unmarshal(value, &members) != nil {
		return value
	}
	var pieces [][]byte
	for name, member := range members {
		quoted, _ := json.Marshal(name) // a string cannot fail
		pieces = append(pieces, slices.Concat(quoted, []byte(":"), f.Properties[name].conform(member)))
	}
	slices.SortFunc(pieces, bytes.Compare)
	return enclose("{", pieces, "}")
}

// enclose joins values by hand, since the encoder would respace and escape them.
func enclose(start string, pieces [][]byte, end string) json.RawMessage {
	return slices.Concat([]byte(start), bytes.Join(pieces, []byte(",")), []byte(end))
}
