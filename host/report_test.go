package host_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func sizeOf(reports ...*host.Report) (size int) {
	for _, report := range reports {
		data, _ := json.Marshal(report)
		size += len(data)
	}
	return size
}

func TestMigratingRecordsTakesOneReviewAndSmallReports(t *testing.T) {
	f := start(t, fmt.Sprintf("  graph: {command: node, args: [%q], env: {MEMORY_FILE_PATH: %q}, trust_annotations: true}",
		programs.Server(t, "memory"), t.TempDir()+"/memory.jsonl"))
	first := f.run(`copied = 0
for i in range(52):
    record = {"name": f"Customer {i}", "entityType": "customer", "observations": [f"Note {n} on customer {i}. " * 4 for n in range(3)]}
    res = call_tool("mcp:graph:create_entities", {"entities": [record]}, reason="Move the customers into the graph")
    if res["entities"]:
        copied += 1
{"copied": copied}`, host.AwaitingApproval)
	done := f.approve(first, host.Completed)
	equal(t, string(done.Result), `{"copied":52}`)
	equal(t, len(done.Action.Rows), 0)
	t.Logf("the reports take %d bytes", sizeOf(first, done))
	if size := sizeOf(first, done); size >= 6000 {
		t.Errorf("the reports take %d bytes", size)
	}
}

func TestAReportGrowsWithNeitherRowsNorReviews(t *testing.T) {
	largest := func(yaml string, rows int) (size int) {
		f := start(t, yaml)
		report := f.run(fmt.Sprintf("for i in range(%d): create({'i': i}), send({'to': 'a'})", rows), host.AwaitingApproval)
		for {
			size = max(size, sizeOf(report))
			if report.Status != host.AwaitingApproval {
				return size
			}
			f.decide(report, actions.Decision{Approve: true})
			var err error
			report, err = f.Resume(t.Context(), report.RunID)
			f.check(err)
		}
	}
	const allowance = 250 // for longer numbers, and lists of rows that are cut
	if few, many := largest("", 5), largest("", 500); many > few+allowance {
		t.Errorf("10 rows take %d bytes, and 1,000 take %d", few, many)
	}
	if few, many := largest(noLookAhead, 3), largest(noLookAhead, 15); many > few+allowance {
		t.Errorf("6 reviews take %d bytes, and 30 take %d", few, many)
	}
}

func TestTooMuchOutputIsCutAndTheRunGoesOn(t *testing.T) {
	f := start(t, "")
	first := f.run(`import sys
print("start")
for i in range(4):
    create({"i": i})
    if i == 1: print("€" * 23_334)
print("end")
print("kept", file=sys.stderr)
"é" * 40_000`, host.AwaitingApproval)
	done := f.approve(first, host.Completed)
	equal(t, len(f.server.Writes()), 4)
	equal(t, done.Stderr, "kept\n")
	head, tail, _ := strings.Cut(done.Stdout, "\n[… 4,485 bytes are left out …]\n")
	if !strings.HasPrefix(head, "start\n€") || !strings.HasSuffix(tail, "€\nend\n") || !utf8.ValidString(done.Stdout) {
		t.Fatalf("stdout has %d bytes, and %q", len(done.Stdout), strings.ReplaceAll(done.Stdout, "€", ""))
	}
	equal(t, len(head)+len(tail)+4485, len("start\n")+3*23_334+len("\nend\n"))
	contains(t, string(done.Result), `"\"éé`, "bytes are left out", `éé\""`)
}

func TestReplayIsCountedAndLimited(t *testing.T) {
	f := start(t, noLookAhead+"\nlimits: {replay: 1s, cpu: 1m}")
	report := f.run(`sum(i * i for i in range(100_000))
while True: create()`, host.AwaitingApproval)
	for replayed := int64(0); report.Status == host.AwaitingApproval; replayed = report.Usage.ReplayMS {
		f.decide(report, actions.Decision{Approve: true})
		var err error
		report, err = f.Resume(t.Context(), report.RunID)
		f.check(err)
		if report.Usage.ReplayMS <= replayed {
			t.Fatalf("after %d ms of replay, the usage is %+v", replayed, report.Usage)
		}
	}
	equal(t, report.Error.Limit, "replay")
	equal(t, report.Action.Counts, map[actions.RowStatus]int{actions.Succeeded: 1}) // nobody approved in vain
}

func TestAnAgentCanWithdrawOnlyItsOwnRun(t *testing.T) {
	f := start(t, "identities: {bot: {roles: [operator]}, boss: {roles: [admin]}}")
	report, err := f.as("bot").Run(t.Context(), host.Script{Code: prelude + "create()"})
	f.expect(report, err, host.AwaitingApproval)
	if _, err := f.as("boss").Withdraw(t.Context(), report.RunID); !errors.Is(err, host.ErrNotFound) {
		t.Errorf("another's run: %v", err)
	}
	report, err = f.as("bot").Withdraw(t.Context(), report.RunID)
	f.wantRows(f.expect(report, err, host.Cancelled), "cancelled")
}

func TestPlainCallsCanBeGathered(t *testing.T) {
	f := start(t, "")
	for _, code := range []string{
		`await asyncio.gather(call_tool("mcp:m:echo", {"n": 1}), call_tool("mcp:m:echo", {"n": 2}))`,
		"tasks = [call_tool('mcp:m:echo', {'n': n}) for n in (1, 2)]\nawait asyncio.gather(*tasks)",
		"tasks = [call_tool('mcp:m:echo', {'n': 1})]\ntasks.append(call_tool('mcp:m:echo', {'n': 2}))\nawait asyncio.gather(*tasks)",
		"[await asyncio.create_task(call_tool('mcp:m:echo', {'n': 1})), await asyncio.wait_for(call_tool('mcp:m:echo', {'n': 2}), 5)]",
	} {
		equal(t, string(f.run("import asyncio\n"+code, host.Completed).Result), `[{"n":1},{"n":2}]`)
	}
}
