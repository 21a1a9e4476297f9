package actions

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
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

	"lower":        method("lower", "", func(s string, _ stepArgs) any { return strings.ToLower(s) }),
	"upper":        method("upper", "", func(s string, _ stepArgs) any { return strings.ToUpper(s) }),
	"strip":        method("strip", "S", func(s string, a stepArgs) any { return strings.TrimFunc(s, stripped(a)) }),
	"lstrip":       method("lstrip", "S", func(s string, a stepArgs) any { return strings.TrimLeftFunc(s, stripped(a)) }),
	"rstrip":       method("rstrip", "S", func(s string, a stepArgs) any { return strings.TrimRightFunc(s, stripped(a)) }),
	"removeprefix": method("removeprefix", "s", func(s string, a stepArgs) any { return strings.TrimPrefix(s, a.text(0)) }),
	"removesuffix": method("removesuffix", "s", func(s string, a stepArgs) any { return strings.TrimSuffix(s, a.text(0)) }),
	"split":        method("split", "Si", split),
	"rsplit":       method("rsplit", "Si", rightSplit),
	"splitlines":   method("splitlines", "", splitLines),
	"partition":    method("partition", "s", partition),
	"rpartition":   method("rpartition", "s", rightPartition),
	"replace":      {"ss", onText(replace), func(a stepArgs) string { return ".replace(" + a.python() + ")" }},
}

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
	bounds := func(length int) (from, to int) {
		place := func(index int) int {
			if index < 0 {
				index += length
			}
			return min(max(index, 0), length)
		}
		from = place(args.integer(0, 0))
		return from, max(from, place(args.integer(1, length)))
	}
	if text, isText := textOf(value); isText {
		characters := []rune(text)
		from, to := bounds(len(characters))
		return string(characters[from:to]), nil
	}
	var items []json.RawMessage
	if err := json.Unmarshal(value, &items); err != nil {
		return nil, err
	}
	from, to := bounds(len(items))
	return items[from:to], nil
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
	number, err := strconv.ParseFloat(string(value), 64)
	size, _ := length(value, nil) // nil if it has none
	isFalse := err == nil && number == 0 || size == 0 || string(value) == "null" || string(value) == "false"
	if isFalse {
		return args[0], nil
	}
	return value, nil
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

// numberOf takes a number, or a string that holds one.
func numberOf(value json.RawMessage) (float64, error) {
	text, isText := textOf(value)
	if !isText {
		text = string(value)
	}
	return strconv.ParseFloat(strings.TrimSpace(text), 64)
}

func asInteger(value json.RawMessage, _ stepArgs) (any, error) {
	if text, isText := textOf(value); isText {
		return strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	}
	if integer.Match(value) {
		return value, nil
	}
	number, err := numberOf(value)
	return json.Number(strconv.FormatFloat(math.Trunc(number), 'f', 0, 64)), err
}

// pythonFloat writes a number as Python writes a float of everyday size.
func pythonFloat(number float64) json.Number {
	text := strconv.FormatFloat(number, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return json.Number(text)
}

func asFloat(value json.RawMessage, _ stepArgs) (any, error) {
	number, err := numberOf(value)
	return pythonFloat(number), err
}

func divide(value json.RawMessage, args stepArgs) (any, error) {
	number, err := numberOf(value)
	divisor, _ := args[0].(float64)
	return pythonFloat(number / divisor), err // an infinity is refused when it is written as JSON
}

// numberFormat matches the format specifications for amounts and ids: a padding with zeros, a comma, decimal places.
var numberFormat = regexp.MustCompile(`^(?:0(\d{1,2}))?(,?)(?:d|\.(\d{1,2})f)?$`)

func format(value json.RawMessage, args stepArgs) (any, error) {
	spec := numberFormat.FindStringSubmatch(args.text(0))
	number, err := numberOf(value)
	if spec == nil || err != nil || math.Abs(number) > 1<<53 {
		return nil, errors.New("the value cannot be formatted")
	}
	width, _ := strconv.Atoi(spec[1]) // none is 0
	text := string(value)
	if spec[3] != "" {
		places, _ := strconv.Atoi(spec[3])
		text = strconv.FormatFloat(number, 'f', places, 64)
	}
	digits, isNegative := strings.CutPrefix(text, "-")
	if spec[2] != "" {
		whole, _, _ := strings.Cut(digits, ".")
		n, _ := strconv.ParseInt(whole, 10, 64)
		digits = humanize.Comma(n) + digits[len(whole):]
	}
	if isNegative {
		return fmt.Sprintf("-%0*s", max(width-1, 0), digits), nil
	}
	return fmt.Sprintf("%0*s", width, digits), nil
}

func stripped(args stepArgs) func(rune) bool {
	if args[0] == nil {
		return unicode.IsSpace
	}
	set := map[rune]bool{}
	for _, r := range args.text(0) {
		set[r] = true
	}
	return func(r rune) bool { return set[r] }
}

func split(text string, args stepArgs) any {
	most := args.integer(1, -1)
	if args[0] != nil {
		if most >= 0 {
			most++
		}
		return strings.SplitN(text, args.text(0), most)
	}
	words := []string{}
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		end := strings.IndexFunc(text, unicode.IsSpace)
		switch {
		case text == "":
			return words
		case end < 0 || len(words) == most:
			return append(words, text)
		}
		words, text = append(words, text[:end]), text[end:]
	}
}

func reversed(text string) string {
	characters := []rune(text)
	slices.Reverse(characters)
	return string(characters)
}

// rightSplit is a split of the reversed text, reversed again.
func rightSplit(text string, args stepArgs) any {
	mirrored := slices.Clone(args)
	if args[0] != nil {
		mirrored[0] = reversed(args.text(0))
	}
	pieces, _ := split(reversed(text), mirrored).([]string)
	slices.Reverse(pieces)
	for i, piece := range pieces {
		pieces[i] = reversed(piece)
	}
	return pieces
}

func splitLines(text string, _ stepArgs) any {
	lines := []string{}
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return lines
}

func partition(text string, args stepArgs) any {
	before, after, found := strings.Cut(text, args.text(0))
	if !found {
		return []string{text, "", ""}
	}
	return []string{before, args.text(0), after}
}

func rightPartition(text string, args stepArgs) any {
	separator := args.text(0)
	at := strings.LastIndex(text, separator)
	if at < 0 {
		return []string{"", "", text}
	}
	return []string{text[:at], separator, text[at+len(separator):]}
}

func replace(text string, args stepArgs) (any, error) {
	old, replacement := args.text(0), args.text(1)
	if strings.Count(text, old)*len(replacement) > maxStepText {
		return nil, errTooLong
	}
	return strings.ReplaceAll(text, old, replacement), nil
}
