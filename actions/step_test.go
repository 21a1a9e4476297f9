package actions

import (
	"encoding/json"
	"strings"
	"testing"
)

func stepped(value, steps string) (json.RawMessage, error) {
	ref := Reference{At: "/x", Whole: true, Parts: []Part{{Row: 1}}}
	if err := json.Unmarshal([]byte(steps), &ref.Parts[0].Steps); err != nil {
		return nil, err
	}
	call := Call{Arguments: []byte(`{"x":null}`), References: []Reference{ref}}
	if err := call.CheckReferences(2); err != nil {
		return nil, err
	}
	filled, err := call.Fill(func(int) (*Result, error) { return &Result{JSON: []byte(value)}, nil }, 1<<20)
	return Lookup(filled.Arguments, []any{"x"}), err
}

// The wanted values are those that CPython gives.
func TestStepsMeanWhatTheyDoInPython(t *testing.T) {
	for _, tt := range []struct{ value, op, args, want string }{
		{`"héllo"`, "slice", `1, -1`, `"éll"`},
		{`"héllo"`, "slice", `-9, null`, `"héllo"`},
		{`[1, 2, 3]`, "slice", `2, 1`, `[]`},
		{`"héllo"`, "len", ``, `5`},
		{`{"a": 1}`, "len", ``, `1`},
		{`" a  b c "`, "split", `null, 1`, `["a","b c "]`},
		{`" a  b c "`, "rsplit", `null, 1`, `[" a  b","c"]`},
		{`"a::b::c"`, "rsplit", `"::", 1`, `["a::b","c"]`},
		{`"a,,b"`, "split", `",", -1`, `["a","","b"]`},
		{`""`, "split", `null, -1`, `[]`},
		{`"a\r\nb\n"`, "splitlines", ``, `["a","b"]`},
		{`"abc"`, "partition", `"x"`, `["abc","",""]`},
		{`"abc"`, "rpartition", `"x"`, `["","","abc"]`},
		{`"(#7)."`, "strip", `"().#"`, `"7"`},
		{`"T-7, T-8"`, "findall", `"T-(\\d)"`, `["7","8"]`},
		{`"T-7"`, "findall", `"(T)-(\\d)"`, `[["T","7"]]`},
		{`"see T-7"`, "search", `"T-(\\d)"`, `["T-7","7"]`},
		{`" 007 "`, "int", ``, `7`},
		{`-2.9`, "int", ``, `-2`},
		{`"2"`, "float", ``, `2.0`},
		{`1250`, "divide", `100`, `12.5`},
		{`-1234567.125`, "format", `",.2f"`, `"-1,234,567.12"`},
		{`-42`, "format", `"05d"`, `"-0042"`},
		{`"{\"a\": 1}"`, "json", ``, `{"a":1}`},
		{`{"a": null}`, "get", `"a", 1`, `null`},
		{`{}`, "get", `"a", "none"`, `"none"`},
		{`0.0`, "or", `"none"`, `"none"`},
		{`[ ]`, "or", `1`, `1`},
		{`"0"`, "or", `1`, `"0"`},
	} {
		got, err := stepped(tt.value, `[{"op": "`+tt.op+`", "args": [`+tt.args+`]}]`)
		if string(got) != tt.want || err != nil {
			t.Errorf("%s(%s) of %s = %s, %v; want %s", tt.op, tt.args, tt.value, got, err, tt.want)
		}
	}
}

func TestStepsThatAreForgedOrCostlyAreRefused(t *testing.T) {
	long := `"` + strings.Repeat("a", 200_000) + `"`
	for _, tt := range []struct{ value, steps, want string }{
		{`1`, `[{"op": "eval", "args": ["1"]}]`, "not known"},
		{`"a"`, `[{"op": "split"}]`, "not known"},
		{`"a"`, `[{"op": "slice", "args": [1e300, null]}]`, "wrong argument"},
		{`"a"`, `[{"op": "search", "args": ["(?<=a)b"]}]`, "cannot be evaluated"},
		{`"a"`, `[` + strings.Repeat(`{"op": "lower"},`, maxSteps) + `{"op": "lower"}]`, "too many steps"},
		{`"a"`, `[{"op": "search", "args": ["b"]}]`, "does not match"},
		{`7`, `[{"op": "lower"}]`, "not a string"},
		{`7`, `[{"op": "divide", "args": [0]}]`, "divided by 0"},
		{long, `[{"op": "search", "args": ["a{500}b"]}]`, "too large"},
		{`"a"`, `[{"op": "search", "args": ["(?:abababab){1000}"]}]`, "repeats too much"},
		{long, `[{"op": "findall", "args": ["a"]}]`, "too long"},
		{long, `[{"op": "replace", "args": ["a", "aaaa"]}]`, "too long"},
	} {
		if _, err := stepped(tt.value, tt.steps); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%.80s: %v; want %q", tt.steps, err, tt.want)
		}
	}
}

func TestAReferenceWithStepsCanBeRead(t *testing.T) {
	steps := []Step{{"search", []any{`T-(\d+)`}}, {"item", []any{1.0}}, {Op: "int"}}
	got := Part{Row: 2, Path: []any{"text"}, Steps: steps}.String()
	if want := "(`text` from row 2, then the first match of `T-(\\d+)`, then [1], then as an integer)"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
