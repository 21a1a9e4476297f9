package actions

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRowSets(t *testing.T) {
	for text, want := range map[string]string{"1-3,7": "1-3,7", "7, 1 - 2 ,3,2": "1-3,7", "": "", "0": "", "3-1": "", "1,": "", "1–3": "", "1-99999999999": ""} {
		if rows, err := ParseRowSet(text); rows.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q: %v, %v", text, rows, err)
		}
	}
}

func TestArgumentsThatReadersWouldTakeDifferently(t *testing.T) {
	for _, text := range []string{``, `[]`, `null`, `{"a":1,"a":2}`, `{"a":1,"\u0061":2}`, `{"a":"\ud800"}`, "{\"a\":\"\xff\"}", `{}{}`, `{"a":1e9999}`,
		`{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`} {
		if CheckArguments([]byte(text)) == nil {
			t.Errorf("%.40s is accepted", text)
		}
	}
}

func TestFingerprint(t *testing.T) {
	same := func(a, b string) bool {
		return Call{Arguments: []byte(a)}.Fingerprint() == Call{Arguments: []byte(b)}.Fingerprint()
	}
	if !same(`{"a":1.50,"b":"\u00e9"}`, `{ "b": "é", "a": 1.5 }`) {
		t.Error("spelling counts")
	}
	for _, other := range []string{`{"a":9007199254740992}`, `{"a":"9007199254740993"}`, `{"A":9007199254740993}`, `{"a":9007199254740993,"b":null}`} {
		if same(`{"a":9007199254740993}`, other) {
			t.Errorf("%s is the same", other)
		}
	}
}

func TestFill(t *testing.T) {
	results := func(int) (*Result, error) {
		return &Result{JSON: []byte(`{"id":9007199254740993,"name":"a\"b","price":1.5,"list":[1,2]}`)}, nil
	}
	from := func(path ...any) Part { return Part{Row: 1, Path: path} }
	for _, tt := range []struct {
		ref  Reference
		want string
	}{
		{Reference{Whole: true, Parts: []Part{from("id")}}, `9007199254740993`},
		{Reference{Whole: true, Parts: []Part{from("list", -1.0)}}, `2`},
		{Reference{Parts: []Part{{Text: "#"}, from("id"), from("name")}}, `"#9007199254740993a\"b"`},
		{Reference{Parts: []Part{from("price")}}, `"1.5"`},
		{Reference{Parts: []Part{from("list")}}, "not a string or a number"},
		{Reference{Whole: true, Parts: []Part{from("list", 2.0)}}, "there is no `list[2]` from row 1"},
		{Reference{Whole: true, Parts: []Part{from()}}, "too large"},
	} {
		tt.ref.At = "/x"
		call, err := Call{Arguments: []byte(`{"keep":null,"x":null}`), References: []Reference{tt.ref}}.Fill(results, 40)
		if err == nil && string(call.Arguments) != `{"keep":null,"x":`+tt.want+`}` || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: %s, %v", tt.ref, call.Arguments, err)
		}
	}
}

func TestForgedReferences(t *testing.T) {
	good := Reference{At: "/x", Parts: []Part{{Row: 1}}}
	for _, refs := range [][]Reference{
		{{At: "/shown", Parts: good.Parts}}, {good, good}, {{At: "/x"}}, {{At: "/x", Parts: []Part{{Row: 2}}}},
		{{At: "/x", Whole: true, Parts: []Part{{Text: "1"}}}}, {{At: "/x", Parts: []Part{{Row: 1, Path: []any{0.5}}}}},
	} {
		if (Call{Arguments: []byte(`{"shown":"a","x":null}`), References: refs}).CheckReferences(2) == nil {
			t.Errorf("%+v is accepted", refs)
		}
	}
}

func TestAFileKeepsEverythingAndIsBoundToItsDigest(t *testing.T) {
	call := Call{"mcp:a:b", []byte(`{"x": null, "n": 1.0}`), []Reference{{At: "/x", Parts: []Part{{Text: "<"}, {Row: 1, Path: []any{"a", 0.0}}}}}}
	file := &File{"act_1", "run_1", Caller{"bot", "acme"}, ExternalMCP, 2, &Plan{Line: 3, Reason: "why"}, &Replaced{ActionID: "act_0", Reason: "because", Dropped: "1-2"}, []Row{
		{Call: Call{Tool: "t", Arguments: []byte("{}")}},
		{call, "reason", 7, 2, []int{1}, "controlled_write", "digest", "key", "argument k", "small", []Need{{"large", []string{"lead"}, 2}}, "-a\n+b\n", "PUT https://example.com/a", "ann@example.com", &Edit{"lead", call}, &Change{"changed", 4, "no", &Skip{"lead", "not now"}, "lead", &call}, nil},
	}}
	data, err := file.Encode()
	if err != nil {
		t.Fatal(err)
	}
	file.Rows[1].Edit.Original.Arguments = []byte(`{"x":null,"n":1.0}`) // inside JSON, spacing is not kept
	file.Rows[1].Change.Was = &file.Rows[1].Edit.Original
	digest := Digest(data)
	got, err := Decode(data, digest)
	if diff := cmp.Diff(file, got); diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for i := range data {
		data[i] ^= 1
		if _, err := Decode(data, digest); !errors.Is(err, ErrDamaged) {
			t.Fatalf("byte %d: %v", i, err)
		}
		data[i] ^= 1
	}
}
