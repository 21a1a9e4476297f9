package actions

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	maxSteps = 16
	// maxStepText bounds the text that a step takes or makes.
	maxStepText = 256 << 10
)

// A Step is one thing that a script does to a write's result before it passes it on, such as taking an id out of a
// sentence. The host evaluates it as Python would. Where the two disagree, the script's real call differs from the
// row, and is reviewed again.
type Step struct {
	// Op is a key of the table of operations.
	Op string `json:"op"`
	// Args are strings, numbers and nulls.
	Args []any `json:"args,omitempty"`
}

// An operation is what a step's Op means.
type operation struct {
	// takes has a letter for each argument: s for a string, i for an integer, n for a number, k for a string or an
	// integer. A capital also admits null.
	takes    string
	apply    func(value json.RawMessage, args stepArgs) (any, error)
	describe func(args stepArgs) string
}

// stepArgs are arguments that have been checked against what their operation takes.
type stepArgs []any

func (a stepArgs) text(i int) string {
	text, _ := a[i].(string)
	return text
}

func (a stepArgs) integer(i, ifNull int) int {
	if number, ok := a[i].(float64); ok {
		return int(number)
	}
	return ifNull
}

// python writes the arguments as a script would.
func (a stepArgs) python() string {
	pieces := make([]string, len(a))
	for i, arg := range a {
		switch arg := arg.(type) {
		case string:
			pieces[i] = strconv.Quote(arg)
		case float64:
			pieces[i] = strconv.FormatFloat(arg, 'f', -1, 64)
		default:
			pieces[i] = "None"
		}
	}
	return strings.Join(pieces, ", ")
}

// pattern writes the first argument, a regular expression, without doubling its backslashes if it can.
func (a stepArgs) pattern() string { return fmt.Sprintf("%#q", a.text(0)) }

// fits reports whether an argument is of the type that a letter of [operation.takes] stands for.
func fits(arg any, letter rune) bool {
	number, isNumber := arg.(float64)
	_, isString := arg.(string)
	isInteger := isNumber && number == math.Trunc(number) && math.Abs(number) <= math.MaxInt32
	switch letter {
	case 's':
		return isString
	case 'S':
		return isString || arg == nil
	case 'i':
		return isInteger
	case 'I':
		return isInteger || arg == nil
	case 'k':
		return isString || isInteger
	}
	return isNumber
}

// check accepts a step that has a known operation, and the arguments for it.
func (s Step) check() error {
	op, known := operations[s.Op]
	if !known || len(s.Args) != len(op.takes) {
		return fmt.Errorf("the step %.40q is not known", s.Op)
	}
	for i, letter := range op.takes {
		if !fits(s.Args[i], letter) {
			return fmt.Errorf("the step %q has a wrong argument", s.Op)
		}
	}
	return nil
}

// String is a phrase that follows "then". Different steps read differently.
func (s Step) String() string {
	op, known := operations[s.Op]
	if !known || len(s.Args) != len(op.takes) {
		return fmt.Sprintf("%q(%s)", s.Op, stepArgs(s.Args).python())
	}
	return op.describe(s.Args)
}

// apply returns what the step makes of a JSON value.
func (s Step) apply(value json.RawMessage) (json.RawMessage, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if len(value) > maxStepText {
		return nil, errTooLong
	}
	made, err := operations[s.Op].apply(value, s.Args)
	if err != nil {
		return nil, err
	}
	return marshal(made)
}

var errTooLong = errors.New("the value is too long to work on")
