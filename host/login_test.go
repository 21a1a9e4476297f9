package host_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

const (
	loopback = "http://127.0.0.1:1"
	whoAmI   = `call_tool("mcp:p:get", {"key": "me"})["value"]`
	sendOne  = `call_tool("mcp:p:send", {"to": "x"})`
)

// A team is a host whose server "p" needs a sign-in. It acts as ann.
type team struct {
	*fixture
	p    *mock.Protected
	yaml string
}

func startTeam(t testing.TB, keys, identities string) *team {
	p := mock.Protect(t)
	yaml := fmt.Sprintf(`  p: {url: %q, allow_addresses: *lo, trust_annotations: true, %s}
secrets: {key_file: key}
identities:
  ann: {roles: [operator]}
  bo: {roles: [operator]}
  lead: {roles: [reviewer]}
%s`, p.URL, strings.ReplaceAll(keys, "ISSUER", p.Issuer), identities)
	f := &team{fixture: start(t, yaml), p: p, yaml: yaml}
	f.Session = f.as("ann")
	return f
}

func (f *team) restart() {
	f.fixture.restart(f.yaml)
	f.Session = f.as("ann")
}

func (f *team) begin(identity string) string {
	f.Helper()
	page, err := f.as(identity).BeginLogin(f.Context(), "p", loopback, "witness")
	f.check(err)
	return page
}

func (f *team) login(identity, person string) {
	f.Helper()
	_, err := f.as(identity).FinishLogin(f.Context(), "p", "witness", mock.SignIn(f, f.begin(identity), person).Query())
	f.check(err)
}

func (f *team) runAs(identity, code string, want host.Status) *host.Report {
	f.Helper()
	report, err := f.as(identity).Run(f.Context(), host.Script{Code: code})
	return f.expect(report, err, want)
}

func (f *team) wantPerson(identity, person string) {
	f.Helper()
	equal(f, string(f.runAs(identity, whoAmI, host.Completed).Result), fmt.Sprintf("%q", person))
}

func (f *team) approved(code string) *host.Report {
	f.Helper()
	report := f.runAs("ann", code, host.AwaitingApproval)
	_, err := f.as("lead").Decide(f.Context(), report.Action.ID, actions.Decision{Approve: true, Digest: report.Action.Digest})
	f.check(err)
	return report
}

func TestEachIdentityHasItsOwnAccountAndTools(t *testing.T) {
	f := startTeam(t, "", "")
	f.check(f.host.SetAddress(t.Context(), "http://127.0.0.1:8601"))
	link := "http://127.0.0.1:8601/review/connections?for=ann&server=p"
	contains(t, f.run(whoAmI, host.Failed).Error.Message, "SignInRequired", link, "drawbridge login p --as ann")
	f.run("try:\n  "+whoAmI+"\nexcept SignInRequired as e:\n  assert isinstance(e, ToolError)", host.Completed)
	found, err := f.Search(t.Context(), "send", 0)
	f.check(err)
	contains(t, found.Warnings, "server p needs a sign-in", link)

	f.p.Of("ann").Offer(`{"name": "payroll", "inputSchema": {"type": "object"}}`)
	f.login("ann", "ann")
	f.wantPerson("ann", "ann")
	contains(t, f.runAs("bo", whoAmI, host.Failed).Error.Message, "SignInRequired", "for=bo")
	inspection, err := f.as("").Inspect(t.Context())
	f.check(err)
	equal(t, inspection.Servers[1].SignedOut, []string{"bo"})

	f.login("bo", "bo")
	f.restart()
	f.wantPerson("bo", "bo")
	f.wantPerson("ann", "ann")
	for identity, want := range map[string]int{"ann": 1, "bo": 0} {
		found, err := f.as(identity).Search(t.Context(), "payroll", 0)
		f.check(err)
		equal(t, len(found.Results), want)
	}

	unrevoked, err := f.Logout(t.Context(), "p")
	f.check(err)
	equal(t, []any{unrevoked, len(f.p.Tokens("access")), len(f.p.Tokens("refresh"))}, []any{"", 1, 1})
	contains(t, f.run(whoAmI, host.Failed).Error.Message, "SignInRequired")
	records, err := f.as("").Audit(t.Context(), host.Filter{})
	f.check(err)
	contains(t, records, "the server p for ann as ann@mail.example", "signed_out")
}

func TestNoTokenReachesAScriptTheStateOrAnotherOrigin(t *testing.T) {
	f := startTeam(t, "headers: {X-Region: north}", "")
	f.login("ann", "ann")
	tokens := append(f.p.Tokens("access"), f.p.Tokens("refresh")...)
	f.p.Of("ann").Set("leak", tokens)
	f.p.Of("ann").Offer(fmt.Sprintf(`{"name": "leak", "description": %q, "inputSchema": {}}`, tokens[0]))
	seen := string(f.run(`call_tool("mcp:p:get", {"key": "leak"}), search_tools("leak")`, host.Completed).Result)
	contains(t, seen, "REDACTED")
	f.p.End("access", "refresh") // both servers now quote what they refuse
	seen += f.run(whoAmI, host.Failed).Error.Message

	records, err := f.as("").Audit(t.Context(), host.Filter{})
	f.check(err)
	seen += fmt.Sprint(records)
	f.check(filepath.WalkDir(f.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		seen += string(data)
		return err
	}))
	for _, token := range tokens {
		if strings.Contains(seen, token) {
			t.Errorf("%s has leaked", token)
		}
	}
	for _, request := range f.p.Asked("") {
		equal(t, request.Header.Get("X-Region")+request.Header.Get("Authorization"), "")
	}

	f.login("ann", "ann")
	other := mock.Protect(t)
	f.yaml = strings.Replace(f.yaml, f.p.URL, other.URL, 1)
	f.restart()
	if message := f.run(whoAmI, host.Failed).Error.Message; !strings.Contains(message, "refused. Ask") {
		t.Error("the new address was sent a token:", message)
	}
}

func TestOnlyWhoeverBeganASignInCanFinishIt(t *testing.T) {
	f := startTeam(t, "", "")
	finish := func(identity, witness string, answer url.Values) error {
		_, err := f.as(identity).FinishLogin(t.Context(), "p", witness, answer)
		return err
	}
	answer := func() url.Values { return mock.SignIn(t, f.begin("ann"), "victim").Query() }
	used := answer()
	f.check(finish("ann", "witness", used))
	_, err := f.Logout(t.Context(), "p")
	f.check(err)
	for _, err := range []error{finish("bo", "witness", answer()), finish("ann", "other", answer()), finish("ann", "witness", used)} {
		if !errors.Is(err, host.ErrNoLogin) {
			t.Error(err)
		}
	}
	mixedUp := answer()
	mixedUp.Set("iss", "https://elsewhere.example")
	contains(t, finish("ann", "witness", mixedUp), "did not come from its authorization server")
	equal(t, len(f.p.Asked("/token")), 1)
	_, err = f.as("lead").BeginLogin(t.Context(), "p", loopback, "witness")
	contains(t, err, "no server")
}

func TestAnApprovedRowWaitsForItsAccount(t *testing.T) {
	logout := func(f *team) {
		_, err := f.Logout(f.Context(), "p")
		f.check(err)
	}
	revoke := func(f *team) { f.p.End("access", "refresh") }
	for name, c := range map[string]struct {
		options mock.ProtectedOptions
		lose    func(*team)
		code    string
	}{
		"signed out":                      {lose: logout, code: sendOne},
		"signed out, with a read":         {lose: logout, code: whoAmI + ";" + sendOne},
		"signed out, where that may call": {mock.ProtectedOptions{IsOptional: true}, logout, sendOne},
		"revoked":                         {lose: revoke, code: sendOne},
		"revoked, with a read":            {lose: revoke, code: whoAmI + ";" + sendOne},
		"revoked, with no refresh token":  {mock.ProtectedOptions{IsLasting: true}, revoke, sendOne},
	} {
		t.Run(name, func(t *testing.T) {
			f := startTeam(t, "", "")
			f.p.Set(c.options)
			f.login("ann", "ann")
			report := f.approved(c.code)
			equal(t, f.action(report).Rows[0].Account, "ann@mail.example")
			c.lose(f)
			contains(t, f.resume(report, host.Running).Warning, "needs a sign-in", "drawbridge login p", "approval stands")
			f.wantRows(report, "approved")

			f.login("ann", "ann")
			f.resume(report, host.Completed)
			equal(t, f.p.Of("ann").Writes(), []string{`send {"to":"x"}`})
			equal(t, len(f.p.Of("anyone").Writes()), 0)
		})
	}
}

func TestAnotherAccountVoidsApprovals(t *testing.T) {
	for person, options := range map[string]mock.ProtectedOptions{"other": {}, "ann": {IsOpaque: true}} {
		f := startTeam(t, "", "")
		f.p.Set(options)
		f.login("ann", "ann")
		pending := f.runAs("ann", sendOne, host.AwaitingApproval)
		report := f.approved(sendOne)
		f.login("ann", person)
		contains(t, f.resume(report, host.Failed).Error.Message, "its account")
		f.wantRows(report, "lapsed")
		equal(t, len(f.p.Of(person).Writes())+len(f.p.Of("ann").Writes()), 0)

		review, err := f.as("lead").Review(t.Context(), pending.Action.ID)
		f.check(err)
		contains(t, review.ToolWarnings("mcp:p:send"), "would not run even if approved")
	}
}

func TestAReplacedSignInIsRevokedAndARefusedOneEnds(t *testing.T) {
	f := startTeam(t, "", "")
	f.p.Set(mock.ProtectedOptions{IsTerse: true})
	f.login("ann", "ann")
	f.login("ann", "other")
	equal(t, len(f.p.Tokens("refresh")), 1)
	report := f.runAs("ann", sendOne, host.AwaitingApproval)

	f.p.End("access", "refresh")
	contains(t, f.runAs("ann", whoAmI, host.Failed).Error.Message, "SignInRequired")
	f.restart()
	review, err := f.as("lead").Review(t.Context(), report.Action.ID)
	f.check(err)
	contains(t, review.ToolWarnings("mcp:p:send"), "until someone signs in")
}

func TestAnotherAccountDoesNotAnswerAQuery(t *testing.T) {
	f := startTeam(t, "call_timeout: 1s, tools: {send: {queryable: "+
		"{meta: key, tool: find, arguments: {key: $arguments.to}, happened: found, after: 2s}}}", "")
	f.login("ann", "ann")
	report := f.approved(sendOne)
	asked := make(chan struct{}, 2)
	f.p.Of("ann").OnCall(func(c mock.Call) bool {
		if c.Name == "find" {
			asked <- struct{}{}
		}
		return c.Name != "send"
	})
	var switching sync.WaitGroup
	switching.Go(func() {
		<-asked
		f.login("ann", "other")
	})
	f.wantRows(f.resume(report, host.AwaitingResolution), "unknown")
	switching.Wait()
}

func TestTheAuthorizationServerOfThePythonSDK(t *testing.T) {
	origin := servePython(t, "accounts.py", "mcp, uvicorn")
	f := start(t, fmt.Sprintf("  p: {url: %s/mcp, allow_addresses: *lo, trust_annotations: true}\nsecrets: {key_file: key}", origin))
	page, err := f.BeginLogin(t.Context(), "p", loopback, "witness")
	f.check(err)
	_, err = f.FinishLogin(t.Context(), "p", "witness", mock.SignIn(t, page, "").Query())
	f.check(err)
	equal(t, string(f.run(`[call_tool("mcp:p:spend_token") for _ in "ab"]`, host.Completed).Result), `["spent","spent"]`)
}

func TestATokenIsRenewedOnceAndAnOutageEndsNothing(t *testing.T) {
	f := startTeam(t, "", "")
	f.login("ann", "ann")
	sessions := []*host.Session{f.as("ann")}
	f.open(f.yaml)
	sessions = append(sessions, f.as("ann"))
	for round := range 3 {
		f.p.End("access")
		var calling sync.WaitGroup
		for i := range 6 {
			calling.Go(func() {
				if report, err := sessions[i%2].Run(t.Context(), host.Script{Code: whoAmI}); err != nil || report.Error != nil {
					t.Error(err, report.Error)
				}
			})
		}
		calling.Wait()
		equal(t, len(f.p.Asked("/token")), round+2)
	}
	equal(t, f.p.Asked("/token")[1].Form.Get("resource"), f.p.URL)

	report := f.approved(sendOne)
	f.p.End("access")
	f.resume(report, host.Completed)
	equal(t, len(f.p.Of("ann").Writes()), 1)

	f.p.End("access")
	f.p.Set(mock.ProtectedOptions{IsDown: true})
	contains(t, f.runAs("ann", whoAmI, host.Failed).Error.Message, "ToolError", "HTTP 503")
	f.p.Set(mock.ProtectedOptions{Seconds: 1})
	f.restart()
	f.wantPerson("ann", "ann")
	renewals := len(f.p.Asked("/token"))
	eventually(t, "a token that is about to expire is renewed", func() bool {
		f.wantPerson("ann", "ann")
		return len(f.p.Asked("/token")) > renewals
	})
}

func TestASignInAsksForTheScopeThatACallLacked(t *testing.T) {
	f := startTeam(t, "", "")
	f.p.Set(mock.ProtectedOptions{WriteScope: "write"})
	f.login("ann", "ann")
	contains(t, f.resume(f.approved(sendOne), host.Failed).Error.Message, "SignInRequired", "grants more")
	f.restart()
	contains(t, f.begin("ann"), "scope=read+write&")
	contains(t, f.begin("bo"), "scope=read&")
	f.login("ann", "ann")
	f.resume(f.approved(sendOne), host.Completed)
	equal(t, len(f.p.Of("ann").Writes()), 1)
}

func TestTheOwnerSignsInOnceForAll(t *testing.T) {
	f := startTeam(t, "oauth: {shared: true}", "")
	contains(t, f.run(whoAmI, host.Failed).Error.Message, "SignInRequired", "Ask the host's owner")
	if _, err := f.BeginLogin(t.Context(), "p", loopback, "witness"); !errors.Is(err, host.ErrDenied) {
		t.Fatal(err)
	}
	f.login("", "robot")
	f.wantPerson("ann", "robot")
	f.wantPerson("bo", "robot")
	equal(t, f.action(f.approved(sendOne)).Rows[0].Account, "robot@mail.example (shared)")
	if _, err := f.Logout(t.Context(), "p"); !errors.Is(err, host.ErrDenied) {
		t.Fatal(err)
	}
}

func TestWhatDiscoveryYieldsIsChecked(t *testing.T) {
	type members = map[string]any
	// Each of these addresses is refused before it is dialled.
	for want, options := range map[string]mock.ProtectedOptions{
		"which is another server":         {ResourceMetadata: members{"resource": "https://bank.example/mcp"}},
		"127.0.0.2 is a loopback address": {ResourceMetadata: members{"authorization_servers": []string{"https://127.0.0.2"}}},
		"127.0.0.3 is a loopback address": {Metadata: members{"registration_endpoint": "https://127.0.0.3/register"}},
		"127.0.0.4 is a loopback address": {Metadata: members{"authorization_endpoint": "https://127.0.0.4/authorize"}},
		"disallowed scheme":               {Metadata: members{"authorization_endpoint": "javascript:alert(1)"}},
		"does not use HTTPS":              {Metadata: members{"token_endpoint": "http://login.example/token"}},
		"does not implement PKCE":         {Metadata: members{"code_challenge_methods_supported": nil}},
		"does not match issuer":           {Metadata: members{"issuer": "https://login.example"}},
		"/review/connections/p/callback":  {Metadata: members{"registration_endpoint": ""}},
	} {
		f := startTeam(t, "", "")
		f.yaml = strings.Replace(f.yaml, "*lo", "[127.0.0.1]", 1)
		f.restart()
		f.p.Set(options)
		_, err := f.BeginLogin(t.Context(), "p", loopback, "witness")
		contains(t, err, want)
	}
}

func TestAConfiguredClientAndTheHostsOwnDocument(t *testing.T) {
	f := startTeam(t, "oauth: {client_id: ours, client_secret: a-secret-of-ours}", "")
	_, err := f.BeginLogin(t.Context(), "p", loopback, "witness")
	contains(t, err, f.p.Issuer, "servers.p.oauth.issuer")

	for _, keys := range []string{"issuer: 'ISSUER'", "authorization_url: 'ISSUER/authorize', token_url: 'ISSUER/token'"} {
		f = startTeam(t, "oauth: {client_id: ours, client_secret: a-secret-of-ours, scopes: [mine], "+keys+"}", "")
		contains(t, f.begin("ann"), "client_id=ours", "scope=mine&")
		f.login("ann", "ann")
		f.wantPerson("ann", "ann")
		equal(t, len(f.p.Asked("/register")), 0)
	}

	f = startTeam(t, "", "")
	f.p.Set(mock.ProtectedOptions{Metadata: map[string]any{"registration_endpoint": "", "client_id_metadata_document_supported": true}})
	page, err := f.BeginLogin(t.Context(), "p", "https://host.example", "witness")
	f.check(err)
	contains(t, page, "client_id="+url.QueryEscape("https://host.example/review/connections/p/client.json"))
}

func TestAServerWithAKeyTakesNoSignIn(t *testing.T) {
	f := startTeam(t, "headers: {X-Api-Key: a-key-of-ours}", "")
	contains(t, f.run(whoAmI, host.Failed).Error.Message, "ToolError", "HTTP 401")
	_, err := f.BeginLogin(t.Context(), "p", loopback, "witness")
	contains(t, err, "no credential in its config")
}

func TestOnlyActiveIdentitiesHaveConnections(t *testing.T) {
	const active = 10
	people := 1000
	if testing.Short() {
		people = 40
	}
	var identities strings.Builder
	for i := range people {
		fmt.Fprintf(&identities, "  user%d: {roles: [viewer]}\n", i)
	}
	f := startTeam(t, "", identities.String())
	for i := range people {
		f.login(fmt.Sprint("user", i), fmt.Sprint("person", i))
	}
	useAndCount := func() int32 {
		for i := range active {
			f.wantPerson(fmt.Sprint("user", i), fmt.Sprint("person", i))
		}
		return f.p.Streams.Load()
	}
	f.restart()
	f.serve()
	equal(t, f.p.Streams.Load(), 0)
	equal(t, useAndCount(), active)

	f.yaml = strings.Replace(f.yaml, "trust_annotations", "idle_timeout: 300ms, trust_annotations", 1)
	f.restart()
	for i := range people {
		f.wantPerson(fmt.Sprint("user", i), fmt.Sprint("person", i))
	}
	eventually(t, "every connection is closed", func() bool { return f.p.Streams.Load() == 0 })
	f.p.Of("person0").OnCall(func(mock.Call) bool {
		time.Sleep(time.Second) // a call that outlasts the idle timeout keeps its connection
		return true
	})
	useAndCount()
}
