package actions

import (
	"encoding/json"
	"errors"
	"strconv"
	"unicode/utf8"
)

// operations are the steps that a reference can have. Each has the meaning of its namesake in Python.
var operations = map[string]operation{
	"item":    {"k", item, func(a stepArgs) string { return "[" + a.python() + "]" }},
	"slice":   {"II", slice, func(a stepArgs) string { return "the slice (" + a.python() + ")" }},
	"len":     {"", length, says("its length")},
	"json":    {"", onText(parseJSON), says("read as JSON")},
	"text":    {"", asText, says("as text")},
	"int":     {"", asInteger, says("as an integer")},
	"float":   {"", asFloat, says("as a decimal number")},
	"format":  {"s", format, func(a stepArgs) string { return "in the format " + a.python() }},
	"divide":  {"n", divide, func(a stepArgs) string { return "divided by " + a.python() }},
	"get":     {"sk", getOr, func(a stepArgs) string { return ".get(" + a.python() + ")" }},
	"or":      {"k", orElse, func(a stepArgs) string { return "or else " + a.python() }},
	"search":  {"s", onText(search), func(a stepArgs) string { return "the first match of " + a.pattern() }},
	"findall": {"s", onText(findAll), func(a stepArgs) string { return "the matches of " + a.pattern() }},

	"lower":        method("lower", "", lower),
	"upper":        method("upper", "", upper),
	"strip":        method("strip", "S", strip),
	"lstrip":       method("lstrip", "S", leftStrip),
	"rstrip":       method("rstrip", "S", rightStrip),
	"removeprefix": method("removeprefix", "s", removePrefix),
	"removesuffix": method("removesuffix", "s", removeSuffix),
	"split":        method("split", "Si", split),
	"rsplit":       method("rsplit", "Si", rightSplit),
	"splitlines":   method("splitlines", "", splitLines),
	"partition":    method("partition", "s", partition),
	"rpartition":   method("rpartition", "s", rightPartition),
	"replace":      {"ss", onText(replace), func(a stepArgs) string { return ".replace(" + a.python() + ")" }},
}

// says returns the description of an operation that has no arguments.
func says(phrase string) func(stepArgs) string { return func(stepArgs) string { return phrase } }

// onText makes an operation that takes only a string.
func onText(apply func(string, stepArgs) (any, error)) func(json.RawMessage, stepArgs) (any, error) {
	return func(value json.RawMessage, args stepArgs) (any, error) {
		text, isText := textOf(value)
		if !isText {
			return nil, errors.New("the value is not a string")
		}
		return apply(text, args)
	}
}

func textOf(value json.RawMessage) (text string, isText bool) {
	isText = len(value) > 0 && value[0] == '"' && json.Unmarshal(value, &text) == nil
	return text, isText
}

// method makes the operation for a method of str that cannot fail.
func method(name, takes string, apply func(string, stepArgs) any) operation {
	return operation{
		takes:    takes,
		apply:    onText(func(text string, args stepArgs) (any, error) { return apply(text, args), nil }),
		describe: func(a stepArgs) string { return "." + name + "(" + a.python() + ")" },
	}
}

func item(value json.RawMessage, args stepArgs) (any, error) {
	if found := Lookup(value, args); found != nil {
		return found, nil
	}
	return nil, errors.New("there is no such item")
}

func getOr(value json.RawMessage, args stepArgs) (any, error) {
	if value[0] != '{' {
		return nil, errors.New("the value is not an object")
	}
	if found := Lookup(value, args[:1]); found != nil {
		return found, nil
	}
	return args[1], nil
}

func slice(value json.RawMessage, args stepArgs) (any, error) {
	if text, isText := textOf(value); isText {
		characters := []rune(text)
		from, to := sliceBounds(args, len(characters))
		return string(characters[from:to]), nil
	}
	var items []json.RawMessage
	if err := json.Unmarshal(value, &items); err != nil {
		return nil, err
	}
	from, to := sliceBounds(args, len(items))
	return items[from:to], nil
}

// sliceBounds applies Python's rules: a negative index counts from the end, and one that is out of range is clamped.
func sliceBounds(args stepArgs, length int) (from, to int) {
	place := func(index int) int {
		if index < 0 {
			index += length
		}
		return min(max(index, 0), length)
	}
	from = place(args.integer(0, 0))
	to = place(args.integer(1, length))
	return from, max(from, to)
}

func length(value json.RawMessage, _ stepArgs) (any, error) {
	if text, isText := textOf(value); isText {
		return utf8.RuneCountInString(text), nil
	}
	if value[0] != '[' && value[0] != '{' {
		return nil, errors.New("the value has no length")
	}
	parts := Result{JSON: value}
	parts.open()
	return len(parts.list) + len(parts.object), nil
}

func orElse(value json.RawMessage, args stepArgs) (any, error) {
	if isFalsy(value) {
		return args[0], nil
	}
	return value, nil
}

// isFalsy reports whether Python takes a value as false.
func isFalsy(value json.RawMessage) bool {
	number, err := strconv.ParseFloat(string(value), 64)
	isZero := err == nil && number == 0
	size, _ := length(value, nil) // nil if it has none
	isEmpty := size == 0
	return isZero || isEmpty || string(value) == "null" || string(value) == "false"
}

func parseJSON(text string, _ stepArgs) (any, error) {
	var value json.RawMessage
	err := json.Unmarshal([]byte(text), &value)
	return value, err
}

// asText leaves a string as it is, and gives the JSON of anything else.
func asText(value json.RawMessage, _ stepArgs) (any, error) {
	if text, isText := textOf(value); isText {
		return text, nil
	}
	return string(value), nil
}
