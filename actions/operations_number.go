package actions

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// These are the operations that read or write numbers.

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
	hasComma := spec[2] != ""
	precision := spec[3]

	text := string(value)
	if precision != "" {
		places, _ := strconv.Atoi(precision)
		text = strconv.FormatFloat(number, 'f', places, 64)
	}
	digits, isNegative := strings.CutPrefix(text, "-")
	if hasComma {
		whole, _, _ := strings.Cut(digits, ".")
		n, _ := strconv.ParseInt(whole, 10, 64)
		digits = humanize.Comma(n) + digits[len(whole):]
	}
	if isNegative {
		return fmt.Sprintf("-%0*s", max(width-1, 0), digits), nil
	}
	return fmt.Sprintf("%0*s", width, digits), nil
}
