package host_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func (f *fixture) in(thread, code string, want host.Status) *host.Report {
	f.Helper()
	report, err := f.Run(f.Context(), host.Script{Code: prelude + code, Thread: thread})
	return f.expect(report, err, want)
}

func (f *fixture) gives(thread, code, want string) *host.Report {
	f.Helper()
	report := f.in(thread, code, host.Completed)
	equal(f, string(report.Result), want)
	return report
}

func TestAThreadSurvivesARestart(t *testing.T) {
	f := start(t, "")
	equal(t, f.in("t", "data = fill({'size': 5_000_000})\ndef count(letter): return data.count(letter)", host.Completed).Thread.New, true)
	f.restart("")
	equal(t, f.gives("t", `count("x")`, "5000000").Thread.New, false)
	equal(t, len(f.server.Calls()), 1)
	contains(t, f.run("data", host.Failed).Error.Message, "NameError")
}

func TestAPauseInsideAThread(t *testing.T) {
	f := start(t, "")
	f.in("t", "n = 1\nopen('log', 'w').write('first ')", host.Completed)
	paused := f.in("t", `n += 1
for to in "ab":
    with open("log", "a") as log: log.write(f"{to}{n} ")
    last = send({"to": f"{to}{n}"})`, host.AwaitingApproval)
	equal(t, paused.Action.RowCount, 2)

	_, err := f.Run(t.Context(), host.Script{Code: "n = 50", Thread: "t"})
	contains(t, err, "busy with "+paused.RunID, "waits for approval")
	_, err = f.WriteFile(t.Context(), "t", "log", nil)
	equal(t, errors.Is(err, host.ErrConflict) && errors.Is(f.DeleteThread(t.Context(), "t"), host.ErrConflict), true)
	log, err := f.ReadFile(t.Context(), "t", "log")
	f.check(err)
	equal(t, string(log), "first ")

	f.restart("")
	equal(t, f.approve(paused, host.Completed).Thread.Files, []host.FileInfo{{Path: "/thread/log", ID: "thread:t/log", Size: 12}})
	f.wantWrites(`send {"to":"a2"}`, `send {"to":"b2"}`)
	f.gives("t", `n, last, open("log").read()`, `[2,{"id":2},"first a2 b2 "]`)

	_, err = f.Cancel(t.Context(), f.in("t", "n = 60\nsend({'to': 'c'})", host.AwaitingApproval).RunID)
	f.check(err)
	f.gives("t", "n", "2")
}

func TestThreadsAreApart(t *testing.T) {
	f := start(t, "identities: {agent: {roles: [operator]}, other: {roles: [admin, reviewer]}}")
	f.in("t", "import json; secret = 1; json.dumps = None; open('f', 'w')", host.Completed)
	const look = `import json, os; "secret" in globals(), json.dumps is None, os.listdir("/thread")`
	f.gives("t", look, `[true,true,["f"]]`)
	f.gives("u", look, `[false,false,[]]`)
	f.Session = f.as("other")
	_, err := f.ReadFile(t.Context(), "t", "f")
	equal(t, errors.Is(err, host.ErrNotFound), true)
	f.gives("t", look, `[false,false,[]]`)
	for who, want := range map[string]int{"other": 1, "agent": 2, "": 3} {
		threads, err := f.as(who).Threads(t.Context(), 0)
		f.check(err)
		equal(t, len(threads), want)
	}
	for _, path := range []string{"../x", "/etc/passwd", "a//b", "", "a/\x00"} {
		_, err := f.WriteFile(t.Context(), "t", path, nil)
		equal(t, errors.Is(err, host.ErrInvalid), true)
	}
}

func TestThreadQuotas(t *testing.T) {
	f := start(t, "limits: {files: 1MiB, cpu: 1s}\nthreads: {count: 2, storage: 3MiB}")
	f.in("a", "x = 1", host.Completed)
	for limit, code := range map[string]string{"cpu": "while True: pass", "files": "open('big', 'w').write('x' * 2_000_000)", "threads.storage": "import os; [os.mkdir(str(i)) for i in range(1700)]"} {
		report := f.in("a", "x = 2; open('trace', 'w').close()\n"+code, host.Failed)
		equal(t, report.Error.Limit, limit)
		contains(t, report.Thread.Notice, "as it was")
		f.gives("a", "import os; x, os.listdir()", "[1,[]]")
	}
	_, err := f.WriteFile(t.Context(), "a", "big", make([]byte, 2<<20))
	contains(t, err, "files limit")
	f.in("b", "", host.Completed)
	_, err = f.Run(t.Context(), host.Script{Thread: "c"})
	contains(t, err, "threads.count limit (2)")
	f.check(f.DeleteThread(t.Context(), "a"))
	f.in("c", "", host.Completed)
}

func TestVariablesExpireAndFilesDoNot(t *testing.T) {
	f := start(t, "threads: {variables: 1ms}")
	f.in("t", `import sqlite3; x = sqlite3.connect("a.db"); x.executescript("create table t (n); insert into t values (7); begin; insert into t values (8)")`, host.Completed)
	time.Sleep(5 * time.Millisecond)
	contains(t, f.gives("t", `import sqlite3; "x" in globals(), sqlite3.connect("a.db").execute("select * from t").fetchall()`, `[false,[[7]]]`).Thread.Notice, "are gone, because they expired")

	paused := f.in("held", "send({'to': 'a'})", host.AwaitingApproval)
	f.restart("threads: {retain: 1ms}")
	f.serve()
	eventually(t, "the idle thread is removed", func() bool {
		threads, _ := f.Threads(t.Context(), 0)
		return len(threads) == 1
	})
	f.approve(paused, host.Completed)
}

func TestLongOutputAndDocumentsGoToFiles(t *testing.T) {
	f := start(t, "limits: {output: 1000}")
	report := f.in("t", `print("x" * 5000); list(range(1000))`, host.Completed)
	equal(t, strings.Count(report.Stdout, "x"), 999)
	contains(t, report.Stdout, "4,001 bytes are left out")
	out := "/thread/output/" + report.RunID
	contains(t, report.Thread.Notice, out+".stdout.txt", out+".result.json")
	f.gives("t", fmt.Sprintf(`import json; len(open("%s.stdout.txt").read()), json.load(open("%[1]s.result.json"))[-1]`, out), "[5001,999]")

	found, err := f.SearchInto(t.Context(), "t", "send a message", 1)
	f.check(err)
	equal(t, found.Results[0].Path, "/thread/docs/mcp/m/send.json")
	f.gives("t", `json.load(open("docs/mcp/m/send.json"))["input_schema"]["required"]`, `["to"]`)
}

// dateutil is a real package, which needs another, six. Adding them also changes the start image.
func TestLibrariesAndAChangeOfInterpreter(t *testing.T) {
	places, err := exec.Command(programs.Python(t, "dateutil, six"), "-c", "import dateutil, six; print(*dateutil.__path__, six.__file__, sep='\\n')").Output()
	f := start(t, "")
	f.check(err)
	f.write("lib/own.py", "")
	for place := range strings.Lines(string(places)) {
		f.check(os.Symlink(strings.TrimSpace(place), filepath.Join(f.dir, "lib", filepath.Base(strings.TrimSpace(place)))))
	}
	for _, name := range []string{"idle", "paused"} {
		f.in(name, "x = 'old'; open('f', 'w').write('kept')", host.Completed)
	}
	old, fresh := f.in("paused", "send({'to': x})", host.AwaitingApproval), f.in("fresh", "y = send({'to': 'fresh'})", host.AwaitingApproval)

	f.check(f.host.Close())
	cfg, err := config.Load(f.configure("libraries: {folders: [lib], preload: [dateutil.parser]}"))
	f.check(err)
	f.host, err = host.Open(t.Context(), cfg, host.Options{})
	f.check(err)
	defer f.host.Close()
	f.Session = f.as("")
	contains(t, f.gives("idle", `"x" in globals(), open("f").read()`, `[false,"kept"]`).Thread.Notice, "the interpreter or its libraries have changed")
	equal(t, f.approve(old, host.Failed).Error.Kind, "diverged")
	f.approve(fresh, host.Completed)
	f.wantWrites(`send {"to":"fresh"}`)
	f.gives("paused", `open("f").read()`, `"kept"`)

	f.gives("", `import sys; loaded = "dateutil.parser" in sys.modules
from dateutil import parser, relativedelta, rrule
day = parser.parse("31 Jan 2026, 5pm")
loaded, day + relativedelta.relativedelta(months=1), rrule.rrule(rrule.WEEKLY, day, byweekday=rrule.MO)[0]`, `[true,"2026-02-28T17:00:00","2026-02-02T17:00:00"]`)
	equal(t, f.Packages(), []string{"dateutil", "own", "six"})
	contains(t, f.run("import pandas", host.Failed).Error.Message, "packages (dateutil, own, six)")
	contains(t, f.run("open('/packages/own.py', 'w')", host.Failed).Error.Message, "Read-only")
}

const workspacePrelude = `ls, read, grep, write, delete = (functools.partial(call_tool, "workspace:w:" + t) for t in "list read search write delete".split())` + "\n"

func TestAWorkspaceNeverOverwritesAChange(t *testing.T) {
	f := start(t, "workspaces: {w: {path: notes}}")
	path := f.write("notes/plan.md", "\ufeffone\r\ntwo\r\n")
	const edit = workspacePrelude + `file = read({"path": "plan.md"})
written = write({"path": "plan.md", "content": file["content"].replace("two", "2"), "version": file["version"]})`
	paused := f.run(edit, host.AwaitingApproval)
	contains(t, f.action(paused).Rows[0].Diff, "-two\r\n+2\r\n")
	f.write("notes/plan.md", "one\ntwo\nthree\n")
	f.decide(paused, actions.Decision{Approve: true, AsShown: true})
	contains(t, f.resume(paused, host.Failed).Error.Message, "has changed since that version was read")
	text, _ := os.ReadFile(path)
	equal(t, string(text), "one\ntwo\nthree\n")

	paused = f.run(edit+`
write({"path": "new/deep/b.bin", "content": "AAE=", "encoding": "base64"})
delete({"path": "plan.md", "version": written["version"]})`, host.AwaitingApproval)
	equal(t, paused.Action.RowCount, 3)
	edited, err := f.Edit(t.Context(), paused.Action.ID, host.Edit{Row: 2, Digest: paused.Action.Digest, Arguments: []byte(`{"path": "new/deep/b.txt", "content": "héllo\n"}`)})
	f.check(err)
	contains(t, edited.Rows[1].Diff, "+héllo")
	_, err = f.Decide(t.Context(), edited.ID, actions.Decision{Approve: true, Digest: edited.Digest})
	f.check(err)
	f.resume(paused, host.Completed)
	f.gives("", workspacePrelude+`[e["path"] for e in ls({"recursive": True})["entries"]], grep({"pattern": "(?i)HÉ", "glob": "*.txt"})["matches"], read({"path": "new/deep/b.txt", "offset": 1, "limit": 4})["content"]`,
		`[["new","new/deep","new/deep/b.txt"],[{"line":1,"path":"new/deep/b.txt","text":"héllo"}],"éll"]`)
	contains(t, f.run(workspacePrelude+`write({"path": "new/deep/b.txt", "content": ""})`, host.Failed).Error.Message, "exists, and was not changed")
}

func TestNothingLeavesAWorkspace(t *testing.T) {
	f := start(t, "workspaces: {w: {path: notes}, all: {path: .}}")
	secret := f.write("outside/secret.txt", "needle")
	f.write("notes/.env", "needle")
	f.write("notes/sub/a.txt", "hay")
	f.check(errors.Join(os.Symlink(secret, f.dir+"/notes/file-link"), os.Symlink("../outside", f.dir+"/notes/dir-link")))
	for _, path := range []string{"../outside/secret.txt", secret, "sub/../../outside/secret.txt", "file-link", "dir-link/secret.txt", "dir-link/new.txt", `..\outside`, ".env", ".ENV", "sub/.git/config", "a\x00"} {
		report := f.run(workspacePrelude+fmt.Sprintf(`for tool, more in [(ls, {}), (read, {}), (grep, {"pattern": "."}), (write, {"content": ""}), (delete, {"version": "v"})]:
    try: print(tool({"path": %q} | more))
    except (AccessDenied, InvalidArguments): pass`, path), host.Completed)
		equal(t, report.Stdout, "")
	}
	f.gives("", workspacePrelude+`grep({"pattern": "needle"})["matches"], [e["path"] for e in call_tool("workspace:all:list")["entries"]]`, `[[],["notes","outside"]]`)
	contains(t, f.run(`call_tool("workspace:all:read", {"path": "drawbridge.yaml"})`, host.Failed).Error.Message, "excluded")

	// A link appears while the write waits.
	paused := f.run(workspacePrelude+`write({"path": "later/new.txt", "content": "x"})`, host.AwaitingApproval)
	f.check(os.Symlink("../outside", f.dir+"/notes/later"))
	f.approve(paused, host.Failed)
	left, _ := os.ReadDir(f.dir + "/outside")
	equal(t, len(left), 1)
}

// BenchmarkThreadAge compares the 2nd small script of a thread with its 100th, in threads that hold 5 MB.
func BenchmarkThreadAge(b *testing.B) {
	f := start(b, "")
	var second, hundredth []time.Duration
	for n := 0; b.Loop(); n++ {
		name := fmt.Sprint("t", n)
		f.in(name, `import json; rows = json.loads(json.dumps([{"id": i, "text": str(i * 7919) * 8} for i in range(55000)]))`, host.Completed)
		for i := 2; i <= 100; i++ {
			began := time.Now()
			if f.in(name, fmt.Sprintf("v%d = rows[%[1]d]['id'] + 1", i), host.Completed); i == 2 {
				second = append(second, time.Since(began))
			} else if i == 100 {
				hundredth = append(hundredth, time.Since(began))
			}
		}
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(median(second), "2nd-ms")
	b.ReportMetric(median(hundredth), "100th-ms")
	b.ReportMetric(median(hundredth)/median(second), "ratio")
}
