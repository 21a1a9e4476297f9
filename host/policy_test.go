package host_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

const organisation = `identities:
  agent: {roles: [operator, reviewer]}
  lead: {roles: [reviewer]}
  finance: {roles: [reviewer]}
  intern: {roles: [reviewer]}
policy:
  - {name: blocked, tools: ["mcp:m:send"], when: 'arguments.to == "thief"', then: deny, message: not to them}
  - {name: small, tools: ["mcp:m:create"], when: arguments.amount < 50, then: allow}
  - {name: large, tools: ["mcp:m:create"], when: arguments.amount > 5000, then: approve, quorum: 2, approvers: [lead, finance, agent]}
  - {name: salaries, tools: ["mcp:m:get"], when: 'arguments.key == "salary"', then: approve}
  - {name: hidden, tools: ["mcp:m:fill"], then: deny}`

// remote returns the session of a new token.
func (f *fixture) remote(name string) (*host.Session, host.Token) {
	f.Helper()
	text, token, err := f.host.CreateToken(f.Context(), name, "", time.Hour)
	f.check(err)
	session, err := f.host.Authenticate(f.Context(), text)
	f.check(err)
	return session, token
}

func (f *fixture) vote(name string, report *host.Report) error {
	session, _ := f.remote(name)
	_, err := session.Decide(f.Context(), report.Action.ID, actions.Decision{Approve: true, Digest: f.action(report).Digest})
	return err
}

func TestAnAllowedWriteGoesStraightThrough(t *testing.T) {
	f := start(t, organisation)
	report := f.run(`ids = []
while len(ids) < 3 and (r := create({"amount": 49}))["id"]: ids.append(r["id"])
ids`, host.Completed)
	equal(t, fmt.Sprint(string(report.Result), " ", report.Usage.Replays, " ", len(f.server.Writes())), "[1,2,3] 0 3")
	equal(t, f.action(report).Preview().Rows[0].Receipt.ApprovedBy, `the rule "small"`)

	report, err := f.ExecuteAction(t.Context(), actions.Request{IdempotencyKey: "k", Rows: rows("mcp:m:create", `{"amount": 1}`)})
	f.expect(report, err, host.Completed)

	// It is claimed as any row is, so a lost answer is not sent again.
	f.server.OnCall(func(mock.Call) bool { return false })
	report = f.run(`create({"amount": 2})`, host.AwaitingResolution)
	f.restart(organisation)
	f.wantRows(f.resume(report, host.AwaitingResolution), "unknown")
	equal(t, len(f.server.Writes()), 5)
}

func TestLookAheadNeverSendsAnAllowedWrite(t *testing.T) {
	f := start(t, organisation)
	report := f.run(`for amount in (1, 60, 2): create({"amount": amount})`, host.AwaitingApproval)
	f.wantWrites(`create {"amount":1}`)
	f.wantRows(report, "pending approved")
	f.check(f.vote("intern", report))
	f.resume(report, host.Completed)
	f.wantWrites(`create {"amount":1}`, `create {"amount":60}`, `create {"amount":2}`)
}

func TestRulesDenyAndGate(t *testing.T) {
	f := start(t, organisation)
	contains(t, f.run(`send({"to": "thief"})`, host.Failed).Error.Message, "AccessDenied", `"blocked"`, "not to them")
	contains(t, f.run(`send({"to": "a", "TO": "thief"})`, host.Failed).Error.Message, `"TO" differs only in case`)
	f.run(`get({"key": "weather"})`, host.Completed)
	f.run(`get({"key": "salary"})`, host.AwaitingApproval)
	equal(t, len(f.server.Calls()), 1)
	equal(t, f.found("fill"), nil)
	equal(t, *f.document("mcp:m:get").NeedsApproval, true)

	// What a reference will hold is not known, so the strictest outcome applies.
	report := f.run(`t = create({"amount": 60})
create({"amount": t["id"]})
send({"to": t["url"]})`, host.AwaitingApproval)
	equal(t, report.Action.Rows[1].Needs[0].Rule, "large")
	equal(t, report.Action.RowCount, 2)
	contains(t, report.Action.Plan.Reason, "a rule that may deny")
}

func TestAQuorum(t *testing.T) {
	f := start(t, organisation)
	report := f.run(`create({"amount": 9000})`, host.AwaitingApproval)
	for name, want := range map[string]string{"agent": "someone else must decide", "intern": "from among lead, finance"} {
		if err := f.vote(name, report); !errors.Is(err, host.ErrDenied) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	f.check(f.vote("lead", report))
	contains(t, f.vote("lead", report), "already approved", "has 1")
	f.wantRows(f.resume(report, host.AwaitingApproval), "pending")

	finance, _ := f.remote("finance")
	_, err := finance.Edit(t.Context(), report.Action.ID, host.Edit{Row: 1, Digest: report.Action.Digest, Arguments: []byte(`{"amount":8000}`)})
	f.check(err)
	f.check(f.vote("finance", report))
	f.wantRows(report, "pending") // the edit has reset it
	f.check(f.vote("lead", report))
	equal(t, f.resume(report, host.Completed).Action.Rows[0].DecidedBy, "finance, lead")
	f.wantWrites(`create {"amount":8000}`)
}

func TestARevokedVoteLeavesTheRowOpen(t *testing.T) {
	f := start(t, organisation)
	report := f.run(`create({"amount": 9000})`, host.AwaitingApproval)
	lead, token := f.remote("lead")
	_, err := lead.Decide(t.Context(), report.Action.ID, actions.Decision{Approve: true, Digest: report.Action.Digest})
	f.check(errors.Join(err, f.host.RevokeToken(t.Context(), token.ID), f.vote("finance", report)))
	f.wantRows(report, "pending")
	f.check(f.vote("lead", report))
	f.resume(report, host.Completed)
}

func TestASuppliedResultIsReviewedBeforeItIsUsed(t *testing.T) {
	f := start(t, organisation)
	f.server.OnCall(func(mock.Call) bool { return false })
	report := f.run(`create({"amount": 9002, "to": create({"amount": 9001})["id"]})`, host.AwaitingApproval)
	f.check(errors.Join(f.vote("lead", report), f.vote("finance", report)))
	f.resume(report, host.AwaitingResolution)
	settlement := actions.Settlement{Row: 1, Succeeded: true, Result: []byte(`{"id": "mine"}`), ByQuery: true}
	_, err := f.as("intern").Settle(t.Context(), report.Action.ID, settlement)
	contains(t, err, "may not decide")
	_, err = f.as("lead").Settle(t.Context(), report.Action.ID, settlement)
	f.check(err)
	contains(t, string(f.resume(report, host.AwaitingApproval).Action.Rows[0].Arguments), "mine")
	equal(t, len(f.server.Writes()), 1)
}

func TestAMissingSecretHoldsUpNoOtherEdit(t *testing.T) {
	const keyed = "  keyed: {url: URL, allow_addresses: *lo, trust_annotations: true, headers: {X-Key: \"${secret:k}\"}}\nsecrets: {key_file: key}\n"
	f := start(t, "secrets: {key_file: key}")
	f.check(f.host.SetSecret(t.Context(), "k", "a long value"))
	yaml := strings.Replace(keyed, "URL", f.url, 1) + organisation
	f.follow(yaml)
	f.run(`call_tool("mcp:keyed:echo")`, host.Completed)
	f.check(f.host.RemoveSecret(t.Context(), "k"))
	f.configure(strings.Replace(yaml, "then: allow", "then: deny", 1))
	contains(t, f.run(`create({"amount": 1})`, host.Failed).Error.Message, "AccessDenied")
	contains(t, f.run(`call_tool("mcp:keyed:echo")`, host.Failed).Error.Message, "the secret k is not set")
	f.run("echo()", host.Completed)
}

func TestOneIdentityCannotTakeEveryPlace(t *testing.T) {
	f := start(t, "limits: {runs_per_identity: 1}\nidentities: {agent: {roles: [operator]}, other: {roles: [operator]}}")
	f.begin("import time; time.sleep(300)")
	_, err := f.Run(t.Context(), host.Script{})
	equal(t, host.Refused(err).Error.Limit, "runs_per_identity")
	f.Session = f.as("other")
	f.run("1", host.Completed)
}

func TestAQuorumCountsAnOSUserOnce(t *testing.T) {
	f := start(t, organisation)
	report := f.run(`create({"amount": 9000})`, host.AwaitingApproval)
	approval := actions.Decision{Approve: true, Digest: report.Action.Digest}
	_, err := f.as("lead").Decide(t.Context(), report.Action.ID, approval)
	f.check(err)
	_, err = f.as("finance").Decide(t.Context(), report.Action.ID, approval)
	contains(t, err, "count as one person", "that of lead")
}

func TestAnEditUpwardsNeedsMore(t *testing.T) {
	f := start(t, organisation)
	report := f.run(`create({"amount": 60})`, host.AwaitingApproval)
	_, err := f.as("intern").Edit(t.Context(), report.Action.ID, host.Edit{Row: 1, Digest: report.Action.Digest, Arguments: []byte(`{"amount":9000}`)})
	f.check(err)
	contains(t, f.vote("intern", report), "may not decide")
}

func TestARightThatIsLostWhileWaitingStopsTheWrite(t *testing.T) {
	edit := func(before, after string) func(*fixture, host.Token, host.Token) {
		return func(f *fixture, _, _ host.Token) { f.restart(strings.Replace(organisation, before, after, 1)) }
	}
	for name, lose := range map[string]func(f *fixture, callers, reviewers host.Token){
		"caller's token":   func(f *fixture, token, _ host.Token) { f.check(f.host.RevokeToken(f.Context(), token.ID)) },
		"reviewer's token": func(f *fixture, _, token host.Token) { f.check(f.host.RevokeToken(f.Context(), token.ID)) },
		"caller's role":    edit("[operator, reviewer]", "[viewer]"),
		"caller's server":  edit("[operator, reviewer]", "[operator], servers: []"),
		"caller's tenant":  edit("[operator, reviewer]", "[operator], tenant: other"),
		"reviewer's role":  edit("intern: {roles: [reviewer]", "intern: {roles: [viewer]"),
		"new manager":      edit("[operator, reviewer]", "[operator], manager: lead"),
		"stricter rule":    edit("> 5000", "> 55"),
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, organisation)
			agent, callers := f.remote("agent")
			intern, reviewers := f.remote("intern")
			report, err := agent.Run(t.Context(), host.Script{Code: prelude + `create({"amount": 60})`})
			f.expect(report, err, host.AwaitingApproval)
			_, err = intern.Decide(t.Context(), report.Action.ID, actions.Decision{Approve: true, Digest: report.Action.Digest})
			f.check(err)
			lose(f, callers, reviewers)
			if strings.HasPrefix(name, "reviewer's") || name == "new manager" { // someone else may yet approve it
				f.wantRows(f.resume(report, host.AwaitingApproval), "pending")
			} else {
				f.wantRows(f.resume(report, host.Failed), "lapsed")
			}
			f.wantWrites()
		})
	}
}

func TestAnyoneAboveInTheChainMayDecide(t *testing.T) {
	f := start(t, `identities:
  agent: {roles: [operator], manager: lead}
  lead: {roles: [operator], manager: head}
  head: {roles: [reviewer]}
  peer: {roles: [reviewer], manager: head}`)
	report := f.run("create()", host.AwaitingApproval)
	contains(t, f.vote("peer", report), "someone above it: lead or head")
	contains(t, f.vote("lead", report), "may not decide actions")
	f.check(f.vote("head", report))
	f.resume(report, host.Completed)
}

func TestAForgedFrameGainsNothing(t *testing.T) {
	f := start(t, organisation)
	const forge = `from drawbridge import _wire
references = b'[{"at": "/amount", "whole": true, "parts": [{"row": 1}]}]'
foresight = [references, False, False, False, "", "", [7], None]
print(_wire.call([["mcp:m:create", b'{"amount": %s}', "approved by lead", 1, False, False, foresight]]))`
	for _, amount := range []string{"9000", "null"} {
		row := f.action(f.run(fmt.Sprintf(forge, amount), host.AwaitingApproval)).Rows[0]
		equal(t, fmt.Sprint(row.Needs[0].Quorum, len(row.References)), "2 0")
	}
	contains(t, f.run(fmt.Sprintf(forge, `1, "amount": 9000`), host.Completed).Stdout, "InvalidArguments")
	f.wantWrites()
}

func TestTenantsHaveTheirOwnServersAndCaps(t *testing.T) {
	f := start(t, "")
	f.write("skills/SKILL.md", "---\nname: close\ndescription: Close the books.\n---\n")
	f.restart(strings.ReplaceAll(`  a1: {url: URL, allow_addresses: *lo, trust_annotations: true}
  a2: {url: URL, allow_addresses: *lo, trust_annotations: true}
  a3: {url: URL, allow_addresses: *lo, trust_annotations: true}
tenants:
  acme: {servers: [a1, a2, a3], max_servers: 2, skills: [skills]}
  zenith: {}
identities:
  first: {roles: [operator], tenant: acme, max_servers: 1}
  second: {roles: [operator], tenant: acme}
  stranger: {roles: [admin], tenant: zenith, servers: [m, a1]}`, "URL", f.url))
	call := func(name, server string, want host.Status) *host.Report {
		f.Session = f.as(name)
		return f.run(`call_tool("mcp:`+server+`:echo")`, want)
	}
	call("first", "a1", host.Completed)
	contains(t, call("first", "a2", host.Failed).Error.Message, "identity first", "max_servers limit (1)")
	call("second", "a2", host.Completed)
	contains(t, call("second", "a3", host.Failed).Error.Message, "tenant acme", "max_servers limit (2)")
	contains(t, call("second", "m", host.Failed).Error.Message, "ToolNotFound")
	equal(t, f.found("books"), []string{"skill:close"})
	if message := call("stranger", "a1", host.Failed).Error.Message; !strings.Contains(message, "ToolNotFound") || strings.Contains(message, "a2") {
		t.Error(message)
	}
	equal(t, f.found("echo books"), []string{"mcp:m:echo"})
}

func TestRateLimitsForAnIdentityAndATool(t *testing.T) {
	f := start(t, `    tools: {get: {calls_per_minute: 2}, create: {calls_per_minute: 1}}
identities: {agent: {roles: [operator]}, slow: {roles: [operator], calls_per_minute: 1}, other: {roles: [operator], tenant: b}}`)
	contains(t, f.run("for _ in range(3): echo(); get()", host.Failed).Error.Message, "RateLimited: mcp:m:get")
	_, err := f.ExecuteAction(t.Context(), actions.Request{IdempotencyKey: "k", Rows: rows("mcp:m:create", "{}", "mcp:m:create", "{}")})
	contains(t, err, "row 2", "calls_per_minute")
	f.Session = f.as("other")
	f.run("get()", host.Completed)
	f.Session = f.as("slow")
	contains(t, f.run("echo(); echo()", host.Failed).Error.Message, "RateLimited: slow")
}

func TestAnAddressThatIsNotAllowedNamesItsKey(t *testing.T) {
	f := start(t, "")
	f.restart("  closed: {url: " + f.url + "}\nhttp: {api: {tools: {t: {url: " + f.url + ", description: d, class: read_only}}}}")
	contains(t, f.run(`call_tool("mcp:closed:echo")`, host.Failed).Error.Message, "set servers.closed.allow_addresses: [loopback]")
	contains(t, f.run(`call_tool("http:api:t")`, host.Failed).Error.Message, "set http.api.allow_addresses: [loopback]")
	equal(t, len(f.server.Calls()), 0)
}
