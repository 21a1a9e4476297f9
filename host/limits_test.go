package host_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

func TestEachLimitIsNamed(t *testing.T) {
	for _, tt := range []struct{ limit, value, code string }{
		{"cpu", "300ms", "while True: pass"},
		{"wall", "10m", "import time; time.sleep(3600)"},
		{"wall", "2s", "slow({'ms': 2500})"},
		{"memory", "64MiB", "x = []\nwhile True: x.append(bytearray(1 << 20))"},
		{"files", "1MiB", "open('big', 'wb').write(bytes(2 << 20))"},
		{"journal", "1MiB", "for _ in range(9): fill({'size': 300_000})"},
		{"journal", "1MiB", "call_tools([('mcp:m:fill', {'size': 300_000})] * 100)"},
		{"tool_calls", "5", "while True:\n try: echo()\n except BaseException: pass"},
		{"result", "1KiB", "echo({'a': 'x' * 100_000})"},
		{"action_rows", "2", "call_tools([('mcp:m:create', {})] * 3)"},
	} {
		t.Run(tt.limit, func(t *testing.T) {
			f := start(t, "limits: {"+tt.limit+": "+tt.value+"}")
			report := f.run("print('kept')\n"+tt.code, host.Failed)
			equal(t, report.Error.Kind+" "+report.Error.Limit, "limit "+tt.limit)
			contains(t, report.Error.Message, "the "+tt.limit+" limit")
			contains(t, report.Stdout, "kept\n")
			equal(t, string(f.run("1 + 1", host.Completed).Result), "2")
		})
	}
}

func TestLimitsThatAScriptCanCatch(t *testing.T) {
	f := start(t, "limits: {call_timeout: 1s, result: 1KiB}")
	contains(t, f.run("slow({'ms': 1500})", host.Failed).Error.Message, "ToolTimeout", "call_timeout")
	contains(t, f.run("fill({'size': 2000})", host.Failed).Error.Message, "ToolError", "result limit")
	contains(t, f.run("fill({'size': 3_000_000})", host.Failed).Error.Message, "ToolError", "result limit")
	f.run("echo()", host.Completed)
	f.restart("limits: {calls_per_minute: 2}")
	contains(t, f.run("for _ in range(3): echo()", host.Failed).Error.Message, "RateLimited", "calls_per_minute")
}

func TestRequestsPastALimitAreRefused(t *testing.T) {
	f := start(t, "limits: {script: 1KiB, pending_actions: 1}")
	_, err := f.Run(t.Context(), host.Script{Code: string(make([]byte, 1025))})
	equal(t, host.Refused(err).Error.Limit, "script")

	f.run("create()", host.AwaitingApproval)
	equal(t, f.run("create()", host.Failed).Error.Limit, "pending_actions")
	_, err = f.ExecuteAction(t.Context(), actions.Request{IdempotencyKey: "k", Rows: rows("mcp:m:create", "{}")})
	equal(t, host.Refused(err).Error.Limit, "pending_actions")
	records, err := f.Audit(t.Context(), host.Filter{})
	f.check(err)
	equal(t, len(records), 3)
	equal(t, records[1].Outcome+" "+records[2].Outcome, "refused refused")
}

func TestARunMayOnlyLowerLimits(t *testing.T) {
	f := start(t, "")
	report, err := f.Run(t.Context(), host.Script{Code: "while True: pass", Limits: config.Limits{CPU: 50 * time.Millisecond}})
	contains(t, f.expect(report, err, host.Failed).Error.Message, "cpu limit (50ms)")
	for _, limits := range []config.Limits{{CPU: time.Hour}, {ConcurrentRuns: 1}} {
		if _, err := f.Run(t.Context(), host.Script{Limits: limits}); !errors.Is(err, host.ErrInvalid) {
			t.Errorf("%+v: %v", limits, err)
		}
	}
}

func TestParallelCallsFillTheirLimitAndNoMore(t *testing.T) {
	f := start(t, "limits: {parallel_calls: 3}")
	var now, over atomic.Int32
	var three sync.WaitGroup
	three.Add(3)
	f.server.OnCall(func(c mock.Call) bool {
		defer now.Add(-1)
		if now.Add(1) > 3 {
			over.Add(1)
		}
		if string(c.Arguments) < `{"i":3}` { // the first three must be there together
			three.Done()
			three.Wait()
		}
		return true
	})
	report := f.run(`[r["i"] for r in call_tools([("mcp:m:echo", {"i": i}) for i in range(9)])]`, host.Completed)
	equal(t, string(report.Result), "[0,1,2,3,4,5,6,7,8]")
	equal(t, over.Load(), 0)
}

// hold makes the server keep each call until release is called. arrived gets a value for each.
func (f *fixture) hold() (arrived chan mock.Call, release func()) {
	arrived, released := make(chan mock.Call, 100), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	f.Cleanup(release)
	f.server.OnCall(func(c mock.Call) bool {
		arrived <- c
		<-released
		return true
	})
	return arrived, release
}

// begin starts a script, and does not wait for it.
func (f *fixture) begin(code string) *host.Report {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), 300*time.Millisecond)
	defer cancel()
	report, err := f.Run(ctx, host.Script{Code: prelude + code})
	return f.expect(report, err, host.Running)
}

func TestRunsWaitInABoundedQueue(t *testing.T) {
	f := start(t, "limits: {concurrent_runs: 1, queued_runs: 1}")
	arrived, release := f.hold()
	first := f.begin("echo()")
	<-arrived
	second := f.begin("echo()")
	equal(t, len(f.server.Calls()), 1)
	_, err := f.Run(t.Context(), host.Script{Code: "1"})
	equal(t, host.Refused(err).Error.Limit, "concurrent_runs")
	release()
	f.resume(first, host.Completed)
	f.resume(second, host.Completed)
}

func TestWaitingCountsAgainstNoLimit(t *testing.T) {
	f := start(t, "limits: {cpu: 500ms, wall: 2s}\nlook_ahead: {enabled: false}")
	report := f.run(`import asyncio
await asyncio.wait_for(call_tool_async("mcp:m:create"), 1)
create()
print("both")
while True: pass`, host.AwaitingApproval)
	time.Sleep(2100 * time.Millisecond)
	report = f.approve(f.approve(report, host.AwaitingApproval), host.Failed)
	equal(t, report.Stdout, "both\n")
	contains(t, report.Error.Message, "cpu limit (500ms)")
	contains(t, report.Next, "Some writes ran")
}

func TestOneCallerCannotTakeEveryPlace(t *testing.T) {
	f := start(t, "identities: {agent: {roles: [operator]}, other: {roles: [operator]}}\nlimits: {concurrent_runs: 4, queued_runs: 4}")
	var err error
	admitted := -1
	for ; err == nil; admitted++ {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		_, err = f.Run(ctx, host.Script{Code: "import time; time.sleep(300)"})
		cancel()
	}
	equal(t, admitted, 6)
	contains(t, err, "the host is busy")
	f.Session = f.as("other")
	f.run("1", host.Completed)
}

func TestOldRunsAreRemoved(t *testing.T) {
	f := start(t, "runs: {retain: 1ms}")
	f.approve(f.run(`send({"to": "a"})`, host.AwaitingApproval), host.Completed)
	f.in("t", "x = 1", host.Completed)
	waiting := f.run(`send({"to": "b"})`, host.AwaitingApproval)
	f.server.OnCall(func(mock.Call) bool { return false })
	unknown := f.approve(f.run(`send({"to": "c"})`, host.AwaitingApproval), host.AwaitingResolution)
	_, err := f.Cancel(t.Context(), unknown.RunID)
	f.check(err)
	f.server.OnCall(nil)
	time.Sleep(5 * time.Millisecond)
	removed, err := f.host.PruneRuns(t.Context())
	f.check(err)
	equal(t, removed, 2)
	f.wantRows(unknown, "unknown")
	f.approve(waiting, host.Completed)
	f.gives("t", "x", "1")
	f.head()
}

func TestARowOverItsCallersRateLeavesTheToolsRateAlone(t *testing.T) {
	f := start(t, `    tools: {create: {calls_per_minute: 2}}
identities: {agent: {roles: [operator], calls_per_minute: 1}, other: {roles: [operator]}}`)
	submit := func(identity, key string) error {
		_, err := f.as(identity).ExecuteAction(t.Context(), actions.Request{IdempotencyKey: key, Rows: rows("mcp:m:create", "{}")})
		return err
	}
	f.check(submit("agent", "first"))
	contains(t, submit("agent", "second"), "agent has reached its calls_per_minute")
	f.check(submit("other", "third"))
}
