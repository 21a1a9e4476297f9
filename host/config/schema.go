package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A Schema is JSON Schema as JSON text. In a config it is written as YAML.
type Schema []byte

// UnmarshalYAML implements [yaml.Unmarshaler]. It keeps the order of keys, and the digits of numbers.
func (s *Schema) UnmarshalYAML(node *yaml.Node) error {
	// This refuses repeated keys, and aliases that loop or multiply.
	if err := node.Decode(new(map[string]any)); err != nil {
		return err
	}
	data, err := toJSON(node)
	*s = data
	return err
}

// toJSON writes a node as JSON text.
func toJSON(node *yaml.Node) ([]byte, error) {
	var children [][]byte
	for _, child := range node.Content {
		text, err := toJSON(child)
		if err != nil {
			return nil, err
		}
		children = append(children, text)
	}

	switch node.Kind {
	case yaml.AliasNode:
		return toJSON(node.Alias)
	case yaml.SequenceNode:
		return enclose("[", children, "]"), nil
	case yaml.MappingNode:
		var members [][]byte
		for i := 0; i < len(children); i += 2 {
			key, _ := json.Marshal(node.Content[i].Value) // a string cannot fail
			members = append(members, slices.Concat(key, []byte(":"), children[i+1]))
		}
		return enclose("{", members, "}"), nil
	}
	return scalarToJSON(node)
}

func enclose(opening string, items [][]byte, closing string) []byte {
	return slices.Concat([]byte(opening), bytes.Join(items, []byte(",")), []byte(closing))
}

func scalarToJSON(node *yaml.Node) ([]byte, error) {
	switch node.ShortTag() {
	case "!!merge":
		return nil, errors.New("a schema cannot merge keys with <<; use an alias for a whole value")
	case "!!str", "!!timestamp":
		return json.Marshal(node.Value)
	}
	if json.Valid([]byte(node.Value)) { // a number keeps its digits
		return []byte(node.Value), nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
