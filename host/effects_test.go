package host_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

// dropSends makes the server record so many sends, and hang up on each.
func (f *fixture) dropSends(n int32) {
	var seen atomic.Int32
	f.server.OnCall(func(c mock.Call) bool { return c.Name != "send" || seen.Add(1) > n })
}

func TestAnUnknownOutcomeWaitsForAPerson(t *testing.T) {
	const code = `try: print(send({"to": "a"}))
except ToolError as e: print(e)
create()`
	for _, tt := range []struct {
		settlement actions.Settlement
		stdout     string
		status     host.Status
	}{
		{actions.Settlement{Row: 1, Succeeded: true}, "None", host.Completed},
		{actions.Settlement{Row: 1, Succeeded: true, Result: []byte(`{"id": 7}`)}, "{'id': 7}", host.Completed},
		{actions.Settlement{Row: 1, Note: "not in the outbox"}, "did not take effect: not in the outbox", host.AwaitingApproval},
	} {
		f := start(t, "")
		f.dropSends(1)
		report := f.approve(f.run(code, host.AwaitingApproval), host.AwaitingResolution)
		contains(t, report.Next, "unknown", "do not repeat")
		f.restart("")
		f.wantRows(f.resume(report, host.AwaitingResolution), "unknown approved")
		equal(t, f.run(`send({"to": "a"})`, host.AwaitingApproval).Action.Rows[0].Repeats.Status, actions.Unknown)

		_, err := f.Settle(t.Context(), report.Action.ID, tt.settlement)
		f.check(err)
		if _, err := f.Settle(t.Context(), report.Action.ID, tt.settlement); !errors.Is(err, host.ErrConflict) {
			t.Errorf("settling twice: %v", err)
		}
		contains(t, f.resume(report, tt.status).Stdout, tt.stdout)
		equal(t, len(f.server.Calls("send")), 1)
	}
}

func TestATimedOutWriteIsUnknown(t *testing.T) {
	f := start(t, "limits: {call_timeout: 1s}")
	report := f.run("create()", host.AwaitingApproval)
	f.hold()
	contains(t, f.approve(report, host.AwaitingResolution).Action.Rows[0].Note, "call_timeout")
}

func TestAnIdempotentToolIsSentAgainWithTheSameKey(t *testing.T) {
	f := start(t, "    tools: {send: {idempotent: {argument: request_id}}}")
	f.dropSends(1)
	report := f.approve(f.run(`send({"to": "a"})`, host.AwaitingApproval), host.Completed)
	action := f.action(report)
	want := `send {"request_id":"` + action.Rows[0].EffectKey + `","to":"a"}`
	f.wantWrites(want, want)
	equal(t, action.States[0].Attempts, 2)
	contains(t, f.run(`send({"to": "a", "request_id": "mine"})`, host.Failed).Error.Message, "leave out")

	f = start(t, "    tools: {send: {idempotent: {meta: key}}}")
	f.dropSends(100)
	report = f.approve(f.run(`send({"to": "a"})`, host.AwaitingApproval), host.AwaitingResolution)
	equal(t, len(f.server.Calls()), 3)
	equal(t, f.server.Calls()[2].Meta["key"], f.action(report).Rows[0].EffectKey)
}

func TestDeclaringAToolIdempotentLaterResendsNothing(t *testing.T) {
	f := start(t, "")
	f.dropSends(1)
	report := f.approve(f.run(`send({"to": "a"})`, host.AwaitingApproval), host.AwaitingResolution)
	f.tamper("UPDATE runs SET status = 'running'")
	f.restart("    tools: {send: {idempotent: {meta: key}}}")
	f.resume(report, host.AwaitingResolution)
	equal(t, len(f.server.Calls()), 1)
}

func TestAQueryableToolIsAskedAndNeverRepeated(t *testing.T) {
	const rule = "    tools: {send: {queryable: {meta: key, tool: find, arguments: {key: $key}, happened: found, result: message, after: 50ms}}}"
	for _, tt := range []struct {
		rule   string
		status host.Status
		row    string
	}{
		{rule, host.Completed, "succeeded"},
		{strings.Replace(rule, "$key", "$arguments.to", 1), host.Failed, "failed"},
		{strings.Replace(rule, "happened: found", "happened: absent", 1), host.AwaitingResolution, "unknown"},
		{strings.Replace(rule, "tool: find", "tool: create", 1), host.AwaitingResolution, "unknown"},
	} {
		f := start(t, tt.rule)
		f.dropSends(1)
		report := f.approve(f.run(`send({"to": "a"})`, host.AwaitingApproval), tt.status)
		f.wantRows(report, tt.row)
		f.wantWrites(`send {"to":"a"}`)
		if tt.status == host.Completed {
			equal(t, string(report.Result), `{"id":"found"}`)
		}
	}
}

func TestARowHasAReceipt(t *testing.T) {
	f := start(t, "identities: {agent: {roles: [operator]}, lead: {roles: [reviewer]}}")
	report := f.approve(f.run(`send({"to": "a"})`, host.AwaitingApproval), host.Completed)
	r := f.action(report).Preview().Rows[0].Receipt
	equal(t, []string{r.ApprovedBy, r.Digest, string(r.Result)}, []string{"lead", report.Action.Digest, `{"id":1}`})
	if r.ApprovedAt.IsZero() || r.StartedAt.Before(r.ApprovedAt) || r.FinishedAt.Before(r.StartedAt) {
		t.Errorf("times out of order: %+v", r)
	}
}

func TestAStalledHostIsFencedOut(t *testing.T) {
	f := start(t, "")
	report := f.run("create(); create()", host.AwaitingApproval)
	f.decide(report, actions.Decision{Approve: true})
	arrived, release := f.hold()
	stalled, done := f.Session, make(chan *host.Report)
	go func() {
		got, _ := stalled.Resume(t.Context(), report.RunID)
		done <- got
	}()
	<-arrived
	f.open("")
	f.tamper("UPDATE runs SET holder = 'host_that_stalled'")
	f.resume(report, host.AwaitingResolution)
	release()
	equal(t, (<-done).Status, host.AwaitingResolution)
	f.wantRows(report, "unknown approved")
	f.wantWrites("create {}")
}

func TestAStoppedHostLeavesItsRunForTheNext(t *testing.T) {
	f := start(t, "")
	arrived, release := f.hold()
	report := f.begin("import time\nprint('once')\necho()\ntime.sleep(1)\ncreate()")
	<-arrived
	release()
	f.run("import time; time.sleep(0.3)", host.Completed)
	f.restart("")
	equal(t, f.resume(report, host.AwaitingApproval).Stdout, "once\n")
}

// rows takes a tool and its arguments for each row.
func rows(pairs ...string) (all []actions.Row) {
	for i := 0; i < len(pairs); i += 2 {
		all = append(all, actions.Row{Call: actions.Call{Tool: pairs[i], Arguments: []byte(pairs[i+1])}})
	}
	return all
}

func TestRowsWithoutAScript(t *testing.T) {
	f := start(t, "")
	request := actions.Request{IdempotencyKey: "k", Rows: rows("mcp:m:send", `{"to":"a"}`, "mcp:m:send", `{"to":"b"}`,
		"mcp:m:send", `{"to":"c","result":{"isError":true}}`, "mcp:m:create", "{}")}
	report, err := f.ExecuteAction(t.Context(), request)
	f.expect(report, err, host.AwaitingApproval)
	f.decide(report, actions.Decision{Rows: actions.RowSet{1}, Reason: "no"})
	f.decide(report, actions.Decision{Approve: true})
	for range 2 {
		again, err := f.ExecuteAction(t.Context(), request)
		equal(t, f.expect(again, err, host.Failed).RunID, report.RunID)
		equal(t, string(again.Result), `[null,{"id":1},null]`)
	}
	f.wantRows(report, "rejected succeeded failed lapsed")
	equal(t, len(f.server.Writes()), 2)
}

func TestRowsAreCheckedBeforeAnyReview(t *testing.T) {
	f := start(t, "")
	_, err := f.ExecuteAction(t.Context(), actions.Request{IdempotencyKey: "used", Rows: rows("mcp:m:create", "{}")})
	f.check(err)
	for want, request := range map[string]actions.Request{
		"must be a JSON object":                {IdempotencyKey: "k", Rows: rows("mcp:m:create", "[]")},
		"duplicate":                            {IdempotencyKey: "k", Rows: rows("mcp:m:send", `{"to":"a","to":"b"}`)},
		"row 2: there is no tool":              {IdempotencyKey: "k", Rows: rows("mcp:m:create", "{}", "mcp:m:nope", "{}")},
		"call it directly from execute_python": {IdempotencyKey: "k", Rows: rows("mcp:m:echo", "{}")},
		"missing property 'to'":                {IdempotencyKey: "k", Rows: rows("mcp:m:send", "{}")},
		"use external_mcp":                     {IdempotencyKey: "k", Rows: rows("mcp:m:create", "{}"), Target: "fax"},
		"need an idempotency_key":              {Rows: rows("mcp:m:create", "{}")},
		"other code or rows":                   {IdempotencyKey: "used", Rows: rows("mcp:m:create", `{"a":1}`)},
		"either action_id":                     {},
		"there is no action":                   {ActionID: "act_none"},
	} {
		_, err := f.ExecuteAction(t.Context(), request)
		contains(t, err, want)
	}
	list, err := f.Actions(t.Context(), host.Filter{})
	f.check(err)
	equal(t, len(list), 1)
	equal(t, len(f.server.Calls()), 0)
}
