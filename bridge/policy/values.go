package policy

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/cases"

	"github.com/drawbridge/drawbridge/actions"
)

// valueOf gives a call's arguments to CEL. Whatever a server might take for
// something else is an error there, so a rule that touches it is in doubt.
func valueOf(call actions.Call) ref.Val {
	if call.Arguments == nil {
		return types.NewErr("the arguments are not known")
	}
	r := reader{jsontext.NewDecoder(bytes.NewReader(call.Arguments)), call.Described(), cases.Fold()}
	return types.DefaultTypeAdapter.NativeToValue(r.value())
}

type reader struct {
	*jsontext.Decoder
	references map[string]string
	fold       cases.Caser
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

// object guards against the many servers that match names without regard to case.
func (r reader) object() any {
	object, folded := map[string]any{}, map[string]string{}
	var clash ref.Val
	for r.PeekKind() == '"' {
		token, _ := r.ReadToken()
		name := token.String()
		if other, taken := folded[r.fold.String(name)]; taken {
			clash = types.NewErr("the names %q and %q differ only in case", other, name)
		}
		folded[r.fold.String(name)], object[name] = name, r.value()
	}
	if _, _ = r.ReadToken(); clash != nil {
		return clash
	}
	return object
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
