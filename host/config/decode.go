package config

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxNodes bounds a document once its aliases are expanded.
const maxNodes = 200_000

// decode is yaml.Unmarshal that refuses whatever it would ignore or guess at. It notes the line of each key.
func (o *origin) decode(data []byte, into any) error {
	document, err := o.parse(data)
	if err != nil || document == nil {
		return err
	}
	root := document.Content[0]
	o.lines = map[string]int{"": root.Line}
	if err := o.checkNode(root, reflect.TypeOf(into), ""); err != nil {
		return err
	}
	if err := document.Decode(into); err != nil {
		return o.yamlError(err, data)
	}
	return nil
}

// parse returns a file's one document, or nil if it has none. Only empty documents may follow that.
func (o origin) parse(data []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var first *yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return first, nil
		case err != nil:
			return nil, o.yamlError(err, data)
		case first == nil:
			first = &document
		case !isNull(document.Content[0]):
			return nil, o.errorAt(document.Line, `a second document starts here; remove the "---"`)
		}
	}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// yamlError adds a likely remedy to an error of the YAML library. Its syntax errors have no types, so they can be told
// apart only by their text.
func (o origin) yamlError(err error, data []byte) error {
	message := yamlMessage(err)
	switch {
	case bytes.HasPrefix(data, []byte("```")):
		message += "; remove the Markdown fence"
	case strings.Contains(message, "UTF-8"):
		message += "; the file may be saved as ANSI or Windows-1252, so save it as UTF-8"
	case bytes.ContainsRune(data, '\u00a0'):
		message += "; the file has no-break spaces, as text from a web page does, and YAML needs plain ones"
	case strings.Contains(message, "cannot start any token") || strings.Contains(message, "tab character"):
		message += "; indent with spaces, not tabs, and put quotes around a value that starts with @, ` or %"
	case strings.Contains(message, "did not find expected ','") && bytes.Contains(data, []byte("${")):
		message += "; inside [ ] or { }, put quotes around a value that holds ${...}"
	}
	return o.errorAt(noLine, "%s", message)
}

// yamlMessage returns an error's text without the prefixes that the YAML library gives it.
func yamlMessage(err error) string {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	return strings.TrimPrefix(message, "unmarshal errors:\n  ")
}

// checkNode checks that the node at a dotted path is exactly a value of the type t.
func (o *origin) checkNode(node *yaml.Node, t reflect.Type, path string) error {
	o.nodes++
	if o.nodes > maxNodes {
		return o.errorAt(node.Line, "the aliases expand to too many values")
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if isNull(node) {
		isSection := t.Kind() == reflect.Map || t.Kind() == reflect.Struct || path == ""
		if isSection {
			return nil
		}
		// An empty `allow:` would otherwise offer every tool.
		return o.errorf(path, "has no value; give one, or remove it")
	}

	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == reflect.TypeFor[Schema]():
		if err := node.Decode(new(Schema)); err != nil {
			return o.errorf(path, "must be a JSON Schema, written as keys and values: %s", yamlMessage(err))
		}
		return nil
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return o.checkMapping(node, t, path)
	case t.Kind() == reflect.Slice:
		return o.checkList(node, t.Elem(), path)
	}
	return o.checkScalar(node, t, path)
}

// An enumeration is a type of text that has only certain values.
type enumeration interface{ Choices() []string }

func (o *origin) checkScalar(node *yaml.Node, t reflect.Type, path string) error {
	if node.Kind != yaml.ScalarNode {
		return o.errorf(path, "must be %s", expected(t))
	}
	value := reflect.New(t)
	err := node.Decode(value.Interface())
	isCoercedToInt := t.Kind() == reflect.Int && node.ShortTag() != "!!int"
	if err != nil || isCoercedToInt {
		return o.errorf(path, "%q is not %s", node.Value, expected(t))
	}
	if value.Elem().CanInt() && value.Elem().Int() <= 0 {
		return o.errorf(path, "must be above zero")
	}
	if enum, ok := value.Interface().(enumeration); ok {
		return o.checkChoice(path, strings.ToLower(t.Name()), node.Value, enum.Choices())
	}
	return nil
}

// checkList gives each item of a list of mappings a path of its own. The items of any other list share the list's.
func (o *origin) checkList(node *yaml.Node, itemType reflect.Type, path string) error {
	holdsMappings := itemType.Kind() == reflect.Struct
	switch {
	case node.Kind != yaml.SequenceNode && holdsMappings:
		return o.errorf(path, `must be a list; start each item with "- "`)
	case node.Kind != yaml.SequenceNode:
		return o.errorf(path, "must be a list, such as [a, b]")
	}
	for i, item := range node.Content {
		at := path
		if holdsMappings {
			at = itemPath(path, i)
			o.lines[at] = item.Line
		}
		if err := o.checkNode(item, itemType, at); err != nil {
			return err
		}
	}
	return nil
}

// checkMapping checks a node against t, which is a struct or a map.
func (o *origin) checkMapping(node *yaml.Node, t reflect.Type, path string) error {
	if node.Kind != yaml.MappingNode {
		return o.errorf(path, `must be keys and values, such as "key: value"`)
	}
	fields := fieldsOf(t)
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.ShortTag() == "!!merge" {
			o.lines[path] = key.Line
			if err := o.checkMerged(value, t, path); err != nil {
				return err
			}
			continue
		}

		valueType := fields[key.Value]
		if t.Kind() == reflect.Map {
			valueType = t.Elem()
		}
		if valueType == nil {
			prefix := strings.TrimPrefix(path+": ", ": ")
			return o.errorAt(key.Line, "%s%s", prefix, describeUnknown("key", key.Value, sortedKeys(fields)))
		}
		at := joinPath(path, key.Value)
		o.lines[at] = key.Line
		if err := o.checkNode(value, valueType, at); err != nil {
			return err
		}
	}
	return nil
}

// checkMerged checks the value of a << key, which is one mapping or a list of them.
func (o *origin) checkMerged(value *yaml.Node, t reflect.Type, path string) error {
	if value.Kind != yaml.SequenceNode {
		return o.checkNode(value, t, path)
	}
	for _, mapping := range value.Content {
		if err := o.checkNode(mapping, t, path); err != nil {
			return err
		}
	}
	return nil
}

// keyOf returns a field's name in YAML.
func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return key
}

// fieldsOf returns the types of a struct's fields, by their names in YAML. Any other type has none.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(t) {
			if key := keyOf(field); key != "" && key != "-" {
				fields[key] = field.Type
			}
		}
	}
	return fields
}

// expected says how a value of a type is written.
func expected(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return "a time with its unit, such as 500ms, 10s, 5m or 24h"
	case reflect.TypeFor[Size]():
		return "a size, such as 64KiB or 256MiB"
	case reflect.TypeFor[int]():
		return "a whole number without quotes"
	case reflect.TypeFor[bool]():
		return "true or false"
	}
	return "text; put it in quotes"
}
