package tool

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is what a call returns to a script.
type Value struct {
	JSON json.RawMessage
	// Binary lists the items of a JSON list whose "data" is base64.
	Binary   []int
	Envelope Envelope
}

// An Envelope is what a result holds besides its value. The zero Envelope is that of structured data alone.
type Envelope struct {
	Origin Origin `json:"origin,omitempty"`
	// Content is a JSON list of the blocks that came with structured data, and Binary is as in a [Value].
	Content []byte `json:"content,omitempty"`
	Binary  []int  `json:"binary,omitempty"`
	// HasMore says that those blocks hold something that the structured data does not.
	HasMore bool `json:"has_more,omitempty"`
}

// An Origin is the part of a result that its value was taken from.
type Origin string

// The origins of a value.
const (
	FromStructured Origin = ""
	FromOneText    Origin = "text"
	FromBlocks     Origin = "blocks"
)

// Full returns the whole result, as the object {"structured", "content"}. Its Binary lists items of "content".
func (v Value) Full() Value {
	if v.JSON == nil {
		return v
	}
	structured := []byte("null")
	content := []byte(v.JSON)
	binary := v.Binary
	switch v.Envelope.Origin {
	case FromOneText:
		content = slices.Concat([]byte("["), v.JSON, []byte("]"))
	case FromStructured:
		structured = v.JSON
		content = v.Envelope.Content
		binary = v.Envelope.Binary
	}
	if content == nil {
		content = []byte("[]")
	}
	whole := slices.Concat([]byte(`{"structured":`), structured, []byte(`,"content":`), content, []byte("}"))
	return Value{JSON: whole, Binary: binary}
}

// ValueOf is a text as a script gets it: parsed if it is a JSON object or array, and otherwise a string.
func ValueOf(text string) json.RawMessage {
	data := bytes.TrimSpace([]byte(text))
	isCollection := len(data) > 0 && (data[0] == '{' || data[0] == '[')
	if isCollection && json.Valid(data) {
		return data
	}
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return quoted
}
