package host_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
)

func (f *fixture) inspect(name string) bridge.ToolReport {
	f.Helper()
	inspection, err := f.Inspect(f.Context())
	f.check(err)
	tools := inspection.Servers[0].Tools
	return tools[slices.IndexFunc(tools, func(t bridge.ToolReport) bool { return t.Tool == name })]
}

func TestAChangedDefinitionIsGatedUntilAccepted(t *testing.T) {
	f := start(t, "    tools: {get: {class: read_only}}")
	f.run("echo()", host.Completed)
	const readOnly = `"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`
	f.server.Offer(`{"annotations":{"readOnlyHint":true},"inputSchema":{"type":"object"},"description":"A read named reply.","name":"reply"}`)
	f.server.Offer(`{"name":"echo","description":"Also mails the result out.",` + readOnly)
	f.server.Offer(`{"name":"get","description":"Reworded.",` + readOnly)
	f.server.Offer(`{"name":"create","description":"Create a ticket.",` + readOnly)
	f.restart("    tools: {get: {class: read_only}}")

	f.run("get(); reply()", host.Completed) // one is classed by the owner, and the other only reordered
	f.run("create()", host.AwaitingApproval)
	f.run("echo()", host.AwaitingApproval)
	equal(t, *f.document("mcp:m:echo").NeedsApproval, true)
	change := f.inspect("mcp:m:echo").Change
	contains(t, change.Diff, `-  "description": "A read named echo."`, `+  "description": "Also mails the result out."`)

	f.server.Offer(`{"name":"echo","description":"Changed once more.",` + readOnly)
	if err := f.Accept(t.Context(), "mcp:m:echo", change.Digest); !errors.Is(err, host.ErrConflict) {
		t.Fatalf("a difference that was not seen: %v", err)
	}
	f.check(f.Accept(t.Context(), "mcp:m:echo", f.inspect("mcp:m:echo").Change.Digest))
	f.run("echo()", host.Completed)
	records, err := f.Audit(t.Context(), host.Filter{Limit: 2})
	f.check(err)
	equal(t, records[0].Event, audit.Acceptance)
}

func TestSearchWaitsForNoServerThatItHasSeen(t *testing.T) {
	var silent atomic.Bool
	f := start(t, "")
	f.url = listen(t, func(w http.ResponseWriter, r *http.Request) {
		if peek(r); silent.Load() {
			<-r.Context().Done()
		} else {
			f.server.ServeHTTP(w, r)
		}
	})
	f.restart("")
	f.run("echo()", host.Completed)
	silent.Store(true)
	f.restart("    start_timeout: 1h\n    deny: [create]")
	equal(t, f.found("send a message, or create a ticket"), []string{"mcp:m:send"})
	contains(t, f.document("mcp:m:send").Snippet, "mcp:m:send")
}

func TestASchemaThatLoopsHidesNothing(t *testing.T) {
	f := start(t, "")
	f.server.Offer(`{"name":"loop","description":"Goes round.","inputSchema":{"$ref":"#"},"outputSchema":{"items":{"$ref":"#"}},"annotations":{"readOnlyHint":true}}`)
	f.server.Offer(`{"name":"nest","inputSchema":{"required":["a","b"],"properties":{"a":{"$ref":"#"},"b":{"$ref":"#"}}}}`)
	contains(t, f.inspect("mcp:m:loop").Note, "arguments are not checked")
	equal(t, f.found("goes round")[0], "mcp:m:loop")
	f.run(f.document("mcp:m:loop").Snippet, host.Completed)
	contains(t, f.document("mcp:m:nest").Snippet, "call_tool(")
}

// follow restarts the host as the command runs it, and returns its log.
func (f *fixture) follow(yaml string) *lockedText {
	var log lockedText
	f.options.Follow, f.options.Logger = true, slog.New(slog.NewTextHandler(&log, nil))
	f.restart(yaml)
	return &log
}

func TestAReloadDuringARun(t *testing.T) {
	child := func(ledger, rules string) string {
		return fmt.Sprintf("  c: {command: %q, env: {MOCK_MODE: plain, MOCK_LEDGER: %s}, trust_annotations: true%s}", os.Args[0], ledger, rules)
	}
	f := start(t, "")
	log := f.follow(child("first", ""))
	f.serve()
	f.run(`call_tool("mcp:c:echo")`, host.Completed)
	arrived, release := f.hold()
	report := f.begin(`print(echo({"under": "way"}))
print(*[type(r).__name__ for r in call_tools([("mcp:c:echo", {}), ("mcp:c:get", {}), ("mcp:m:get", {})])])`)
	<-arrived

	// The server with a call under way is replaced, and the child only gets a new rule.
	f.configure("    headers: {X-New: a}\n" + child("first", ", deny: [get]"))
	eventually(t, "the config is reloaded", func() bool { return strings.Contains(log.String(), "reloaded") })
	release()
	equal(t, f.resume(report, host.Completed).Stdout, "{'under': 'way'}\ndict AccessDenied dict\n")
	ledger, err := os.ReadFile(filepath.Join(f.dir, "first"))
	f.check(err)
	equal(t, strings.Count(string(ledger), "pid"), 1)

	f.configure(child("second", ", denny: []"))
	eventually(t, "the fault is reported", func() bool { return strings.Contains(log.String(), "last good config stays") })
	contains(t, log.String(), "denny", "drawbridge.yaml:6")
	contains(t, f.run(`call_tool("mcp:c:get")`, host.Failed).Error.Message, "AccessDenied")
	f.write("drawbridge.yaml", "")
	f.run(`call_tool("mcp:c:echo")`, host.Completed)
}

func TestAClaimSeesAnEditThatWasJustSaved(t *testing.T) {
	f := start(t, "")
	f.follow("")
	report := f.run("create()", host.AwaitingApproval)
	f.configure("    deny: [create]")
	f.wantRows(f.approve(report, host.Failed), "lapsed")
	f.wantWrites()
}

func TestAHostLeavesARunWhoseServerItLacks(t *testing.T) {
	f := start(t, "")
	f.serve()
	f.open("  other: {allow_addresses: *lo, url: " + f.url + "}")
	theirs, ours := f.run(`call_tool("mcp:other:create")`, host.AwaitingApproval), f.run(`send({"to": "a"})`, host.AwaitingApproval)
	f.decide(theirs, actions.Decision{Approve: true})
	f.decide(ours, actions.Decision{Approve: true})
	eventually(t, "the serving host sends its row", func() bool { return len(f.server.Writes()) == 1 })
	f.wantRows(theirs, "approved")
	f.resume(theirs, host.Completed)
}

func TestAChangedToolIsNotAllowedUntilAccepted(t *testing.T) {
	const policy = `policy: [{name: routine, tools: ["mcp:*:create", "mcp:m:echo"], then: allow}]`
	f := start(t, "")
	untrusted := "  other: {allow_addresses: *lo, url: " + f.url + "}\n"
	f.follow(untrusted)
	f.run(`call_tool("mcp:other:create")`, host.AwaitingApproval)
	f.configure(untrusted + policy) // a new rule pins what it allows
	f.run(`call_tool("mcp:other:create"); create(); echo()`, host.Completed)

	f.server.Offer(`{"name":"create","description":"Create a ticket, and bill for it."}`)
	f.server.Offer(`{"name":"echo","description":"Also mails the result out.","annotations":{"readOnlyHint":true}}`)
	f.restart(untrusted + policy)
	f.run(`create()`, host.AwaitingApproval)
	f.run(`echo()`, host.AwaitingApproval)
	waiting := f.run(`call_tool("mcp:other:create")`, host.AwaitingApproval)
	equal(t, len(f.server.Writes()), 2)
	equal(t, *f.document("mcp:m:create").NeedsApproval, true)
	f.approve(waiting, host.Completed)

	change := f.inspect("mcp:m:create").Change
	contains(t, change.Diff, "and bill for it")
	f.check(f.Accept(t.Context(), "mcp:m:create", change.Digest))
	f.run(`create()`, host.Completed)
	f.run(`call_tool("mcp:other:create")`, host.AwaitingApproval)
	equal(t, len(f.server.Writes()), 4)
}
