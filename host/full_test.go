package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/host"
)

const fileResult = `a = {"to": "x", "result": {"structuredContent": {"name": "a.txt"}, "content": [
    {"type": "text", "text": "the body"}, {"type": "image", "mimeType": "image/png", "data": "iVBORw=="}]}}
`

func TestStderrSaysOnceThatAResultHasMore(t *testing.T) {
	f := start(t, "")
	report := f.approve(f.run(fileResult+`[reply(a), reply(a), send(a)]`, host.AwaitingApproval), host.Completed)
	equal(t, string(report.Result), `[{"name":"a.txt"},{"name":"a.txt"},{"name":"a.txt"}]`)
	contains(t, report.Stderr, "mcp:m:reply sent more", "mcp:m:send sent more", "full=True")
	equal(t, strings.Count(report.Stderr, "\n"), 2)

	report = f.run(`import json
for structured, texts in [
    ({"a": 1, "b": "é"}, [json.dumps({"b": "é", "a": 1}, indent=2)]),
    ({"content": "one\ntwo"}, ["one\ntwo"]),
    ({"content": '{"a": 1}'}, ['{"a": 1}']),
    ({"result": [1, 2]}, ["1", "2"]),
    ({"a": 1}, []),
]:
    reply({"result": {"structuredContent": structured, "content": [{"type": "text", "text": t} for t in texts]}})`,
		host.Completed)
	equal(t, report.Stderr, "")
}

func TestAFullResultIsTheSameAfterApprovalAndReplay(t *testing.T) {
	f := start(t, "")
	result := func(text string) string { return `a = {"to": "x", "result": ` + text + `}` }
	for setup, want := range map[string]string{
		fileResult: `{'structured': {'name': 'a.txt'}, 'content': ['the body', ` +
			`{'type': 'image', 'mimeType': 'image/png', 'data': b'\x89PNG'}]}`,
		result(`{"content": [{"type": "text", "text": "[1]"}]}`): `{'structured': None, 'content': [[1]]}`,
		result(`{"content": []}`):                                `{'structured': None, 'content': []}`,
		result(`{"structuredContent": [1]}`):                     `{'structured': [1], 'content': []}`,
	} {
		report := f.run(setup+`
print(reply(a, full=True))
sent = send(a, full=True)
print(sent)
print((await call_tools([("mcp:m:reply", a)], full=True))[0])
create({"blocks": repr(sent["content"][:0])})`, host.AwaitingApproval)
		report = f.approve(report, host.AwaitingApproval)
		f.restart("")
		report = f.approve(report, host.Completed)
		equal(t, report.Stdout, strings.Repeat(want+"\n", 3))
		equal(t, report.Stderr, "")
	}
}

func TestAPlanRefersToAFullResult(t *testing.T) {
	f := start(t, "")
	report := f.run(`create({"parent": create(full=True)["structured"]["id"]})`, host.AwaitingApproval)
	f.approve(report, host.Completed)
	f.wantWrites(`create {}`, `create {"parent":1}`)
}

func TestAFullResultIsRedactedAndLimited(t *testing.T) {
	f := start(t, "    headers: {X-Token: open-sesame}\nlimits: {result: 4KiB}")
	const result = `{"structuredContent": {"id": 1}, "content": [{"type": "text", "text": %q}]}`
	f.server.AnswerWrites(func(int) string { return fmt.Sprintf(result, "open-sesame") })
	report := f.approve(f.run(`create(full=True)["content"]`, host.AwaitingApproval), host.Completed)
	equal(t, string(report.Result), `["[REDACTED-BY-DRAWBRIDGE:secret]"]`)

	f.server.AnswerWrites(func(int) string { return fmt.Sprintf(result, strings.Repeat("long ", 1000)) })
	f.restart("    tools: {create: {class: read_only}}\nlimits: {result: 4KiB}")
	f.run(`create()`, host.Completed)
	contains(t, f.run(`create(full=True)`, host.Failed).Error.Message, "over the result limit")
}
