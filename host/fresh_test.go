package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// withFiles starts a host that also has the real filesystem server, as "files", on a folder with these files.
func withFiles(t *testing.T, names ...string) (f *fixture, read func(string) string, write func(name, text string)) {
	dir := t.TempDir()
	f = start(t, fmt.Sprintf("  files: {command: node, args: [%q, %q], trust_annotations: true}", programs.Server(t, "filesystem"), dir))
	write = func(name, text string) { f.check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	read = func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		f.check(err)
		return string(data)
	}
	for _, name := range names {
		write(name, "first\nsecond\n")
	}
	return f, read, write
}

func TestTheExampleInTheReadmeLosesNoEdit(t *testing.T) {
	readme, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(readme), "```python\n")
	example, _, _ = strings.Cut(example, "```")
	for _, edited := range []string{"a.txt", "b.txt"} {
		f, read, write := withFiles(t, "a.txt", "b.txt")
		first := f.run(example, host.AwaitingApproval)
		write(edited, "first\nan edit\nsecond\n")
		second := f.approve(first, host.AwaitingApproval)
		equal(t, read(edited), "first\nan edit\nsecond\n")
		equal(t, second.Action.Replaces.Reads, []actions.ChangedRead{{
			Line: 3, Tool: "mcp:files:read_text_file", Arguments: `{"path":"` + edited + `"}`,
			Differences: []actions.Difference{{At: "content, line 2", Now: `"an edit"`}},
		}})
		f.approve(second, host.Completed)
		equal(t, read(edited), "FIRST\nAN EDIT\nSECOND\n")
	}
}

func TestNothingIsSentIfOnlyTheLastWriteWouldDiffer(t *testing.T) {
	f, read, write := withFiles(t, "a", "b", "c")
	first := f.run(`texts = {name: call_tool("mcp:files:read_text_file", {"path": name})["content"] for name in "abc"}
for name, text in texts.items():
    call_tool("mcp:files:write_file", {"path": name, "content": text.upper()})`, host.AwaitingApproval)
	write("c", "first\nlast\n")
	second := f.approve(first, host.AwaitingApproval)
	f.wantRows(first, "lapsed lapsed lapsed")
	equal(t, read("a"), "first\nsecond\n")
	contains(t, second.Action.Replaces, "changed while it waited", `{"path":"c"}`, `content, line 2: "second" → "last"`)
	equal(t, f.approve(second, host.Completed).Usage.ToolCalls, 6)
	equal(t, read("c"), "FIRST\nLAST\n")
}

func TestReadsThatDependOnPendingWritesRaiseNothing(t *testing.T) {
	f, read, _ := withFiles(t, "a", "b")
	first := f.run(`files = lambda tool, **arguments: call_tool("mcp:files:" + tool, arguments)["content"]
files("create_directory", path="old")
files("write_file", path="log", content="")
for name in "ab":
    files("move_file", source=name, destination=f"old/{name}")
    if name not in files("list_directory", path="old"):
        raise RuntimeError(name)
    files("write_file", path="log", content=files("read_text_file", path="log") + name)
files("list_directory", path="old")`, host.AwaitingApproval)
	equal(t, first.Action.Plan.Stopped(), false)
	done := f.approve(first, host.Completed)
	equal(t, read("log"), "ab")
	if text := fmt.Sprintf("%+v %+v %+v", first.Action.Plan, done, done.Action); strings.Contains(text, "ENOENT") {
		t.Error(text)
	}
}

// ticking makes each read of the key "now" give a new value.
func ticking(f *fixture) {
	var now atomic.Int64
	f.server.OnCall(func(mock.Call) bool {
		f.server.Set("now", now.Add(1))
		return true
	})
}

func TestAChangedReadThatLeadsToTheSameWritesCostsNoReview(t *testing.T) {
	f := start(t, "limits: {calls_per_minute: 4, tool_calls: 4}")
	ticking(f)
	first := f.run(`import time, uuid
print("at", get({"key": "now"})["value"])
for i in range(3): create({"at": time.time(), "key": uuid.uuid4()})`, host.AwaitingApproval)
	done := f.approve(first, host.Completed)
	f.wantRows(first, "succeeded succeeded succeeded")
	equal(t, done.Stdout, "at 1\n")
	equal(t, len(f.server.Calls("get")), 2)
	equal(t, done.Usage.ToolCalls, 4)
	equal(t, done.Calls[0], host.Calls{Tool: "mcp:m:get", Status: "succeeded", Count: 1})
}

func TestApprovingAsShownEndsAReadThatAlwaysDiffers(t *testing.T) {
	f := start(t, "")
	ticking(f)
	first := f.run(`for i in range(4): create({"i": i, "now": get({"key": "now"})["value"]})`, host.AwaitingApproval)
	second := f.approve(first, host.AwaitingApproval)
	f.wantWrites()
	var shown []string
	for _, row := range f.action(second).Rows {
		shown = append(shown, "create "+string(row.Arguments))
	}
	reads := len(f.server.Calls("get"))
	f.decide(second, actions.Decision{Approve: true, AsShown: true})
	f.restart("")
	f.resume(second, host.Completed)
	f.wantWrites(shown...)
	equal(t, len(f.server.Calls("get")), reads)
}

func TestAReadThatCannotBeMadeAgainKeepsTheApproval(t *testing.T) {
	f := start(t, "")
	first := f.run(`print("before"); send({"to": str(get({"key": "k"}))})`, host.AwaitingApproval)
	f.server.OnCall(func(mock.Call) bool { return false })
	stalled := f.approve(first, host.Running)
	contains(t, stalled.Warning, "could not be read again")
	equal(t, stalled.Stdout, "before\n")
	f.wantRows(first, "approved")
	f.server.OnCall(nil)
	f.restart("")
	f.resume(first, host.Completed)
}

func TestAWriteThatFreshDataMakesNeedlessIsNotSent(t *testing.T) {
	f := start(t, "")
	first := f.run(`if not get({"key": "done"})["value"]: create()`, host.AwaitingApproval)
	f.server.Set("done", true)
	contains(t, f.approve(first, host.Completed).Next, "not every planned write")
	contains(t, f.action(first).States[0].Note, "mcp:m:get at line 2 gave another answer", "value: null → true")
	f.wantWrites()
}

func TestOnlyTheReadsSinceTheLastSentWriteAreMadeAgain(t *testing.T) {
	f := start(t, noLookAhead)
	report := f.run(`echo({"n": 1})
create()
value = get({"key": "k"})["value"]
try: send({"to": "a"})
except ActionRejected: send({"to": "b", "value": value})`, host.AwaitingApproval)
	report = f.approve(report, host.AwaitingApproval)
	f.decide(report, actions.Decision{Reason: "not a"})
	report = f.resume(report, host.AwaitingApproval)
	f.server.Set("k", 7)
	report = f.approve(report, host.AwaitingApproval)
	f.restart(noLookAhead)
	f.approve(report, host.Completed)
	f.wantWrites("create {}", `send {"to":"b","value":7}`)
	equal(t, len(f.server.Calls("echo")), 2)
}

func TestARefreshWorksInAThread(t *testing.T) {
	f := start(t, "")
	ticking(f)
	inThread := func(code string, want host.Status) *host.Report {
		report, err := f.Run(t.Context(), host.Script{Code: prelude + code, Thread: "t"})
		return f.expect(report, err, want)
	}
	inThread("n = 1", host.Completed)
	f.approve(inThread(`n += 1
open("log", "a").write("x")
get({"key": "now"})
create({"n": n})
assert get({"key": "writes"})["value"] == 1
create({"n": n + 1})`, host.AwaitingApproval), host.Completed)
	equal(t, string(inThread("n, open('log').read()", host.Completed).Result), `[2,"x"]`)
}

func TestAReadInTheSameBatchAsARowIsMadeAgain(t *testing.T) {
	const code = `read, _ = call_tools([("mcp:m:get", {"key": "k"}), ("mcp:m:send", {"to": "log"})])
create({"n": read["value"]})`
	f := start(t, "")
	first := f.run(code, host.AwaitingApproval)
	f.server.Set("k", 1)
	f.approve(first, host.AwaitingApproval)
	f.wantWrites()

	f = start(t, noLookAhead)
	first = f.run(code, host.AwaitingApproval)
	f.decide(first, actions.Decision{Reason: "no"})
	second := f.resume(first, host.AwaitingApproval)
	f.server.Set("k", 2)
	f.approve(f.approve(second, host.AwaitingApproval), host.Completed)
	f.wantWrites(`create {"n":2}`)
}

func TestALaterPlanSaysWhichReadsAreNotMadeAgain(t *testing.T) {
	f := start(t, noLookAhead)
	first := f.run("get()\ncreate()\necho()\ncreate()", host.AwaitingApproval)
	equal(t, first.Action.Plan.OldReads, "")
	equal(t, f.approve(first, host.AwaitingApproval).Action.Plan.OldReads, "2")
}

func TestNewReadsAfterAChangeCountAgainstTheRateLimit(t *testing.T) {
	f := start(t, "limits: {calls_per_minute: 10}")
	first := f.run("if get({'key': 'k'})['value']:\n    for n in range(50): echo({'n': n})\ncreate()", host.AwaitingApproval)
	f.server.Set("k", 1)
	contains(t, f.approve(first, host.Failed).Error.Message, "RateLimited")
}

func TestApprovingAsShownStillVerifiesWritesAfresh(t *testing.T) {
	f := start(t, "")
	ticking(f)
	first := f.run(`for i in range(3):
    create({"now": get({"key": "now"})["value"]})
    assert get({"key": "writes"})["value"] == i + 1`, host.AwaitingApproval)
	f.decide(first, actions.Decision{Approve: true, AsShown: true})
	f.wantRows(f.resume(first, host.Completed), "succeeded succeeded succeeded")
}
