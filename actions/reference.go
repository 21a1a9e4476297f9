package actions

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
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
	for _, key := range p.Path {
		if name, ok := key.(string); ok && plainName.MatchString(name) {
			path.WriteString("." + name)
		} else {
			fmt.Fprintf(&path, "[%#v]", key)
		}
	}
	return fmt.Sprintf("`%s` from row %d", strings.TrimPrefix(path.String(), "."), p.Row)
}

// ReferencedRows returns the rows that a call refers to.
func (c Call) ReferencedRows() (rows []int) {
	for _, ref := range c.References {
		for _, part := range ref.Parts {
			if part.Row != 0 {
				rows = append(rows, part.Row)
			}
		}
	}
	return rows
}

// CheckReferences accepts a call whose references each fill a null of their own,
// from rows before the given one.
func (c Call) CheckReferences(before int) error {
	patterns := map[string]bool{}
	for _, ref := range c.References {
		if err := ref.check(before, patterns); err != nil {
			return err
		}
	}
	_, err := c.substitute(func(Reference) ([]byte, error) { return nil, nil })
	return err
}

func (r Reference) check(before int, patterns map[string]bool) error {
	isOneValue := len(r.Parts) == 1 && r.Parts[0].Row != 0
	if len(r.Parts) == 0 || r.Whole && !isOneValue {
		return fmt.Errorf("the reference at %q has the wrong number of parts", r.At)
	}
	for _, part := range r.Parts {
		if part.Row < 0 || part.Row >= before || len(part.Path) > maxDepth {
			return fmt.Errorf("the reference at %q is not to an earlier row", r.At)
		}
		if !isPath(part.Path) {
			return fmt.Errorf("the reference at %q has a bad path", r.At)
		}
		if err := part.checkSteps(patterns); err != nil {
			return fmt.Errorf("the reference at %q cannot be evaluated: %w", r.At, err)
		}
	}
	return nil
}

// isPath reports whether a path holds only names and whole numbers.
func isPath(path []any) bool {
	for _, key := range path {
		_, isName := key.(string)
		number, isNumber := key.(float64)
		isIndex := isNumber && number == math.Trunc(number)
		if !isName && !isIndex {
			return false
		}
	}
	return true
}

// checkSteps accepts steps that can be evaluated. patterns has those that the same call has used so far, and gets
// this part's too.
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
