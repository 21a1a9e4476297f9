package mcpserver_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drawbridge/drawbridge/host/mcpserver"
)

func TestExportsAreTheServedToolsInEachProvidersForm(t *testing.T) {
	served, err := connect(t, open(t, nil)).ListTools(t.Context(), nil)
	check(t, err)
	for format, form := range map[string]string{
		"openai":           `{"type": "function", "function": {COMMON, "parameters": SCHEMA}}`,
		"openai-responses": `{"type": "function", COMMON, "parameters": SCHEMA, "strict": false}`,
		"anthropic":        `{COMMON, "input_schema": SCHEMA}`,
		"gemini":           `{COMMON, "parametersJsonSchema": SCHEMA}`,
	} {
		text := func(value any) string {
			data, err := json.Marshal(value)
			check(t, err)
			return string(data)
		}
		exported, err := mcpserver.Export(format)
		check(t, err)
		var got []any
		check(t, json.Unmarshal([]byte(text(exported)), &got))
		if format == "gemini" {
			got = got[0].(map[string]any)["functionDeclarations"].([]any)
		}
		for _, tool := range served.Tools {
			var want any
			check(t, json.Unmarshal([]byte(strings.NewReplacer("SCHEMA", text(tool.InputSchema),
				"COMMON", `"name": `+text(tool.Name)+`, "description": `+text(tool.Description)).Replace(form)), &want))
			if len(got) != 5 || !slices.ContainsFunc(got, func(one any) bool { return cmp.Equal(one, want) }) {
				t.Errorf("%s lacks %v", format, want)
			}
		}
	}
}
