package actions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Reference says that one place in a row's arguments comes from the results of
// earlier rows. It is kept beside the arguments, so no argument can pose as one.
type Reference struct {
	// At is a JSON Pointer to a null in the arguments.
	At string `json:"at"`
	// Whole says that the one part's value goes there as it is. Otherwise the
	// parts are joined into a string, and each must be a string or a number.
	Whole bool   `json:"whole,omitempty"`
	Parts []Part `json:"parts"`
}

// A Part is literal text or, if Row is set, a value from that row's result.
type Part struct {
	Text string `json:"text,omitempty"`
	Row  int    `json:"row,omitempty"`
	// Path holds names (strings) and indexes (numbers; negative counts from the end).
	Path []any `json:"path,omitempty"`
	// Steps are applied in turn to the value at Path.
	Steps []Step `json:"steps,omitempty"`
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
	if len(p.Steps) == 0 {
		return p.origin()
	}
	phrases := []string{p.origin()}
	for _, step := range p.Steps {
		phrases = append(phrases, step.String())
	}
	return "(" + strings.Join(phrases, ", then ") + ")"
}

// origin describes the part before its steps.
func (p Part) origin() string {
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
	patterns := map[string]bool{}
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
			if err := part.checkSteps(patterns); err != nil {
				return fmt.Errorf("the reference at %q cannot be evaluated: %w", ref.At, err)
			}
		}
	}
	_, err := c.substitute(func(Reference) ([]byte, error) { return nil, nil })
	return err
}

// checkSteps adds the patterns that it has checked to those of the same call.
func (p Part) checkSteps(patterns map[string]bool) error {
	if len(p.Steps) > maxSteps || len(p.Steps) > 0 && p.Row == 0 {
		return errors.New("it has too many steps")
	}
	for _, step := range p.Steps {
		if err := step.check(); err != nil {
			return err
		}
		pattern, searches := step.pattern()
		if !searches || patterns[pattern] {
			continue
		}
		patterns[pattern] = true
		if len(patterns) > maxPatterns {
			return errors.New("the call has too many patterns")
		}
		if _, err := patternSize(pattern); err != nil {
			return err
		}
	}
	return nil
}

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

var (
	integer = regexp.MustCompile(`^-?\d+$`)
	decimal = regexp.MustCompile(`^-?\d+\.\d+$`)
)

func (r Reference) value(results Results, room *int64) ([]byte, error) {
	var text strings.Builder
	for _, part := range r.Parts {
		if part.Row == 0 {
			text.WriteString(part.Text)
			continue
		}
		value, err := part.lookup(results, room)
		var s string
		switch {
		case err != nil:
			return nil, err
		case r.Whole:
			return value, nil
		case integer.Match(value):
			text.Write(value)
		case decimal.Match(value):
			number, _ := numberOf(value) // one that is out of range only fails to match the script's call
			text.WriteString(string(pythonFloat(number)))
		case value[0] == '"' && json.Unmarshal(value, &s) == nil:
			text.WriteString(s)
		default:
			return nil, fmt.Errorf("%s is not a string or a number", part)
		}
	}
	return marshal(text.String())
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
		if value, err = step.apply(value); err != nil {
			return nil, fmt.Errorf("%s: %w", p, err)
		}
		*room -= int64(len(value))
	}
	if *room < 0 {
		return nil, fmt.Errorf("%s is too large", p)
	}
	return value, nil
}
