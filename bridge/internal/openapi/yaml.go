package openapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

const (
	maxYAMLMarks = 1_000_000
	// Keys and numbers are bounded, since each use of an alias hashes or parses them again.
	maxYAMLKey    = 4096
	maxYAMLNumber = 400
)

// readYAML returns the tree of a YAML text. An alias is expanded, and counts as all the values that it stands for.
func readYAML(ctx context.Context, text []byte) (any, error) {
	if countYAMLMarks(text) > maxYAMLMarks {
		return nil, errors.New("it is too large to be read as YAML; convert it to JSON")
	}
	var document yaml.Node
	err := yaml.NewDecoder(interruptible{ctx, bytes.NewReader(text)}).Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("it is neither JSON nor valid YAML: %w", err)
	}
	return new(yamlReader).value(document.Content[0], 0)
}

// countYAMLMarks counts the marks that can introduce a value. The YAML library has no limit of its own, and takes over
// a hundred bytes for a value that is written in two.
func countYAMLMarks(text []byte) (count int) {
	for _, mark := range []byte(",[{:-?") {
		count += bytes.Count(text, []byte{mark})
	}
	return count
}

// An interruptible is a reader that fails once its context has ended.
type interruptible struct {
	ctx    context.Context
	reader io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.reader.Read(p)
}

type yamlReader struct{ count valueCount }

func (r *yamlReader) value(node *yaml.Node, depth int) (any, error) {
	if err := r.count.add(depth); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		return r.value(node.Alias, depth+1)
	case yaml.MappingNode:
		return r.object(node, depth)
	case yaml.SequenceNode:
		return r.list(node, depth)
	}
	return yamlScalar(node), nil
}

func (r *yamlReader) object(node *yaml.Node, depth int) (any, error) {
	o := &object{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if len(key.Value) > maxYAMLKey {
			return nil, fmt.Errorf("line %d has a key of over %d bytes", key.Line, maxYAMLKey)
		}
		value, err := r.value(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Tag != "!!merge" {
			o.set(key.Value, value)
			continue
		}
		if err := r.merge(o, value, depth); err != nil {
			return nil, err
		}
	}
	return o, nil
}

// merge gives an object the members that it lacks from the value of a << key, which is an object or a list of them.
func (r *yamlReader) merge(o *object, value any, depth int) error {
	for _, from := range append(asList(value), value) {
		for name, member := range asObject(from).all() {
			if err := r.count.add(depth); err != nil {
				return err
			}
			if !o.has(name) {
				o.set(name, member)
			}
		}
	}
	return nil
}

func (r *yamlReader) list(node *yaml.Node, depth int) (any, error) {
	list := []any{}
	for _, child := range node.Content {
		item, err := r.value(child, depth+1)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

// yamlScalar keeps the digits of a number. What JSON has no form for, such as a date, becomes a string.
func yamlScalar(node *yaml.Node) any {
	if node.Tag == "!!null" {
		return nil
	}
	isNumber := node.Tag == "!!int" || node.Tag == "!!float"
	isText := !isNumber && node.Tag != "!!bool"
	if isText || len(node.Value) > maxYAMLNumber {
		return node.Value
	}

	var decoded any
	if node.Decode(&decoded) != nil {
		return node.Value
	}
	if truth, isBool := decoded.(bool); isBool {
		return truth
	}
	for _, digits := range []string{node.Value, fmt.Sprint(decoded)} { // the second is for forms such as 0x1F
		if json.Valid([]byte(digits)) {
			return json.Number(digits)
		}
	}
	return node.Value
}
