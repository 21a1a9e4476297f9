package mcpserver

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/host/internal/api"
)

// same checks that each of the other forms of a tool's arguments is read as the first is.
func same[In any](t *testing.T, definition mcp.Tool, plain string, others ...string) {
	t.Helper()
	var want In
	if err := json.Unmarshal([]byte(plain), &want); err != nil {
		t.Fatal(err)
	}
	for _, text := range append(others, plain) {
		var got In
		if err := decode([]byte(text), formOf(definition.InputSchema), &got); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %+v, %v", text, got, err)
		}
	}
}

func TestTheFormsThatClientsSend(t *testing.T) {
	quote := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted)
	}
	const row = `{"tool_name": "t", "arguments_json": {"id": 9007199254740993, "a": "<é>", "n": "5"}}`
	same[actionArguments](t, executeAction, `{"rows": [`+row+`], "wait_seconds": 5}`,
		`{"rows": `+quote("["+row+"]")+`, "wait_seconds": "5"}`,
		`{"rows": [`+quote(row)+`], "wait_seconds": 5, "action_id": null}`,
		`{"rows": `+row+`, "wait_seconds": 5}`,
		quote(`{"rows": [`+row+`], "wait_seconds": 5}`))
	same[api.SearchRequest](t, knowledgeSearch, `{"query": "5", "limit": 5}`,
		`{"query": "5", "limit": "5"}`, `{"query": "5", "limit": 5.0}`)
	same[runArguments](t, getRun, `{"run_id": "r", "cancel": true}`,
		`{"run_id": "r", "cancel": "true", "wait_seconds": ""}`, `{"run_id": "r", "cancel": "True"}`)
	same[runArguments](t, getRun, `{"run_id": "r"}`, `{"run_id": "r", "cancel": "false"}`)
	same[api.RunRequest](t, executePython, `{"code": "[1]", "limits": {"cpu": "2s"}}`,
		`{"code": "[1]", "limits": "{\"cpu\": \"2s\"}"}`)

	for _, wrong := range []string{`{"limit": "many"}`, `{"limit": 1.5}`, `{"limit": "Inf"}`, `{"limits": 1}`, `[]`} {
		if decode([]byte(wrong), formOf(knowledgeSearch.InputSchema), &api.SearchRequest{}) == nil {
			t.Errorf("%s was accepted", wrong)
		}
	}
}
