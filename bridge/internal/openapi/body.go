package openapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// encode returns the bytes of a request's body. JSON is sent exactly as it was approved.
func (b *body) encode(argument json.RawMessage) ([]byte, error) {
	switch b.Format {
	case formatForm:
		return b.encodeForm(argument)
	case formatText:
		var text string
		if json.Unmarshal(argument, &text) != nil {
			return nil, fmt.Errorf("it is sent as %s, so it must be a string", b.Type)
		}
		return []byte(text), nil
	}

	var members map[string]json.RawMessage
	_ = json.Unmarshal(argument, &members) // any other value has none
	for name := range members {
		if err := checkNoOverride(name); err != nil { // Laravel looks for one in JSON too
			return nil, err
		}
	}
	return argument, nil
}

func (b *body) encodeForm(argument json.RawMessage) ([]byte, error) {
	value, err := readJSON(argument)
	if err != nil {
		return nil, err
	}
	fields := asObject(value)
	if fields == nil {
		return nil, errors.New("it is sent as a form, so it must be an object")
	}

	checkMember := func(name string) error {
		if fields.has(name) {
			return fmt.Errorf("the member %.100q would be read as another field", name)
		}
		return checkNoOverride(name)
	}
	encoded := &form{limit: maxForm, checkMember: checkMember}
	for name, field := range fields.all() {
		if err := checkNoOverride(name); err != nil {
			return nil, err
		}
		if field == nil {
			continue
		}
		if err := encoded.add(name, b.encodingOf(name, field), field); err != nil {
			return nil, fmt.Errorf("in the field %.100q, %w", name, err)
		}
	}
	return []byte(encoded.String()), nil
}

// encodingOf returns a field's own encoding, or else OpenAPI's default: a list is repeated, and what is nested is JSON.
func (b *body) encodingOf(name string, field any) encoding {
	if own, hasOwn := b.Fields[name]; hasOwn {
		return own
	}
	isCollection := func(value any) bool { return asObject(value) != nil || asList(value) != nil }
	isNested := asObject(field) != nil || slices.ContainsFunc(asList(field), isCollection)
	return encoding{Style: styleForm, Explode: true, JSON: isNested}
}
