package policy

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/cases"
)

// A spelling has the names that a condition may look for in the arguments, by their folded form.
type spelling map[string][]string

// mentioned matches what may be a name in a condition. Its groups are a field, the parenthesis that makes that field
// a method, and a string in either kind of quotes. A field of caller or tool matches with no group.
var mentioned = regexp.MustCompile(`\b(?:caller|tool)\.\w+|\.\??\s*(\w+)(\s*\()?|"([^"]*)"|'([^']*)'`)

func spellingOf(condition string) spelling {
	s := spelling{}
	for _, match := range mentioned.FindAllStringSubmatch(condition, -1) {
		name := cmp.Or(match[1], match[3], match[4])
		isMethod := match[2] != ""
		if name != "" && !isMethod {
			folded := cases.Fold().String(name)
			s[folded] = append(s[folded], name)
		}
	}
	return s
}

// check finds a name, at any depth, that differs only in case from one of the condition's.
// Many servers would take it for that name, and the condition would miss it.
func (s spelling) check(arguments []byte) error {
	if len(s) == 0 {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(arguments))
	fold := cases.Fold()
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil // the arguments have been checked, so this is their end
		}
		container, tokensRead := decoder.StackIndex(decoder.StackDepth())
		isName := token.Kind() == '"' && container == '{' && tokensRead%2 == 1
		if !isName {
			continue
		}

		name := token.String()
		expected := s[fold.String(name)]
		if expected != nil && !slices.Contains(expected, name) {
			return fmt.Errorf("the argument %q differs only in case from %q", name, expected[0])
		}
	}
}
