package schema

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestRealSchemasAcceptValidArguments(t *testing.T) {
	for schema, arguments := range map[string]string{
		`{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"n":{"minimum":0,"exclusiveMinimum":true}}}`: `{"n":1}`,
		`{"$schema":"http://json-schema.org/draft-07/schema","properties":{"n":{"type":"integer"}}}`:                     `{"n":9007199254740993}`,
		`{"$schema":"https://json-schema.org/draft/2019-09/schema","properties":{"n":{"multipleOf":0.01}}}`:              `{"n":19.99}`,
		`{"properties":{"s":{"pattern":"^(?!x)\\u0041{1,2000}$"}}}`:                                                      `{"s":"A"}`,
		`{"properties":{"s":{"type":"string","format":"email"}}}`:                                                        `{"s":"me"}`,
		`{"properties":{"child":{"$ref":"#"}}}`:                                                                          `{"child":{"child":{}}}`,
	} {
		s, err := Compile([]byte(schema))
		if faults := s.Faults([]byte(arguments), nil); err != nil || faults != "" {
			t.Errorf("%s: %v, %s", schema, err, faults)
		}
	}
}

func TestHostileSchemasAreSetAside(t *testing.T) {
	var doubling strings.Builder
	for i := range 60 {
		fmt.Fprintf(&doubling, `"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]},`, i, i+1)
	}
	for _, schema := range []string{
		`{"$ref":"#"}`, `{"$ref":"file:///etc/passwd"}`, `{"$ref":"#/components/x"}`, `{"required":true}`, `[`,
		`{"$ref":"#/$defs/d0","$defs":{` + doubling.String() + `"d60":{}}}`,
	} {
		if s, err := Compile([]byte(schema)); err == nil || s.Faults([]byte("{}"), nil) != "" {
			t.Errorf("%.60s was compiled", schema)
		}
	}
}

func TestFaultsNameThePlace(t *testing.T) {
	s, err := Compile([]byte(`{"required":["to"],"properties":{"items":{"items":{"type":"integer"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	const want = "at /items/1: got null, want integer; missing property 'to'"
	if got := s.Faults([]byte(`{"items":[1,null]}`), nil); got != want {
		t.Errorf("got %q", got)
	}
	if got := s.Faults([]byte(`{"to":1,"items":[1,null]}`), []string{"/items/1"}); got != "" {
		t.Errorf("a place that a reference will fill: %q", got)
	}
}

func TestExamplesPassTheirSchemas(t *testing.T) {
	const schema = `{"$defs":{"Item":{"type":"object","required":["n"],"properties":{"n":{"type":"integer","exclusiveMinimum":10,"multipleOf":5}}}},
	"required":["path","items","mode","when","code","maybe","pair","key","undescribed"],"properties":{
		"path":{"type":"string","default":null}, "items":{"type":"array","minItems":2,"items":{"$ref":"#/$defs/Item"}},
		"mode":{"enum":["fast","slow"]}, "when":{"type":"string","format":"date"}, "code":{"type":"string","pattern":"^[A-Z]{2}-\\d+$"},
		"maybe":{"anyOf":[{"type":"null"},{"type":"number","maximum":0.5}]}, "pair":{"prefixItems":[{"type":"boolean"},{"const":null}],"type":"array"},
		"key":{"type":"string"}, "optional":{"type":["null","integer"]}}}`
	const want = `{"path": "<path>", "items": [{"n": 15}, {"n": 15}], "mode": "fast", "when": "2030-01-31", "code": "AA-1", "maybe": 0.5, ` +
		`"pair": [False, None], "undescribed": "<undescribed>"}`
	if got := Python(Example([]byte(schema), "key")); got != want {
		t.Errorf("got %s", got)
	}
	s, err := Compile([]byte(schema))
	if faults := s.Faults(Example([]byte(schema), ""), nil); err != nil || faults != "" {
		t.Error(err, faults)
	}
	const signature = `(path: str, items: [{n: int}], mode: "fast"|"slow", when: str, code: str, maybe: float, pair: list, key: str, optional?: int)`
	if got := Signature([]byte(schema), ""); got != signature {
		t.Errorf("got %s", got)
	}
}

func TestASignatureOpensAsManyObjectsAsFit(t *testing.T) {
	var many []string
	for i := range 40 {
		many = append(many, fmt.Sprintf(`"setting_%d":{"type":"integer"}`, i))
	}
	large := `{"required":["setting_7"],"properties":{` + strings.Join(many, ",") + `}}`
	const entities = `{"items":{"required":["name"],"properties":{"tags":{"items":{"type":"string"}},"name":{"type":"string"}}}}`
	for properties, want := range map[string]string{
		`"a":` + entities:                   `(a: [{name: str, tags?: [str]}])`,
		`"b":` + large + `,"a":` + entities: `(a: [{name: str, tags?: [str]}], b?: dict)`,
		`"a":` + large:                      `(a: {setting_7: int, …})`,
		`"a":{"items":{"oneOf":[{"properties":{"kind":{"const":"dot"}}},{"properties":{"w":{"type":"number"}}}]}}`: `(a: [{kind?: "dot"}|{w?: float}])`,
		`"a":{"anyOf":[{"items":{"type":"string"}},{"type":"string"},{"type":"null"}]}`:                            `(a: [str]|str)`,
		`"a":{"type":"string","anyOf":[{"format":"date"},{"format":"time"}]}`:                                      `(a: str)`,
		`"a":{"enum":["x","` + strings.Repeat("y", 60) + `"]}`:                                                     `(a: "x"|…)`,
		`"a":{"$ref":"#"}`:                           `(a: {a: {a: {a: dict}}})`,
		`"a":{"items":{"enum":[1,2]}},"key":{}`:      `(a: [1|2])`,
		`"a":{"type":"object"},"b":{"type":"array"}`: `(a: dict, b?: list)`,
		`"a":{"items":{"$ref":"#/properties/a"}}`:    `(a: [[[[[[list]]]]]])`,
	} {
		if got := Signature([]byte(`{"required":["a"],"properties":{`+properties+`}}`), "key"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestComposedSchemasAreDescribedWhole(t *testing.T) {
	const schema = `{"required":["id","p"],"properties":{"id":{"type":"integer"}},
		"allOf":[{"properties":{"p":{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}}}],"oneOf":[{"properties":{"id":{},"mode":{"type":"string"}}}]}`
	if got := Signature([]byte(schema), "") + Python(Example([]byte(schema), "")); got != `(id: int, p: float, mode?: str){"id": 1, "p": 0.5}` {
		t.Errorf("got %s", got)
	}
}

func TestASmallSchemaCannotTakeMuchMemory(t *testing.T) {
	pattern := `{"type":"string","pattern":"(?:` + strings.Repeat("ab", 1500) + `){1000}"}`
	deep := `{"properties":{"a":{"$ref":"#` + strings.Repeat("/x", 900) + `"}},"x":` + strings.Repeat(`{"x":`, 900) + `"` + strings.Repeat("y", 500_000) + `"` + strings.Repeat("}", 901)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, schema := range []string{`{"required":["a"],"properties":{"a":{"minItems":200,"items":` + pattern + `}}}`, deep} {
		_, _ = Compile([]byte(schema))
		_, _, _ = Example([]byte(schema), ""), Parameters([]byte(schema)), Signature([]byte(schema), "")
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 200<<20 {
		t.Errorf("%d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}
