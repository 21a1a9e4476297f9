package policy

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/cases"

	"github.com/drawbridge/drawbridge/actions"
)

// valueOf gives a call's arguments to CEL. What is not known
// exactly is an error there, so a rule that touches it is in doubt.
func valueOf(call actions.Call) ref.Val {
	if call.Arguments == nil {
		return types.NewErr("the arguments are not known")
	}
	r := reader{jsontext.NewDecoder(bytes.NewReader(call.Arguments)), call.Described()}
	return types.DefaultTypeAdapter.NativeToValue(r.value())
}

type reader struct {
	*jsontext.Decoder
	references map[string]string
}

func (r reader) value() any {
	token, err := r.ReadToken()
	switch kind := token.Kind(); {
	case err != nil:
		return types.WrapErr(err)
	case kind == '{':
		return r.object()
	case kind == '[':
		list := []any{}
		for !strings.ContainsRune("]\x00", rune(r.PeekKind())) {
			list = append(list, r.value())
		}
		_, _ = r.ReadToken() // the text has been checked
		return list
	case kind == '"':
		return token.String()
	case kind == '0':
		return number(token.String())
	case kind != 'n':
		return token.Bool()
	}
	if reference := r.references[string(r.StackPointer())]; reference != "" {
		return types.NewErr("%s is not known yet", reference)
	}
	return types.NullValue
}

func (r reader) object() any {
	object := map[string]any{}
	for r.PeekKind() == '"' {
		token, _ := r.ReadToken()
		name := token.String()
		object[name] = r.value()
	}
	_, _ = r.ReadToken() // the text has been checked
	return object
}

// A spelling has the names that a condition may look for in the arguments, by their folded form.
type spelling map[string][]string

var mentioned = regexp.MustCompile(`\b(?:caller|tool)\.\w+|\.\??\s*(\w+)(\s*\()?|"([^"]*)"|'([^']*)'`)

func spellingOf(condition string) spelling {
	s := spelling{}
	for _, match := range mentioned.FindAllStringSubmatch(condition, -1) {
		if name := match[1] + match[3] + match[4]; name != "" && match[2] == "" {
			s[cases.Fold().String(name)] = append(s[cases.Fold().String(name)], name)
		}
	}
	return s
}

// check finds a name, at any depth, that differs only in case from one of the condition's.
// Many servers would take it for that name, and the condition would miss it.
func (s spelling) check(arguments []byte) error {
	for dec, fold := jsontext.NewDecoder(bytes.NewReader(arguments)), cases.Fold(); len(s) > 0; {
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		if container, n := dec.StackIndex(dec.StackDepth()); token.Kind() == '"' && container == '{' && n%2 == 1 {
			if names := s[fold.String(token.String())]; names != nil && !slices.Contains(names, token.String()) {
				return fmt.Errorf("the argument %q differs only in case from %q", token.String(), names[0])
			}
		}
	}
	return nil
}

func number(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.Abs(f) >= 1<<53 {
		return types.NewErr("the number %.40s is too large to compare exactly", text)
	}
	return f
}
