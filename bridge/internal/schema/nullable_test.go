package schema_test

import (
	"testing"

	"github.com/drawbridge/drawbridge/bridge/internal/schema"
)

func TestNullable(t *testing.T) {
	compiled, err := schema.Compile([]byte(`{"$defs": {"id": {"type": "integer"}}, "properties": {
		"text": {"type": "string", "nullable": true},
		"either": {"type": ["string", "null"], "nullable": true},
		"choice": {"type": "string", "enum": ["a", {"b": 1}], "nullable": true},
		"ref": {"$ref": "#/$defs/id", "nullable": true},
		"all": {"allOf": [{"$ref": "#/$defs/id"}], "nullable": true},
		"list": {"items": {"type": "integer", "nullable": true}},
		"plain": {"type": "string", "nullable": false},
		"nullable": true}}`))
	if err != nil {
		t.Fatal(err)
	}
	for arguments, isValid := range map[string]bool{
		`{"text": null, "either": null, "choice": null, "ref": null, "all": null, "list": [null]}`: true,
		`{"text": "a", "choice": "a", "ref": 1, "all": 1, "list": [1]}`:                            true,
		`{"text": 1}`: false, `{"choice": "b"}`: false, `{"ref": "a"}`: false, `{"all": "a"}`: false,
		`{"plain": null}`: false,
	} {
		if faults := compiled.Faults([]byte(arguments), nil); (faults == "") != isValid {
			t.Errorf("%s: %q", arguments, faults)
		}
	}
}
