package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
)

func TestLargeIntegersStayExact(t *testing.T) {
	f := start(t, "")
	report := f.run(`n = echo({"id": 9007199254740993})["id"]
r = send({"to": "a", "id": n, "result": {"structuredContent": {"id": n}}})
[type(r["id"]).__name__, r["id"]]`, host.AwaitingApproval)
	contains(t, string(f.action(report).Rows[0].Arguments), `"id":9007199254740993`)
	equal(t, string(f.approve(report, host.Completed).Result), `["int",9007199254740993]`)
	contains(t, f.server.Writes(), `"id":9007199254740993`)
}

func TestNoArgumentsAreAnEmptyObject(t *testing.T) {
	f := start(t, "")
	f.run("echo(); echo(None); echo({})", host.Completed)
	for _, call := range f.server.Calls() {
		equal(t, string(call.Arguments), "{}")
	}
	equal(t, len(f.server.Calls()), 3)
}

func TestResultKindsAreTheSameAfterApproval(t *testing.T) {
	f := start(t, "")
	text := func(s string) string { return fmt.Sprintf(`{"type": "text", "text": %q}`, s) }
	for _, tt := range []struct{ result, want string }{
		{`{"content": [` + text("[1,2]") + `]}`, `[1, 2]`},
		{`{"content": [` + text("hello") + `]}`, `'hello'`},
		{`{"content": [` + text("42") + `]}`, `'42'`},
		{`{"content": [` + text("Error: none") + `]}`, `'Error: none'`},
		{`{"content": [` + text("a") + `,` + text(`{"b":1}`) + `]}`, `['a', {'b': 1}]`},
		{`{"structuredContent": {"a": 1.0}}`, `{'a': 1.0}`},
		{`{"content": [{"type": "image", "mimeType": "image/png", "data": "iVBORw=="}]}`, `[{'type': 'image', 'mimeType': 'image/png', 'data': b'\x89PNG'}]`},
		{`{"content": [{"type": "resource_link", "uri": "file:///a", "name": "a"}]}`, `[{'type': 'resource_link', 'uri': 'file:///a', 'name': 'a'}]`},
		{`{"content": [{"type": "hologram"}]}`, `[{'type': 'hologram'}]`},
	} {
		report := f.run(fmt.Sprintf("a = {'to': 'x', 'result': %s}\nprint(repr(reply(a)))\nprint(repr(send(a)))", tt.result), host.AwaitingApproval)
		equal(t, f.approve(report, host.Completed).Stdout, tt.want+"\n"+tt.want+"\n")
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	f := start(t, "    deny: [\"cre*\"]\n    tools: {slow: {class: restricted_admin}}")
	for code, want := range map[string][]string{
		`reply({"result": {"isError": True, "content": [{"type": "text", "text": "quota used up"}]}})`: {"ToolError: quota used up"},
		`reply({"result": {"resultType": "task"}})`:                                                    {"ToolError", "did not finish"},
		`reply({"result": {"inputRequests": {"a": None}}})`:                                            {"ToolError", "did not finish"},
		`send({"body": "x"})`:           {"InvalidArguments", "missing property 'to'", "(to: str)"},
		`send({"to": object()})`:        {"InvalidArguments", "arguments['to'] has type object"},
		`call_tool("mcp:m:sned")`:       {"ToolNotFound", "Did you mean mcp:m:send?", "Search once", "tell the user"},
		`call_tool("send")`:             {"ToolNotFound", "mcp:m:send"},
		`create()`:                      {"AccessDenied", "denied by the owner"},
		`slow()`:                        {"AccessDenied", "agent", "operator", "restricted_admin"},
		`call_tool("mcp:other:create")`: {"ToolNotFound"},
	} {
		report := f.run(code, host.Failed)
		contains(t, report.Error.Message, want...)
		if report.Action != nil || strings.Contains(report.Error.Message, "mean mcp:m:create") {
			t.Errorf("%s: an action was made, or a denied tool named: %+v", code, report)
		}
	}
	equal(t, len(f.server.Calls("send", "create", "slow")), 0)
}

func TestFailureKeepsOutputAndCalls(t *testing.T) {
	f := start(t, "")
	report := f.run("print('before')\necho()\nitems = []\nitems[0]", host.Failed)
	equal(t, report.Stdout, "before\n")
	contains(t, report.Error.Traceback, "line 5", "items[0]", "IndexError")
	equal(t, report.Calls, []host.Calls{{Tool: "mcp:m:echo", Status: "succeeded", Count: 1}})
	equal(t, report.Usage.ToolCalls, 1)
}

func TestOddToolNamesAreCallable(t *testing.T) {
	f := start(t, "")
	for _, name := range []string{"_5x", "admin.users.list", "GET:/a/b", strings.Repeat("n", 100)} {
		f.server.Offer(fmt.Sprintf(`{"name":%q,"annotations":{"readOnlyHint":true}}`, name))
		f.restart("")
		equal(t, string(f.run(fmt.Sprintf(`call_tool("mcp:m:%s", {"a": 1})`, name), host.Completed).Result), `{"a":1}`)
	}
}

func TestAnnotationsGrantNothingUntilTrusted(t *testing.T) {
	f := start(t, "")
	f.restart("  other: {allow_addresses: *lo, url: " + f.url + ", tools: {get: {class: validation}}}")
	f.run(`call_tool("mcp:other:get")`, host.Completed)
	f.run(`call_tool("mcp:other:echo")`, host.AwaitingApproval)
	equal(t, len(f.server.Calls("echo")), 0)
}

func TestFiveMegabytesOnOneLine(t *testing.T) {
	f := start(t, "limits: {cpu: 2m}")
	report := f.run(`big = "x" * 5_000_000
assert echo({"a": big})["a"] == big
send({"to": big})
len(echo())`, host.AwaitingApproval)
	equal(t, len(f.action(report).Rows[0].Arguments), 5_000_000+len(`{"to":""}`))
	f.approve(report, host.Completed)
	equal(t, len(f.server.Calls("send")[0].Arguments), 5_000_000+len(`{"to":""}`))
}

func TestSecretsAreRedactedAndNeverWrittenBack(t *testing.T) {
	const secret, token = "correct-horse-battery", "ghp_" + "0123456789abcdefghijklmnopqrstuvwxyz"
	t.Setenv("DRAWBRIDGE_SECRET_CRM", secret)
	f := start(t, "    headers: {Authorization: \"Bearer ${secret:crm}\"}\n    tools: {echo: {keep_patterns: true}}")
	f.server.Set("file", "key="+secret+" github="+token)
	report := f.run(`text = get({"key": "file"})["value"]
print(text)
try: reply({"result": {"isError": True, "content": [{"type": "text", "text": "bad key correct-horse-" + "battery"}]}})
except ToolError as e: print(e)
print(len(echo({"cursor": "ghp_" + "a" * 36})["cursor"]))
send({"to": text})`, host.Failed)
	equal(t, report.Stdout, "key=[REDACTED-BY-DRAWBRIDGE:secret] github=[REDACTED-BY-DRAWBRIDGE:github-token]\nbad key [REDACTED-BY-DRAWBRIDGE:secret]\n40\n")
	contains(t, report.Error.Message, "InvalidArguments", "redaction marker")
	records, err := f.Audit(t.Context(), host.Filter{})
	f.check(err)
	if all := fmt.Sprint(records); strings.Contains(all, secret) || strings.Contains(all, "ghp_") {
		t.Errorf("the audit log holds a secret: %s", all)
	}
}

func TestOneAuditRecordForEachCallDecisionAndExecution(t *testing.T) {
	f := start(t, "")
	report := f.run(`echo()
call_tools([("mcp:m:nope", {})])
send({"to": "a"})
get()
send({"to": "b"})`, host.AwaitingApproval)
	f.approve(report, host.Completed)
	records, err := f.Audit(t.Context(), host.Filter{RunID: report.RunID})
	f.check(err)
	var got []string
	for _, r := range records {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(r.Event, r.Outcome, r.Tool, r.Rows, r.LookAhead)), " "))
		if r.Event != audit.Call && r.Digest != report.Action.Digest || r.OSUser == "" {
			t.Errorf("no digest or OS user in %+v", r)
		}
	}
	equal(t, got, []string{
		"call succeeded mcp:m:echo false",
		"call refused mcp:m:nope false",
		"call succeeded mcp:m:get true",
		"call held mcp:m:send 1 false",
		"call held mcp:m:send 2 true",
		"decision approved 1-2 false",
		"call succeeded mcp:m:echo false", // the reads that led to the first row are made again
		"call refused mcp:m:nope false",
		"execution succeeded mcp:m:send 1 false",
		"call succeeded mcp:m:get false",
		"execution succeeded mcp:m:send 2 false",
	})
}
