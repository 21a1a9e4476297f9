package policy

import (
	"bytes"
	"math"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/drawbridge/drawbridge/actions"
)

// valueOf gives a call's arguments to CEL. What is not known
// exactly is an error there, so a rule that touches it is in doubt.
func valueOf(call actions.Call) ref.Val {
	if call.Arguments == nil {
		return types.NewErr("the arguments are not known")
	}
	r := reader{Decoder: jsontext.NewDecoder(bytes.NewReader(call.Arguments)), references: call.Described()}
	return types.DefaultTypeAdapter.NativeToValue(r.value())
}

// A reader turns arguments that have been checked into the values that CEL takes.
type reader struct {
	*jsontext.Decoder
	references map[string]string // their descriptions, by JSON Pointer
}

func (r reader) value() any {
	token, err := r.ReadToken()
	if err != nil {
		return types.WrapErr(err)
	}
	switch token.Kind() {
	case '{':
		return r.object()
	case '[':
		return r.list()
	case '"':
		return token.String()
	case '0':
		return number(token.String())
	case 'n':
		return r.null()
	default:
		return token.Bool()
	}
}

// null returns the value of the null that has just been read, which is an error if a reference fills it.
func (r reader) null() any {
	if reference := r.references[string(r.StackPointer())]; reference != "" {
		return types.NewErr("%s is not known yet", reference)
	}
	return types.NullValue
}

func (r reader) list() any {
	const invalid jsontext.Kind = 0
	list := []any{}
	for r.PeekKind() != ']' && r.PeekKind() != invalid {
		list = append(list, r.value())
	}
	_, _ = r.ReadToken() // the text has been checked
	return list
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
