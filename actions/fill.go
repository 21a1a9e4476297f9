package actions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// filledFrom returns the call with what another call has in place of each reference.
func (c Call) filledFrom(other Call) Call {
	arguments, _ := c.substitute(func(ref Reference) ([]byte, error) { // the references have been checked
		value := other.Arguments
		for name := range jsontext.Pointer(ref.At).Tokens() {
			var key any = name
			if index, err := strconv.Atoi(name); err == nil && bytes.HasPrefix(value, []byte("[")) {
				key = float64(index)
			}
			value = Lookup(value, []any{key})
		}
		return value, nil
	})
	return Call{Tool: c.Tool, Arguments: arguments}
}

// Fill returns the call with the real value in place of each reference. The
// values may take at most limit bytes.
func (c Call) Fill(results Results, limit int64) (Call, error) {
	arguments, err := c.substitute(func(ref Reference) ([]byte, error) { return ref.value(results, &limit) })
	return Call{Tool: c.Tool, Arguments: arguments}, err
}

// substitute returns the arguments with the JSON that value gives in place of each reference's null.
func (c Call) substitute(value func(Reference) ([]byte, error)) ([]byte, error) {
	if len(c.References) == 0 {
		return c.Arguments, nil
	}
	refs := map[string]Reference{}
	for _, ref := range c.References {
		refs[ref.At] = ref
	}

	var out []byte
	var copied int64 // how much of the arguments is in out
	filled := 0
	err := eachNull(c.Arguments, func(pointer string, end int64) error {
		ref, ok := refs[pointer]
		if !ok {
			return nil
		}
		text, err := value(ref)
		start := end - int64(len("null"))
		out = append(out, c.Arguments[copied:start]...)
		out = append(out, text...)
		copied = end
		filled++
		return err
	})
	out = append(out, c.Arguments[copied:]...)
	if err != nil {
		return out, err
	}
	if filled != len(c.References) {
		return out, errors.New("a reference has no place of its own in the arguments")
	}
	return out, nil
}

// eachNull visits the nulls in a JSON text, with the offset just after each.
func eachNull(text []byte, visit func(pointer string, end int64) error) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if token.Kind() != 'n' {
			continue
		}
		if err := visit(string(dec.StackPointer()), dec.InputOffset()); err != nil {
			return err
		}
	}
}

var (
	integer = regexp.MustCompile(`^-?\d+$`)
	decimal = regexp.MustCompile(`^-?\d+\.\d+$`)
)

// value returns the JSON that fills the reference's place. Each value that goes into it takes its size from room.
func (r Reference) value(results Results, room *int64) ([]byte, error) {
	var text strings.Builder
	for _, part := range r.Parts {
		if part.Row == 0 {
			text.WriteString(part.Text)
			continue
		}
		value, err := part.lookup(results, room)
		if err != nil {
			return nil, err
		}
		if r.Whole {
			return value, nil
		}
		piece, ok := interpolated(value)
		if !ok {
			return nil, fmt.Errorf("%s is not a string or a number", part)
		}
		text.WriteString(piece)
	}
	return marshal(text.String())
}

// interpolated returns a string or a number as Python would write it into a string.
func interpolated(value json.RawMessage) (text string, ok bool) {
	switch {
	case integer.Match(value):
		return string(value), true
	case decimal.Match(value):
		number, _ := numberOf(value) // one that is out of range only fails to match the script's call
		return string(pythonFloat(number)), true
	}
	return textOf(value)
}

// lookup returns the part's value. That, and each value on the way to it, takes its size from room.
func (p Part) lookup(results Results, room *int64) (json.RawMessage, error) {
	result, err := results(p.Row)
	if err != nil {
		return nil, err
	}
	value := result.At(p.Path)
	if value == nil {
		return nil, fmt.Errorf("there is no %s", p.origin())
	}
	*room -= int64(len(value))
	for _, step := range p.Steps {
		if pattern, searches := step.pattern(); searches {
			*room -= searchCost(pattern, len(value))
		}
		if *room < 0 {
			break
		}
		value, err = step.apply(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p, err)
		}
		*room -= int64(len(value))
	}
	if *room < 0 {
		return nil, fmt.Errorf("%s is too large", p)
	}
	return value, nil
}
