package schema

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Quote returns a Python string literal. Every escape that Go writes means the same in Python.
func Quote(s string) string { return fmt.Sprintf("%q", strings.ToValidUTF8(s, "\ufffd")) }

// Python writes JSON as a Python literal, so that nothing in it can be code.
func Python(value []byte) string {
	var out strings.Builder
	dec := jsontext.NewDecoder(bytes.NewReader(value),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		container, tokensRead := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		if err != nil {
			return out.String()
		}
		out.WriteString(separatorBefore(token.Kind(), container, tokensRead))
		out.WriteString(pythonToken(token))
	}
}

// separatorBefore returns what goes before a token, given its container and how many tokens that has had.
func separatorBefore(token, container jsontext.Kind, tokensRead int64) string {
	switch {
	case tokensRead == 0 || token == '}' || token == ']':
		return ""
	case container == '{' && tokensRead%2 == 1:
		return ": "
	}
	return ", "
}

func pythonToken(token jsontext.Token) string {
	switch token.Kind() {
	case 't':
		return "True"
	case 'f':
		return "False"
	case 'n':
		return "None"
	case '"':
		return Quote(token.String())
	}
	return token.String()
}
