package httpserver_test

import "testing"

func TestAnUpstreamThatIsDownIsNotTheCallersMistake(t *testing.T) {
	f := start(t, "")
	action := f.pause("operator").Action
	f.upstream.Shutdown()
	// A call that finds the server gone makes the host ask for its tools again.
	f.want(200, "failed", "operator", "POST", "/v1/runs", `{"code": "call_tool('mcp:acmecrm:echo')"}`)
	const rows = `{"idempotency_key": "k", "rows": [{"tool_name": "mcp:acmecrm:create", "arguments_json": "{}"}]}`
	f.want(503, "acmecrm", "operator", "POST", "/v1/actions", rows)
	edit := `{"digest": "` + action.Digest + `", "row": 1, "arguments": {"to": "b"}}`
	f.want(503, "acmecrm", "reviewer", "POST", "/v1/actions/"+action.ID+"/edit", edit)
}

func TestDocumentsTakeAThreadsID(t *testing.T) {
	f := start(t, "")
	f.want(200, "", "operator", "PUT", "/v1/threads/notes/files/sub/a.txt", "apples")
	f.want(200, "sub/a.txt", "operator", "GET", "/v1/documents/thread:notes", "")
	f.want(200, "apples", "operator", "GET", "/v1/documents/thread:notes/sub/a.txt", "")
	f.want(404, "", "operator", "GET", "/v1/documents/thread:notes/b.txt", "")
	f.want(404, "", "stranger", "GET", "/v1/documents/thread:notes/sub/a.txt", "")
}
