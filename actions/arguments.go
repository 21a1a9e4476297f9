package actions

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth    = 64
	maxDigits   = 4300 // as in Python
	maxExponent = 3    // digits
)

// CheckArguments accepts one JSON object that every reader takes the same way:
// valid UTF-8 and no name twice. Otherwise a reviewer and a server could see
// different calls in the same text.
func CheckArguments(arguments []byte) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(arguments))
	if dec.PeekKind() != '{' {
		return errors.New(`the arguments must be a JSON object, such as {"key": "value"}`)
	}
	for {
		token, err := dec.ReadToken()
		switch {
		case err != nil:
			return fmt.Errorf("the arguments are not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
		case dec.StackDepth() > maxDepth:
			return fmt.Errorf("the arguments are nested more than %d deep", maxDepth)
		case token.Kind() == '0' && isHugeNumber(token.String()):
			return fmt.Errorf("the number at %s is too large", dec.StackPointer())
		}
		if dec.StackDepth() == 0 {
			break // that was the closing brace
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("the arguments have text after their closing brace")
	}
	return nil
}

func isHugeNumber(number string) bool {
	_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	return len(number) > maxDigits || len(strings.TrimLeft(exponent, "+-")) > maxExponent
}

// canonical gives the same text for arguments that differ only in spacing,
// escapes, the order of names, or the spelling of a fraction. Integers are exact.
func canonical(arguments []byte) []byte {
	dec := json.NewDecoder(bytes.NewReader(arguments))
	dec.UseNumber()
	var value any
	if dec.Decode(&value) != nil {
		return arguments
	}
	text, err := json.Marshal(respell(value))
	if err != nil {
		return arguments
	}
	return text
}

// respell writes each fraction in a decoded value in one way, and changes the value in place.
func respell(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, item := range v {
			v[name] = respell(item)
		}
	case []any:
		for i, item := range v {
			v[i] = respell(item)
		}
	case json.Number:
		if f, err := v.Float64(); err == nil && strings.ContainsAny(string(v), ".eE") {
			return json.Number(strconv.FormatFloat(f, 'e', -1, 64))
		}
	}
	return value
}

// Fingerprint is the same for calls that ask for the same thing.
func (c Call) Fingerprint() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %s", c.Tool, canonical(c.Arguments))
	for _, ref := range c.References {
		fmt.Fprintf(hash, " %q %v %q", ref.At, ref.Whole, ref.String())
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// marshal is json.Marshal that leaves <, > and & as they are.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
