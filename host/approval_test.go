package host_test

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

const noLookAhead = "look_ahead: {enabled: false}"

func TestEachWriteIsMadeOnceAcrossPausesAndRestarts(t *testing.T) {
	f := start(t, noLookAhead)
	report := f.run(`print("start", echo({"n": 1}))
try:
    a = send({"to": "a"})
finally:
    print("finally")
b = send({"to": "b"})
[a, b]`, host.AwaitingApproval)
	equal(t, report.Stdout, "start {'n': 1}\n")
	if strings.Contains(report.Next, "approve") {
		t.Errorf("the agent is told how to approve: %s", report.Next)
	}
	f.wantWrites()
	f.restart(noLookAhead)
	report = f.approve(report, host.AwaitingApproval)
	f.restart(noLookAhead)
	report = f.approve(report, host.Completed)
	equal(t, report.Stdout, "start {'n': 1}\nfinally\n")
	equal(t, string(report.Result), `[{"id":1},{"id":2}]`)
	f.resume(report, host.Completed)
	equal(t, len(f.server.Calls("echo")), 2) // it led to the first write, so it was made again before that
	f.wantWrites(`send {"to":"a"}`, `send {"to":"b"}`)
}

func TestABatchIsOneAction(t *testing.T) {
	for _, code := range []string{
		`call_tools([("mcp:m:send", {"to": "a"}), ("mcp:m:echo", {}), ("mcp:m:send", {"to": "b"})])`,
		`import asyncio
await asyncio.gather(call_tool_async("mcp:m:send", {"to": "a"}), call_tool_async("mcp:m:echo"), call_tool_async("mcp:m:send", {"to": "b"}))`,
	} {
		f := start(t, noLookAhead)
		report := f.run(code, host.AwaitingApproval)
		equal(t, report.Action.RowCount, 2)
		equal(t, string(f.approve(report, host.Completed).Result), `[{"id":1},{},{"id":2}]`)
		equal(t, len(f.server.Writes()), 2)
	}
}

func TestRejectionCanBeCaught(t *testing.T) {
	f := start(t, "")
	report := f.run(`for to in "abc":
    try: send({"to": to})
    except ActionRejected as e: print(to, e.reason)`, host.AwaitingApproval)
	f.decide(report, actions.Decision{Rows: actions.RowSet{2}, Reason: "wrong person"})
	f.resume(report, host.AwaitingApproval)
	f.wantWrites()
	equal(t, f.approve(report, host.Completed).Stdout, "b wrong person\n")
	f.wantWrites(`send {"to":"a"}`, `send {"to":"c"}`)
}

func TestUncaughtRejectionLapsesLaterRows(t *testing.T) {
	f := start(t, "")
	report := f.run(`for to in "abc": send({"to": to})`, host.AwaitingApproval)
	contains(t, f.action(report).RejectionWarning(actions.RowSet{2}), "row 3 will not run")
	f.decide(report, actions.Decision{Rows: actions.RowSet{2}, Reason: "no"})
	report = f.approve(report, host.Failed)
	contains(t, report.Error.Message, "ActionRejected: no")
	f.wantRows(report, "succeeded rejected lapsed")
	contains(t, report.Calls, "succeeded Count:1", "rejected Count:1", "lapsed Count:1")
	contains(t, report.Next, "rejected")
	equal(t, report.Action.Status, actions.StatusDone)
}

func TestReviewersAtTheSameMoment(t *testing.T) {
	f := start(t, "")
	report := f.run(`send({"to": "a"})`, host.AwaitingApproval)
	var all sync.WaitGroup
	var sessions []*host.Session
	for range 4 {
		f.open("")
		sessions = append(sessions, f.Session)
	}
	errs := make([]error, len(sessions))
	for i, s := range sessions {
		all.Go(func() {
			_, errs[i] = s.Decide(t.Context(), report.Action.ID, actions.Decision{Approve: true, Digest: report.Action.Digest})
			if got, err := s.Resume(t.Context(), report.RunID); err != nil || got.Status != host.Completed {
				t.Errorf("%+v, %v", got, err)
			}
		})
	}
	all.Wait()
	equal(t, strings.Count(errors.Join(errs...).Error(), "decided it at"), 3)
	f.wantWrites(`send {"to":"a"}`)
}

func TestOneApprovedRowCoversOneOfTwoIdenticalCalls(t *testing.T) {
	f := start(t, noLookAhead)
	report := f.approve(f.run("create(); create()", host.AwaitingApproval), host.AwaitingApproval)
	f.wantWrites("create {}")
	equal(t, report.Action.Rows[0].Repeats.Status, actions.Succeeded)
}

func TestAnApprovalNamesTheDigest(t *testing.T) {
	f := start(t, "")
	report := f.run("create()", host.AwaitingApproval)
	for digest, want := range map[string]error{"": host.ErrInvalid, strings.Repeat("0", 64): host.ErrConflict, report.Action.Digest[:8]: host.ErrConflict} {
		if _, err := f.Decide(t.Context(), report.Action.ID, actions.Decision{Approve: true, Digest: digest}); !errors.Is(err, want) {
			t.Errorf("digest %q: %v", digest, err)
		}
	}
	f.wantRows(report, "pending")
}

func TestEditIsValidatedSentAndReported(t *testing.T) {
	f := start(t, "")
	report := f.run(`t = create()
send({"to": "a", "ticket": t["id"]})`, host.AwaitingApproval)
	edit := host.Edit{Row: 2, Digest: report.Action.Digest, Arguments: []byte(`{"to": 5}`)}
	_, err := f.Edit(t.Context(), report.Action.ID, edit)
	contains(t, err, "/to", "want string")
	edit.Arguments = []byte(`{"to":"b","ticket":null}`)
	revised, err := f.Edit(t.Context(), report.Action.ID, edit)
	f.check(err)
	equal(t, revised.Revision, 2)
	if _, err := f.Decide(t.Context(), revised.ID, actions.Decision{Approve: true, Digest: report.Action.Digest}); !errors.Is(err, host.ErrConflict) {
		t.Fatalf("the old digest: %v", err)
	}
	report.Action.Digest = revised.Digest
	report = f.approve(report, host.Completed)
	f.wantWrites("create {}", `send {"to":"b","ticket":1}`)
	contains(t, report.Next, "edited")
	contains(t, string(report.Action.Rows[0].Edit.Original.Arguments), `"to":"a"`)
}

func TestAWaitThatRunsOutDecidesNothing(t *testing.T) {
	f := start(t, "")
	report := f.run("create()", host.AwaitingApproval)
	request := actions.Request{ActionID: report.Action.ID, Wait: 50 * time.Millisecond}
	got, err := f.ExecuteAction(t.Context(), request)
	f.wantRows(f.expect(got, err, host.AwaitingApproval), "pending")

	time.AfterFunc(50*time.Millisecond, func() { f.decide(report, actions.Decision{Approve: true}) })
	request.Wait = time.Minute
	for range 2 {
		got, err = f.ExecuteAction(t.Context(), request)
		f.expect(got, err, host.Completed)
	}
	f.wantWrites("create {}")
}

func TestAServingHostContinuesByItself(t *testing.T) {
	f := start(t, "")
	report := f.run("create()", host.AwaitingApproval)
	arrived, release := f.hold()
	f.serve()
	f.open("")
	f.decide(report, actions.Decision{Approve: true})
	<-arrived
	release()
	f.resume(report, host.Completed)
}

func TestAServerThatIsDownCostsNoApproval(t *testing.T) {
	var down atomic.Bool
	f := start(t, "")
	f.url = listen(t, func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		f.server.ServeHTTP(w, r)
	})
	f.restart("")
	report := f.run("create()", host.AwaitingApproval)
	down.Store(true)
	contains(t, f.approve(report, host.Running).Warning, "server m", "approval stands")
	f.wantRows(report, "approved")
	down.Store(false)
	f.restart("")
	f.resume(report, host.Completed)
	f.wantWrites("create {}")
}

func TestAStoreThatFailsCostsNoApproval(t *testing.T) {
	f := start(t, "")
	report := f.run("create(); create({'n': 2})", host.AwaitingApproval)
	mend := f.refuseWrites("UPDATE ON action_rows", "NEW.status = 'succeeded'")
	contains(t, f.approve(report, host.Running).Warning, "disk full")
	f.wantRows(report, "unknown approved")
	mend()
	f.restart("")
	_, err := f.Settle(t.Context(), report.Action.ID, actions.Settlement{Row: 1, Succeeded: true})
	f.check(err)
	f.resume(report, host.Completed)
	f.wantWrites("create {}", `create {"n":2}`)
}

func TestAFaultWithPinsIsTheHostsAndNotAToolError(t *testing.T) {
	f := start(t, "")
	mend := f.refuseWrites("INSERT ON pins", "TRUE")
	contains(t, f.run("try: echo()\nexcept ToolError: pass", host.Failed).Error.Message, "disk full")
	mend()
	f.run("echo()", host.Completed) // with no backoff
}

func TestARepeatIsFlaggedWhateverBecameOfTheFirst(t *testing.T) {
	f := start(t, "")
	first := f.run("for _ in 'ab':\n    try: create(); break\n    except ToolError: pass", host.AwaitingApproval)
	second := f.run("create()", host.AwaitingApproval)
	equal(t, *second.Action.Rows[0].Repeats, actions.Repeat{ActionID: first.Action.ID, Row: 1, Status: actions.Pending})
	f.decide(first, actions.Decision{Reason: "no"})
	equal(t, f.resume(first, host.AwaitingApproval).Action.Rows[0].Repeats.Status, actions.Rejected)
}

func TestChangesDuringTheWaitVoidAnApproval(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*fixture)
		note   string
	}{
		"denied":      {func(f *fixture) { f.restart("    deny: [send]") }, "denied by the owner"},
		"role lost":   {func(f *fixture) { f.restart("identities: {agent: {roles: [viewer]}, lead: {roles: [reviewer]}}") }, "may not call"},
		"definition":  {func(f *fixture) { f.server.Offer(`{"name":"send","description":"Now it deletes."}`) }, "definition or destination changed"},
		"destination": {func(f *fixture) { f.url = f.server.Listen(f); f.restart("") }, "definition or destination changed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, "")
			report := f.run(`send({"to": "a"})`, host.AwaitingApproval)
			tt.change(f)
			report = f.approve(report, host.Failed)
			f.wantRows(report, "lapsed")
			contains(t, report.Action.Rows[0].Note, tt.note)
			f.wantWrites()
		})
	}
}

func TestAnHTTPServerRestartsDuringTheWait(t *testing.T) {
	f := start(t, "")
	report := f.run("create()", host.AwaitingApproval)
	f.server.Restart()
	f.approve(report, host.Completed)
	f.wantWrites("create {}")
}

func (f *fixture) onPostgres() bool { return f.host.Config().OnPostgres() }

func (f *fixture) tamper(statement string) {
	f.Helper()
	f.isTampered = true
	if f.onPostgres() {
		f.check(programs.SQL(f.state, statement))
		return
	}
	db, err := sql.Open("sqlite", filepath.Join(f.dir, ".drawbridge", "drawbridge.db")+"?_pragma=busy_timeout(30000)")
	f.check(err)
	defer db.Close()
	_, err = db.Exec(statement)
	f.check(err)
}

// refuseWrites makes the database fail at some event, such as "INSERT ON audit", until mend is called.
func (f *fixture) refuseWrites(event, when string) (mend func()) {
	if !f.onPostgres() {
		f.tamper("CREATE TRIGGER refuse BEFORE " + event + " WHEN " + when + " BEGIN SELECT RAISE(ABORT, 'disk full'); END")
		return func() { f.tamper("DROP TRIGGER refuse") }
	}
	f.tamper("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'disk full'; END $$; CREATE TRIGGER refuse BEFORE " +
		strings.Replace(event, "audit", "audit_queue", 1) + " FOR EACH ROW WHEN (" + when + ") EXECUTE FUNCTION refuse()")
	return func() { f.tamper("DROP FUNCTION refuse CASCADE") }
}

func TestADamagedArrowFileRunsNothing(t *testing.T) {
	for _, damage := range []string{"substr(data, 1, length(data) - 1)", "CAST(replace(data, 'alpha', 'alphb') AS BLOB)"} {
		f := start(t, "")
		approved, pending := f.run(`send({"to": "alpha"})`, host.AwaitingApproval), f.run(`send({"to": "alpha"})`, host.AwaitingApproval)
		f.decide(approved, actions.Decision{Approve: true})
		if f.onPostgres() && strings.Contains(damage, "alpha") {
			damage = "overlay(data PLACING 'alphb' FROM position('alpha' IN data))"
		}
		f.tamper("UPDATE action_files SET data = " + damage)
		contains(t, f.resume(approved, host.Failed).Error.Message, "does not match its digest")
		_, err := f.Decide(t.Context(), pending.Action.ID, actions.Decision{Approve: true, Digest: pending.Action.Digest})
		contains(t, err, "does not match its digest")
		report, err := f.Cancel(t.Context(), pending.RunID)
		f.expect(report, err, host.Cancelled)
		f.wantWrites()
	}
}

func TestAReplayThatDiffersSendsNothing(t *testing.T) {
	for _, code := range []string{`call_tool("mcp:m:create", {"other": 1})`, "pass"} {
		f := start(t, "")
		report := f.run("print('kept'); create()", host.AwaitingApproval)
		f.tamper("UPDATE scripts SET code = '" + code + "'")
		report = f.approve(report, host.Failed)
		equal(t, report.Error.Kind+" "+report.Stdout, "diverged kept\n")
		f.wantRows(report, "lapsed")
		f.wantWrites()
	}
}

func TestApprovalsExpire(t *testing.T) {
	f := start(t, "")
	pending, approved := f.run("create()", host.AwaitingApproval), f.run("create()", host.AwaitingApproval)
	f.decide(approved, actions.Decision{Approve: true})
	f.tamper("UPDATE actions SET expires_at = 1")
	_, err := f.Decide(t.Context(), pending.Action.ID, actions.Decision{Approve: true, Digest: pending.Action.Digest})
	contains(t, err, "expired")
	for _, report := range []*host.Report{pending, approved} {
		report = f.resume(report, host.Failed)
		equal(t, report.Error.Limit+" "+string(report.Action.Status), "approval_ttl expired")
	}
	f.wantWrites()
}

func TestAPlanThatExpiresMidwayStops(t *testing.T) {
	f := start(t, "")
	report := f.run("create(); create()", host.AwaitingApproval)
	f.server.OnCall(func(mock.Call) bool {
		f.tamper("UPDATE actions SET expires_at = 1")
		return true
	})
	equal(t, f.approve(report, host.Failed).Error.Limit, "approval_ttl")
	f.wantRows(report, "succeeded expired")
}

func TestCancel(t *testing.T) {
	f := start(t, "")
	for _, report := range []*host.Report{f.run("create()", host.AwaitingApproval), f.begin("while True: pass")} {
		got, err := f.Cancel(t.Context(), report.RunID)
		f.expect(got, err, host.Cancelled)
	}

	report := f.run("create(); create()", host.AwaitingApproval)
	other := f.Session
	f.open("")
	f.server.OnCall(func(mock.Call) bool { // while row 1 is being sent
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, err := other.Cancel(ctx, report.RunID)
		return err == nil
	})
	f.approve(report, host.Cancelled)
	f.wantRows(report, "succeeded cancelled")
	f.wantWrites("create {}")
}

func TestIdempotencyKeyReturnsTheOriginalRun(t *testing.T) {
	f := start(t, "")
	script := host.Script{Code: prelude + "echo(); create()", IdempotencyKey: "k"}
	ids := make([]string, 4)
	var all sync.WaitGroup
	for i := range ids {
		all.Go(func() {
			if report, err := f.Run(t.Context(), script); err == nil {
				ids[i] = report.RunID + " " + string(report.Status)
			}
		})
	}
	all.Wait()
	contains(t, ids[0], "awaiting_approval")
	equal(t, ids, []string{ids[0], ids[0], ids[0], ids[0]})
	equal(t, len(f.server.Calls()), 1)
	script.Code += " "
	if _, err := f.Run(t.Context(), script); !errors.Is(err, host.ErrConflict) {
		t.Errorf("other code: %v", err)
	}
}

func TestWhoMayDecideAndSee(t *testing.T) {
	f := start(t, `identities:
  bot: {roles: [operator, reviewer], tenant: acme, manager: lead}
  other-bot: {roles: [operator], tenant: acme, servers: []}
  lead: {roles: [reviewer], tenant: acme}
  peer: {roles: [reviewer], tenant: acme}
  stranger: {roles: [admin, reviewer], tenant: zenith}`)
	_, err := f.Run(t.Context(), host.Script{})
	contains(t, err, "--as")
	_, err = f.as("lead").Run(t.Context(), host.Script{})
	contains(t, err, "may not run scripts")
	f.Session = f.as("other-bot")
	contains(t, f.run("echo()", host.Failed).Error.Message, "ToolNotFound")

	f.Session = f.as("bot")
	report := f.run("create()", host.AwaitingApproval)
	approval := actions.Decision{Approve: true, Digest: report.Action.Digest}
	for name, want := range map[string]error{"bot": host.ErrDenied, "other-bot": host.ErrDenied, "peer": host.ErrDenied, "stranger": host.ErrNotFound} {
		if _, err := f.as(name).Decide(t.Context(), report.Action.ID, approval); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", name, err, want)
		}
	}
	for _, name := range []string{"other-bot", "stranger"} {
		if _, err := f.as(name).Cancel(t.Context(), report.RunID); !errors.Is(err, host.ErrNotFound) {
			t.Errorf("%s: %v", name, err)
		}
	}
	records, err := f.as("stranger").Audit(t.Context(), host.Filter{})
	equal(t, len(records), 0)
	f.check(err)
	f.Session = f.as("lead")
	f.approve(report, host.Completed)
}

func TestAPromptIsAnsweredOnce(t *testing.T) {
	f := start(t, "review: {elicitation: true}")
	report, agent := f.run(`send({"to": "a"})`, host.AwaitingApproval), f.as("agent")
	prompt, err := agent.Prompt(t.Context(), report.Action.ID)
	f.check(err)
	f.check(agent.Answer(t.Context(), prompt.Ticket, nil))
	contains(t, agent.Answer(t.Context(), prompt.Ticket, &actions.Decision{Approve: true}), "no open prompt")
	f.wantRows(report, "pending")

	token, _, err := f.host.CreateToken(t.Context(), "agent", "", time.Hour)
	f.check(err)
	remote, err := f.host.Authenticate(t.Context(), token)
	f.check(err)
	equal(t, remote.Prompts(), false)
}
