package actions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Reference says that one place in a row's arguments comes from the results of
// earlier rows. It is kept beside the arguments, so no argument can pose as one.
type Reference struct {
	// At is a JSON Pointer to a null in the arguments.
	At string `json:"at"`
	// Whole says that the one part's value goes there as it is. Otherwise the
	// parts are joined into a string, and each must be a string or an integer.
	Whole bool   `json:"whole,omitempty"`
	Parts []Part `json:"parts"`
}

// A Part is literal text or, if Row is set, a value from that row's result.
type Part struct {
	Text string `json:"text,omitempty"`
	Row  int    `json:"row,omitempty"`
	// Path holds names (strings) and indexes (numbers; negative counts from the end).
	Path []any `json:"path,omitempty"`
}

// Results returns the result of a row, or an error if it did not succeed.
type Results func(row int) (*Result, error)

var plainName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// String reads like `"Closes " + `id` from row 1`. Literal text is always quoted.
func (r Reference) String() string {
	pieces := make([]string, len(r.Parts))
	for i, part := range r.Parts {
		pieces[i] = part.String()
	}
	return strings.Join(pieces, " + ")
}

func (p Part) String() string {
	switch {
	case p.Row == 0:
		return fmt.Sprintf("%q", p.Text)
	case len(p.Path) == 0:
		return fmt.Sprintf("the result of row %d", p.Row)
	}
	var path strings.Builder
	for _, step := range p.Path {
		if name, ok := step.(string); ok && plainName.MatchString(name) {
			path.WriteString("." + name)
		} else {
			fmt.Fprintf(&path, "[%#v]", step)
		}
	}
	return fmt.Sprintf("`%s` from row %d", strings.TrimPrefix(path.String(), "."), p.Row)
}

// CheckReferences accepts a call whose references each fill a null of their own,
// from rows before the given one.
func (c Call) CheckReferences(before int) error {
	for _, ref := range c.References {
		if len(ref.Parts) == 0 || ref.Whole && (len(ref.Parts) > 1 || ref.Parts[0].Row == 0) {
			return fmt.Errorf("the reference at %q has the wrong number of parts", ref.At)
		}
		for _, part := range ref.Parts {
			if part.Row < 0 || part.Row >= before || len(part.Path) > maxDepth {
				return fmt.Errorf("the reference at %q is not to an earlier row", ref.At)
			}
			for _, step := range part.Path {
				index, isNumber := step.(float64)
				if _, isName := step.(string); !isName && (!isNumber || index != math.Trunc(index)) {
					return fmt.Errorf("the reference at %q has a bad path", ref.At)
				}
			}
		}
	}
	_, err := c.substitute(func(Reference) ([]byte, error) { return nil, nil })
	return err
}

// Fill returns the call with the real value in place of each reference. The
// values may take at most limit bytes.
func (c Call) Fill(results Results, limit int64) (Call, error) {
	arguments, err := c.substitute(func(ref Reference) ([]byte, error) { return ref.value(results, &limit) })
	return Call{Tool: c.Tool, Arguments: arguments}, err
}

func (c Call) substitute(value func(Reference) ([]byte, error)) ([]byte, error) {
	if len(c.References) == 0 {
		return c.Arguments, nil
	}
	refs := map[string]Reference{}
	for _, ref := range c.References {
		refs[ref.At] = ref
	}
	var out []byte
	copied, filled := int64(0), 0
	err := eachNull(c.Arguments, func(pointer string, end int64) error {
		ref, ok := refs[pointer]
		if !ok {
			return nil
		}
		text, err := value(ref)
		out = append(append(out, c.Arguments[copied:end-int64(len("null"))]...), text...)
		copied, filled = end, filled+1
		return err
	})
	if err == nil && filled != len(c.References) {
		err = errors.New("a reference has no place of its own in the arguments")
	}
	return append(out, c.Arguments[copied:]...), err
}

// eachNull visits the nulls in a JSON text, with the offset just after each.
func eachNull(text []byte, visit func(pointer string, end int64) error) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && token.Kind() == 'n' {
			err = visit(string(dec.StackPointer()), dec.InputOffset())
		}
		if err != nil {
			return err
		}
	}
}

var integer = regexp.MustCompile(`^-?\d+$`)

func (r Reference) value(results Results, room *int64) ([]byte, error) {
	var text strings.Builder
	for _, part := range r.Parts {
		if part.Row == 0 {
			text.WriteString(part.Text)
			continue
		}
		value, err := part.lookup(results)
		*room -= int64(len(value))
		var s string
		switch {
		case err != nil:
			return nil, err
		case *room < 0:
			return nil, fmt.Errorf("%s is too large", part)
		case r.Whole:
			return value, nil
		case integer.Match(value):
			text.Write(value)
		case value[0] == '"' && json.Unmarshal(value, &s) == nil:
			text.WriteString(s)
		default:
			return nil, fmt.Errorf("%s is not a string or an integer", part)
		}
	}
	return marshal(text.String())
}

func (p Part) lookup(results Results) (json.RawMessage, error) {
	result, err := results(p.Row)
	if err != nil {
		return nil, err
	}
	if value := result.At(p.Path); value != nil {
		return value, nil
	}
	return nil, fmt.Errorf("there is no %s", p)
}
