package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/drawbridge/drawbridge/actions"
)

// maxNodes bounds a document once its aliases are expanded.
const maxNodes = 200_000

// An origin is the file that a config came from, so that a fault can name its line.
type origin struct {
	file  string
	lines map[string]int // by dotted path
	nodes int
}

func (o origin) errorAt(line int, format string, args ...any) error {
	place := ""
	switch {
	case o.file != "" && line > 0:
		place = fmt.Sprintf("%s:%d: ", o.file, line)
	case o.file != "":
		place = o.file + ": "
	}
	return actions.Errorf(ErrInvalid, "%s%w", place, fmt.Errorf(format, args...))
}

func (o origin) errorf(path, format string, args ...any) error {
	if path != "" {
		format, args = "%s: "+format, append([]any{path}, args...)
	}
	return o.errorAt(o.lines[path], format, args...)
}

// decode is yaml.Unmarshal that refuses whatever it would ignore or guess at.
func (o *origin) decode(data []byte, into any) error {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil
	}
	for err == nil {
		if err = decoder.Decode(&second); err == nil && second.Content[0].ShortTag() != "!!null" {
			return o.errorAt(second.Line, `a second document starts here; remove the "---"`)
		}
	}
	if errors.Is(err, io.EOF) {
		o.lines = map[string]int{"": document.Content[0].Line}
		if err := o.check(document.Content[0], reflect.TypeOf(into), ""); err != nil {
			return err
		}
		if err = document.Decode(into); err == nil {
			return nil
		}
	}
	message := trimmed(err)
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
	return o.errorAt(0, "%s", message)
}

func (o *origin) check(node *yaml.Node, t reflect.Type, path string) error {
	if o.nodes++; o.nodes > maxNodes {
		return o.errorAt(node.Line, "the aliases expand to too many values")
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.ShortTag() == "!!null" {
		if t.Kind() == reflect.Map || t.Kind() == reflect.Struct || path == "" { // an empty section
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
			return o.errorf(path, "must be a JSON Schema, written as keys and values: %s", trimmed(err))
		}
		return nil
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return o.checkMapping(node, t, path)
	case t.Kind() == reflect.Slice:
		return o.checkList(node, t.Elem(), path)
	}
	value := reflect.New(t)
	switch {
	case node.Kind != yaml.ScalarNode:
		return o.errorf(path, "must be %s", expected(t))
	case node.Decode(value.Interface()) != nil, t.Kind() == reflect.Int && node.ShortTag() != "!!int":
		return o.errorf(path, "%q is not %s", node.Value, expected(t))
	case value.Elem().CanInt() && value.Elem().Int() <= 0:
		return o.errorf(path, "must be above zero")
	}
	if choice, ok := value.Interface().(interface{ Choices() []string }); ok && !slices.Contains(choice.Choices(), node.Value) {
		return o.errorf(path, "%s", unknown(strings.ToLower(t.Name()), node.Value, choice.Choices()))
	}
	return nil
}

// checkList numbers the items of a list of mappings from 1, in their paths.
func (o *origin) checkList(node *yaml.Node, item reflect.Type, path string) error {
	switch {
	case node.Kind != yaml.SequenceNode && item.Kind() == reflect.Struct:
		return o.errorf(path, `must be a list; start each item with "- "`)
	case node.Kind != yaml.SequenceNode:
		return o.errorf(path, "must be a list, such as [a, b]")
	}
	for i, child := range node.Content {
		at := path
		if item.Kind() == reflect.Struct {
			at = itemPath(path, i)
			o.lines[at] = child.Line
		}
		if err := o.check(child, item, at); err != nil {
			return err
		}
	}
	return nil
}

func itemPath(list string, i int) string { return strings.TrimSpace(fmt.Sprint(list, " item ", i+1)) }

func trimmed(err error) string {
	return strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:\n  ")
}

func (o *origin) checkMapping(node *yaml.Node, t reflect.Type, path string) error {
	if node.Kind != yaml.MappingNode {
		return o.errorf(path, `must be keys and values, such as "key: value"`)
	}
	fields := fieldsOf(t)
	for pair := range slices.Chunk(node.Content, 2) {
		key, values := pair[0], pair[1:]
		at, valueType := strings.TrimPrefix(path+"."+key.Value, "."), fields[key.Value]
		switch {
		case key.ShortTag() == "!!merge":
			if at, valueType = path, t; values[0].Kind == yaml.SequenceNode {
				values = values[0].Content
			}
		case t.Kind() == reflect.Map:
			valueType = t.Elem()
		case valueType == nil:
			return o.errorAt(key.Line, "%s", strings.TrimPrefix(path+": ", ": ")+unknown("key", key.Value, slices.Sorted(maps.Keys(fields))))
		}
		o.lines[at] = key.Line
		for _, value := range values {
			if err := o.check(value, valueType, at); err != nil {
				return err
			}
		}
	}
	return nil
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return key
}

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

// unknown names a wrong word, and the nearest right one.
func unknown(what, word string, choices []string) string {
	message := fmt.Sprintf("unknown %s %q", what, word)
	if len(choices) == 0 {
		return message
	}
	distance := func(choice string) int {
		return levenshtein.ComputeDistance(strings.ToLower(word[:min(len(word), 100)]), choice)
	}
	nearest := slices.MinFunc(choices, func(a, b string) int {
		return cmp.Or(distance(a)-distance(b), len(b)-len(a))
	})
	if message += fmt.Sprintf("; did you mean %q?", nearest); distance(nearest) > len(nearest)/2 {
		message += " The choices are " + strings.Join(choices, ", ")
	}
	return message
}
