package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func TestLoginAndLogout(t *testing.T) {
	p := mock.Protect(t)
	s := newSite(t, fmt.Sprintf(`servers: {p: {url: %q, allow_addresses: [loopback], trust_annotations: true}}
secrets: {key_file: key}
identities: {agent: {roles: [operator]}, bo: {roles: [viewer]}, lead: {roles: [reviewer]}}`, p.URL))
	contains(t, string(s.run(1, "check")), "p: NEEDS A SIGN-IN", "drawbridge login p --as agent", "Yet to sign in: agent, bo")

	s.check(login(s.command("login", "p", "--print"), func(page string) error {
		back := mock.SignIn(t, page, "ann")
		stray, err := http.Get(strings.Replace(back.String(), "state=", "state=x", 1)) // which must not end the wait
		s.check(err)
		s.check(stray.Body.Close())
		return visit(back.String())
	}))
	contains(t, string(s.run(0, "check")), "Signed in to: ann@mail.example", "Yet to sign in: bo")
	report := s.script(3, `call_tool("mcp:p:send", {"to": call_tool("mcp:p:get", {"key": "me"})["value"]})`)
	contains(t, string(s.run(0, "actions", "show", report.Action.ID)), "Account: ann@mail.example")

	contains(t, string(s.run(0, "logout", "p")), "the tokens are revoked")
	if left := append(p.Tokens("access"), p.Tokens("refresh")...); left != nil {
		t.Error("these are still valid:", left)
	}
	s.run(1, "logout", "p")
	s.run(1, "login", "absent")
}

func TestATaskOutlivesAHostThatIsKilled(t *testing.T) {
	s := newSite(t, fmt.Sprintf("servers: {t: {url: %q, allow_addresses: [loopback], trust_annotations: true}}",
		programs.Serve(t, "tasks.js", "http")))
	report := s.script(3, `call_tool("mcp:t:job")["id"]`)
	s.approve(report.Action)
	resume := s.command("runs", "resume", report.RunID)
	s.check(resume.Start())
	eventually(t, "the task is polled", func() bool {
		return string(s.script(0, `call_tool("mcp:t:polls")["count"] > 0`).Result) == "true"
	})
	s.check(resume.Process.Kill())
	_ = resume.Wait()

	s.script(0, `call_tool("mcp:t:finish", {"how": "well"})`)
	contains(t, string(decoded[host.Report](s, 0, "runs", "resume", report.RunID).Result), "7")
	contains(t, string(s.script(0, `",".join(call_tool("mcp:t:statuses")) + "."`).Result), `"completed."`)
	contains(t, string(s.run(0, "audit", "list", "--json")), "settled by asking for its task")
}
