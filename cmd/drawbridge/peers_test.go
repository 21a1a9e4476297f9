package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// A client is the official TypeScript SDK's, connected to its own `drawbridge serve`.
type client struct {
	*site
	in    io.Writer
	out   *json.Decoder
	PID   int
	Tools []string
}

func (s *site) connect() *client {
	s.Helper()
	return s.startClient(exec.Command("node", filepath.Join(programs.Peers(s), "client.js"), "drawbridge", "serve"))
}

func (s *site) startClient(cmd *exec.Cmd) *client {
	s.Helper()
	cmd.Dir, cmd.Stderr = s.dir, os.Stderr
	in, err := cmd.StdinPipe()
	s.check(err)
	out, err := cmd.StdoutPipe()
	s.check(err)
	s.check(cmd.Start())
	s.Cleanup(func() {
		in.Close()
		_ = cmd.Wait()
	})
	c := &client{site: s, in: in, out: json.NewDecoder(out)}
	s.check(c.out.Decode(c))
	return c
}

func (c *client) call(name string, arguments map[string]any) (text string, isError bool) {
	c.Helper()
	var result struct {
		Content []struct{ Text string }
		IsError bool
	}
	c.check(json.NewEncoder(c.in).Encode(map[string]any{"name": name, "arguments": arguments}))
	c.check(c.out.Decode(&result))
	return result.Content[0].Text, result.IsError
}

func (c *client) report(want host.Status, name string, arguments map[string]any) (report host.Report) {
	c.Helper()
	text, _ := c.call(name, arguments)
	if json.Unmarshal([]byte(text), &report) != nil || report.Status != want {
		c.Fatalf("%s: want %s, got %s", name, want, text)
	}
	return report
}

func TestTypeScriptClientAndFilesystemServerAcrossAKill(t *testing.T) {
	s := newSite(t, fmt.Sprintf("servers:\n  files: {command: node, args: [%q, ./notes], trust_annotations: true}", programs.Server(t, "filesystem")))
	s.write("notes/a.txt", "apples")
	s.write("notes/b.txt", "bread")
	first := s.connect()
	if want := []string{"execute_action", "execute_python", "get_run", "knowledge_search", "read_document"}; !slices.Equal(first.Tools, want) {
		t.Errorf("tools = %v", first.Tools)
	}
	found, _ := first.call("knowledge_search", map[string]any{"query": "write a file", "limit": 1})
	contains(t, found, `"mcp:files:write_file"`, `"needs_approval":true`)
	document, _ := first.call("read_document", map[string]any{"id": "mcp:files:write_file"})
	contains(t, document, "input_schema", "call_tool(")

	paused := first.report(host.AwaitingApproval, "execute_python", map[string]any{"reason": "merge the notes", "code": `
texts = [call_tool("mcp:files:read_text_file", {"path": name})["content"] for name in ("a.txt", "b.txt")]
print("read", len(texts))
call_tool("mcp:files:write_file", {"path": "all.txt", "content": " and ".join(texts)})
call_tool("mcp:files:read_text_file", {"path": "all.txt"})["content"]`})
	process, err := os.FindProcess(first.PID)
	s.check(err)
	s.check(process.Kill())
	if s.read("notes/all.txt") != "" {
		t.Fatal("the file was written before its approval")
	}

	s.approve(paused.Action)
	second := s.connect()
	done := second.report(host.Completed, "get_run", map[string]any{"run_id": paused.RunID, "wait_seconds": 40})
	if done.Stdout != "read 2\n" || string(done.Result) != `"apples and bread"` || s.read("notes/all.txt") != "apples and bread" {
		t.Errorf("the run ended with %q and %s", done.Stdout, done.Result)
	}

	s.write("notes/all.txt", "changed by hand")
	second.report(host.Completed, "execute_action", map[string]any{"action_id": paused.Action.ID})
	s.run(0, "runs", "resume", paused.RunID)
	sent := slices.DeleteFunc(decoded[[]audit.Record](s, 0, "audit", "list"), func(r audit.Record) bool { return r.Event != audit.Execution })
	if len(sent) != 1 || s.read("notes/all.txt") != "changed by hand" {
		t.Errorf("the write was repeated: %+v", sent)
	}
}

func TestResultKindsOfServerEverything(t *testing.T) {
	s := newSite(t, fmt.Sprintf("servers:\n  all: {command: node, args: [%q, stdio], trust_annotations: true}", programs.Server(t, "everything")))
	report := s.connect().report(host.Completed, "execute_python", map[string]any{"code": `
def call(name, **arguments): return call_tool("mcp:all:" + name, arguments)
def of(kind, items): return [item for item in items if isinstance(item, dict) and item["type"] == kind]
print(call("echo", message="hi"))
print(sorted(call("get-structured-content", location="Chicago")))
image, = of("image", call("get-tiny-image"))
print(image["mimeType"], image["data"][:4])
print(len(of("resource_link", call("get-resource-links", count=2))))
print(type(of("resource", call("get-resource-reference", resourceType="Text"))[0]["text"]))
print(type(of("resource", call("get-resource-reference", resourceType="Blob"))[0]["data"]))
print("DRAWBRIDGE_CACHE" in call("get-env"))`})
	const want = "Echo: hi\n['conditions', 'humidity', 'temperature']\nimage/png b'\\x89PNG'\n2\n<class 'str'>\n<class 'bytes'>\nFalse\n"
	if report.Stdout != want {
		t.Errorf("got:\n%swant:\n%s", report.Stdout, want)
	}
}

func TestExpectedFailuresAreToolResults(t *testing.T) {
	c := newSite(t, "servers:\n  m: {command: mock, env: {MOCK_MODE: plain}}").connect()
	type arguments = map[string]any
	for _, tt := range []struct {
		tool string
		args arguments
		want string
	}{
		{"execute_python", nil, "needs `code`"},
		{"execute_python", arguments{"code": 5}, `"code" cannot be a JSON number`},
		{"execute_python", arguments{"code": "1/0"}, "ZeroDivisionError"},
		{"execute_python", arguments{"code": "", "limits": arguments{"cpu": "1h"}}, "can only be lowered"},
		{"execute_python", arguments{"code": "", "limits": arguments{"cpus": "1s"}}, `did you mean "cpu"`},
		{"execute_python", arguments{"code": "#" + string(make([]byte, 2000)), "limits": arguments{"script": "1KiB"}}, `"limit":"script"`},
		{"execute_action", arguments{"action_id": "act_x", "approve": true}, `no argument "approve"`},
		{"get_run", arguments{"run_id": "run_x"}, "there is no run"},
		{"read_document", arguments{"id": "mcp:m:sned"}, "mcp:m:send"},
		{"knowledge_search", arguments{"query": " "}, "the query must say"},
	} {
		text, isError := c.call(tt.tool, tt.args)
		if contains(t, text, tt.want); !isError {
			t.Errorf("%s(%v) is not an error", tt.tool, tt.args)
		}
	}
	report := c.report(host.AwaitingApproval, "execute_action", arguments{"idempotency_key": "k", "rows": []arguments{
		{"tool_name": "mcp:m:send", "arguments_json": `{"to": "a", "id": 9007199254740993}`}, {"tool_name": "mcp:m:send", "arguments_json": arguments{"to": "b"}}}})
	contains(t, string(report.Action.Rows[0].Arguments), "9007199254740993")
	c.approve(report.Action)
	c.report(host.Completed, "execute_action", arguments{"action_id": report.Action.ID, "wait_seconds": 30})
}
