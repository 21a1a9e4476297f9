package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Parameter is a top-level property of an input schema.
type Parameter struct {
	Name, Description string
	// Type and Example are Python.
	Type, Example string
	Required      bool
}

var pythonTypes = map[string][2]string{
	"string": {"str", `""`}, "integer": {"int", "0"}, "number": {"float", "0"},
	"boolean": {"bool", "False"}, "array": {"list", "[]"}, "object": {"dict", "{}"},
}

// Parameters lists what it can read of a schema's properties, in the schema's order.
func Parameters(text []byte) (parameters []Parameter) {
	var schema struct {
		Properties json.RawMessage
		Required   []string
	}
	_ = json.Unmarshal(text, &schema) // keep the fields that did fit
	dec := jsontext.NewDecoder(bytes.NewReader(schema.Properties))
	if start, err := dec.ReadToken(); err != nil || start.Kind() != '{' {
		return nil
	}
	for dec.PeekKind() == '"' {
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		p := Parameter{Name: token.String(), Type: "Any", Example: "None"}
		p.Required = slices.Contains(schema.Required, p.Name)
		var property struct {
			Type        any
			Description string
			Enum        []string
		}
		value, _ := dec.ReadValue()
		notAllText := json.Unmarshal(value, &property) != nil
		if choices, ok := property.Type.([]any); ok && len(choices) > 0 {
			property.Type = choices[0]
		}
		if known, ok := pythonTypes[fmt.Sprint(property.Type)]; ok {
			p.Type, p.Example = known[0], known[1]
		}
		if len(property.Enum) > 0 && !notAllText {
			p.Example = Quote(property.Enum[0])
		}
		p.Description = property.Description
		parameters = append(parameters, p)
	}
	return parameters
}

// Signature reads like "(path: str, head?: int)".
func Signature(parameters []Parameter) string {
	pieces := make([]string, len(parameters))
	for i, p := range parameters {
		optional := "?"
		if p.Required {
			optional = ""
		}
		pieces[i] = p.Name + optional + ": " + p.Type
	}
	return "(" + strings.Join(pieces, ", ") + ")"
}

// Quote returns a Python string literal. Every escape that Go writes means the same in Python.
func Quote(s string) string { return fmt.Sprintf("%q", s) }
