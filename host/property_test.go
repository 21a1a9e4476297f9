package host_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

// seeded fixes rapid's seed and number of cases, unless the command line sets them.
func seeded(t *testing.T, checks int) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": fmt.Sprint(checks), "rapid.nofailfile": "true"} {
		if !given[name] && flag.Lookup(name).Value.Set(value) != nil {
			t.Fatal("cannot set", name)
		}
	}
}

// statement makes Python that reads, writes, branches on results and keeps state in awkward places.
func statement(t *rapid.T, depth int) string {
	n := rapid.IntRange(0, 9).Draw(t, "n")
	simple := []string{
		`x = echo({"n": x + %d})["n"]`,
		`last = create({"x": x, "n": %d})`,
		`send({"to": f"{last['id']}-%d", "url": last["url"]})`,
		`x += last["id"] + %d`,
		`print(x, last["id"], %d, end=" ")`,
		`print(next(numbers), {"a", "b", "c", str(%d)}, file=sys.stderr)`,
		`log.write(f"{x} %d;"); log.flush(); print(open("log").read())`,
		`print(random.random(), %d)`,
		`print(call_tools([("mcp:m:send", {"to": "%d"}), ("mcp:m:echo", {"x": x}), ("mcp:m:nope", {})])[:2])`,
		`print(await asyncio.gather(task(%d), call_tool_async("mcp:m:echo", {"x": x})))`,
		`print(send({"to": "%d", "result": {"isError": x %% 2 == 0, "structuredContent": [x]}}))`,
	}
	nested := []string{
		"for i in range(1 + %d %% 2):\n%s", "if last['id'] %% 2 == %d %% 2:\n%s",
		"try:\n%[2]s\nexcept ToolError as e:\n    print(%[1]d, e)\nfinally:\n    print('finally')",
	}
	kind := rapid.IntRange(0, len(simple)-1+min(depth, 1)*len(nested)).Draw(t, "kind")
	if kind < len(simple) {
		return fmt.Sprintf(simple[kind], n)
	}
	return fmt.Sprintf(nested[kind-len(simple)], n, "    "+strings.ReplaceAll(statements(t, depth-1, 1, 3), "\n", "\n    "))
}

func statements(t *rapid.T, depth, least, most int) string {
	return strings.Join(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string { return statement(t, depth) }), least, most).Draw(t, "block"), "\n")
}

const propertySetup = `import asyncio, itertools, random, sys
random.seed(7)
x, last, numbers, log = 0, {"id": 0, "url": ""}, itertools.count(), open("log", "w")
async def task(n):
    await asyncio.sleep(0)
    return await call_tool_async("mcp:m:create", {"n": n})
`

type trace struct {
	Status                          host.Status
	Stdout, Stderr, Result, Failure string
	Writes                          []string
	Reads                           int
}

// traceOf runs a script on a new server, and approves all that it asks for.
func traceOf(t *testing.T, yaml, code string, asShown bool) trace {
	f := start(t, yaml)
	defer f.host.Close()
	report, err := f.Run(t.Context(), host.Script{Code: prelude + propertySetup + code + "\nx"})
	for f.check(err); report.Status == host.AwaitingApproval; f.check(err) {
		f.decide(report, actions.Decision{Approve: true, AsShown: asShown})
		report, err = f.Resume(t.Context(), report.RunID)
	}
	return trace{report.Status, report.Stdout, report.Stderr, string(report.Result), fmt.Sprint(report.Error), f.server.Writes(), len(f.server.Calls("echo"))}
}

func TestAPausedRunIsTheSameAsOneNeverPaused(t *testing.T) {
	seeded(t, 25)
	rapid.Check(t, func(r *rapid.T) {
		code := statements(r, 2, 4, 8)
		never := traceOf(t, "    tools: {send: {class: validation}, create: {class: validation}}", code, false)
		if strings.Contains(never.Failure, "Error") && !strings.Contains(never.Failure, "ToolError") {
			r.Fatalf("the generated script is wrong: %s", never.Failure)
		}
		if diff := cmp.Diff(never, traceOf(t, noLookAhead, code, true)); diff != "" {
			r.Fatalf("paused at every gate (-never +paused):\n%s\n%s", diff, code)
		}
		planned := traceOf(t, "", code, false)
		planned.Reads = never.Reads // the look-ahead and the refresh read too
		if diff := cmp.Diff(never, planned); diff != "" {
			r.Fatalf("with look-ahead (-never +planned):\n%s\n%s", diff, code)
		}
	})
}

// TestRowStateMachine does things to a stored action in any order, and holds each row to the contract.
func TestRowStateMachine(t *testing.T) {
	seeded(t, 60)
	// What a row can have become by the next look, written out apart from the code's own table.
	reachable := map[actions.RowStatus]string{
		actions.Pending:  "approved rejected skipped expired cancelled",
		actions.Approved: "succeeded failed unknown lapsed expired cancelled",
		actions.Unknown:  "succeeded failed",
	}
	rapid.Check(t, func(r *rapid.T) {
		f, ctx := start(t, ""), t.Context()
		defer f.host.Close()
		f.server.OnCall(func(c mock.Call) bool { return !strings.Contains(string(c.Arguments), "drop") })
		request := actions.Request{IdempotencyKey: "k"}
		for n, fate := range rapid.SliceOfN(rapid.SampledFrom([]string{`"ok":1`, `"ok":1`, `"drop":1`, `"result":{"isError":true}`}), 1, 5).Draw(r, "fates") {
			request.Rows = append(request.Rows, rows("mcp:m:create", fmt.Sprintf(`{"n":%d,%s}`, n+1, fate))...)
		}
		report, err := f.ExecuteAction(ctx, request)
		f.check(err)
		id, before, row := report.Action.ID, f.action(report), rapid.IntRange(0, len(request.Rows)+1)
		approved := map[string]bool{}
		digest := func(r *rapid.T) string {
			return rapid.SampledFrom([]string{before.Digest, before.Digest, report.Action.Digest, ""}).Draw(r, "digest")
		}
		decide := func(r *rapid.T) {
			d := actions.Decision{Approve: rapid.IntRange(0, 3).Draw(r, "verdict") < 3, Digest: digest(r), Reason: "no", KeepGoing: rapid.Bool().Draw(r, "keep")}
			d.Skip = !d.Approve && rapid.Bool().Draw(r, "skip")
			chosen := before.RowsWith(actions.Pending)
			if rapid.Bool().Draw(r, "some") {
				d.Rows = actions.RowSet{row.Draw(r, "row")}
				chosen = d.Rows
			}
			if _, err := f.Decide(ctx, id, d); err == nil && d.Approve && d.Digest == before.Digest {
				for _, n := range chosen {
					approved["create "+string(before.Rows[n-1].Arguments)] = true
				}
			}
		}
		resume := func(*rapid.T) { _, err := f.ExecuteAction(ctx, request); f.check(err) }
		r.Repeat(map[string]func(*rapid.T){
			"decide": decide, "decide again": decide, "resume": resume, "resume again": resume,
			"edit": func(r *rapid.T) {
				n := row.Draw(r, "row")
				_, _ = f.Edit(ctx, id, host.Edit{Row: n, Digest: digest(r), Arguments: fmt.Appendf(nil, `{"n":%d,"edit":%d}`, n, before.Revision)})
			},
			"settle": func(r *rapid.T) {
				_, _ = f.Settle(ctx, id, actions.Settlement{Row: row.Draw(r, "row"), Succeeded: rapid.Bool().Draw(r, "succeeded")})
			},
			"end": func(r *rapid.T) {
				switch rapid.IntRange(0, 9).Draw(r, "how") {
				case 8:
					_, _ = f.Cancel(ctx, report.RunID)
				case 9:
					f.tamper("UPDATE actions SET expires_at = 1")
				}
			},
			"": func(r *rapid.T) {
				after, sent := f.action(report), 0
				for i, state := range after.States {
					was := before.States[i].Status
					if state.Status != was && !strings.Contains(reachable[was], string(state.Status)) {
						r.Fatalf("row %d went from %s to %s", i+1, was, state.Status)
					}
					sent += state.Attempts
				}
				seen := map[string]bool{}
				for _, write := range f.server.Writes() {
					if seen[write] || !approved[write] {
						r.Fatalf("%s was sent twice, or never approved", write)
					}
					seen[write] = true
				}
				list, err := f.Actions(ctx, host.Filter{})
				if f.check(err); sent != len(seen) || list[0].Status != after.Status() {
					r.Fatalf("%d claims for %d writes; listed as %s, and %s by its rows", sent, len(seen), list[0].Status, after.Status())
				}
				before = after
			},
		})
	})
}

// BenchmarkPlanScaling times a whole plan, from the script's arrival to its last
// write, at 500 and at 5,000 rows in turn.
func BenchmarkPlanScaling(b *testing.B) {
	plan := func(rows int) time.Duration {
		f := start(b, "limits: {cpu: 1m}")
		defer f.host.Close()
		f.run("echo()", host.Completed)
		began := time.Now()
		report := f.run(fmt.Sprintf(`for i in range(%d): send({"to": f"user{i}"})`, rows), host.AwaitingApproval)
		equal(b, f.approve(report, host.Completed).Usage.Replays, 1)
		took := time.Since(began)
		equal(b, len(f.server.Writes()), rows)
		return took
	}
	var small, large time.Duration
	for b.Loop() {
		small, large = small+plan(500), large+plan(5000)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(small.Seconds()/float64(b.N), "s/500-rows")
	b.ReportMetric(large.Seconds()/float64(b.N), "s/5000-rows")
	b.ReportMetric(float64(large)/float64(small), "ratio")
}
