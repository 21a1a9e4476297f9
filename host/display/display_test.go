package display_test

import (
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
)

func TestArgumentsAreWholeAndStayInProportion(t *testing.T) {
	long, zeros := strings.Repeat("k", 20000), "["+strings.Repeat("0,", 150)+"null]"
	reference := func(at string) []actions.Reference {
		return []actions.Reference{{At: at, Whole: true, Parts: []actions.Part{{Row: 1}}}}
	}
	for name, c := range map[string]struct {
		call actions.Call
		want string
	}{
		"none":       {actions.Call{Arguments: []byte(" { } ")}, "(no arguments)\n"},
		"plain":      {actions.Call{Arguments: []byte(`{"a": {"b/": [1, null, {}]}, "": "x"}`), References: reference("/a/b~1/1")}, "a[\"b/\"][0]: 1\na[\"b/\"][1]: ← the result of row 1\na[\"b/\"][2]: {}\n[\"\"]: \"x\"\n"},
		"a long key": {actions.Call{Arguments: []byte(`{"` + long + `":` + zeros + `}`), References: reference("/" + long + "/150")}, `/150", the result of row 1`},
		"long list":  {actions.Call{Arguments: []byte(`{"x":[` + strings.Repeat("0,", 300000) + `7]}`)}, "0,0,7]\n"},
		"many lists": {actions.Call{Arguments: []byte(`{"x":[` + strings.Repeat(zeros+",", 150) + `7]}`)}, "x[150]: 7\n"},
	} {
		var out strings.Builder
		if display.Arguments(&out, c.call, ""); !strings.Contains(out.String(), c.want) || out.Len() > 3*len(c.call.Arguments)+100 {
			t.Errorf("%s: %d bytes: %.300s", name, out.Len(), &out)
		}
	}
}
