package inbox_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// notes is a server on the official SDK, behind oidc-provider.
type notes struct {
	*testing.T
	url string
}

type grantCounts struct{ Refreshes, Refused, Revoked int }

func (n notes) control(what string) (counts grantCounts) {
	response, err := http.Post(strings.TrimSuffix(n.url, "mcp")+"control/"+what, "", nil)
	if err != nil {
		n.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&counts); err != nil {
		n.Fatal(err)
	}
	return counts
}

const listNotes = `call_tool("mcp:notes:list_notes")`

// another opens a second host on the same state.
func (f *fixture) another() *host.Host {
	interpreter, err := python()
	f.check(err)
	h, err := host.Open(f.Context(), f.host.Config(), host.Options{Sandbox: interpreter})
	f.check(err)
	f.Cleanup(func() { f.check(h.Close()) })
	return h
}

// untilWarned resumes a run until its report has a warning. Before that, a click may still be on its way, or the host's
// own worker may have the run.
func (f *fixture) untilWarned(identity, runID string) *host.Report {
	for {
		report, err := f.as(identity).Resume(f.Context(), runID)
		f.check(err)
		if report.Warning != "" {
			return report
		}
		if report.Status != host.AwaitingApproval && report.Status != host.Running {
			f.Fatal("the run is", report.Status)
		}
	}
}

func outcomeOn(t *testing.T, h *host.Host, who, code string) string {
	session, err := h.As(who)
	if err != nil {
		return err.Error()
	}
	report, err := session.Run(t.Context(), host.Script{Code: code})
	switch {
	case err != nil:
		return err.Error()
	case report.Error != nil:
		return report.Error.Message
	}
	return string(report.Result)
}

func TestTwoPeopleSignInToARealServer(t *testing.T) {
	n := notes{t, programs.Serve(t, "accounts.js")}
	f := start(t, fmt.Sprintf("  notes: {url: %q, trust_annotations: true, allow_addresses: [loopback]}\nsecrets: {key_file: key}", n.url))
	atProvider := func(b *browser, person string) {
		b.see("Sign-in")
		b.click("input[name=login]")
		b.press(person + "\tany password\r")
		b.see("Authorize")
		b.click("button[type=submit]")
		b.see("use " + person + "@notes.example")
	}
	// A person follows the link in their script's error, proves who they are, and signs in.
	connect := func(identity, person string) *browser {
		refusal := outcomeOn(t, f.host, identity, listNotes)
		f.contains(refusal, "SignInRequired")
		token, _, err := f.host.CreateToken(t.Context(), identity, "", time.Hour)
		f.check(err)
		b := f.browser()
		b.do(chromedp.Navigate(regexp.MustCompile(`http\S+/connections\S+`).FindString(refusal)))
		b.see("Sign in to Drawbridge first")
		b.click("summary")
		b.click("input[name=token]")
		b.press(token + "\r")
		b.see("not signed in")
		b.click("button[value=sign-in]")
		atProvider(b, person)
		return b
	}
	wantNotes := func(h *host.Host, identity, want string) {
		t.Helper()
		if got := outcomeOn(t, h, identity, listNotes); got != want {
			t.Errorf("%s got %s, want %s", identity, got, want)
		}
	}
	const anns, bos = `["ann's first note"]`, `["bo's first note"]`
	ann, bo := connect("agent", "ann"), connect("junior", "bo")
	wantNotes(f.host, "agent", anns)
	wantNotes(f.host, "junior", bos)
	bo.open("/connections?for=agent&server=notes")
	bo.see("That link was made for another identity. An account that you sign in to here is for junior alone")

	restarted := f.another()
	wantNotes(restarted, "agent", anns)
	wantNotes(restarted, "junior", bos)
	for round := 1; round <= 2; round++ {
		n.control("expire?person=ann")
		var both sync.WaitGroup
		both.Go(func() { wantNotes(f.host, "agent", anns) })
		both.Go(func() { wantNotes(restarted, "agent", anns) })
		both.Wait()
		if counts := n.control("count"); counts != (grantCounts{Refreshes: round}) {
			t.Fatalf("after %d expiries: %+v", round, counts)
		}
	}

	action := f.pause("", `call_tool("mcp:notes:add_note", {"note": "second"})`)
	lead := f.browser()
	lead.do(chromedp.Navigate(f.link("lead", "/actions/"+action.ID)))
	lead.see("Account: ann@notes.example")
	n.control("revoke?person=ann")
	lead.click(`button[value="approve all"]`)
	waiting := f.untilWarned("agent", action.RunID)
	f.contains(waiting.Warning+waiting.Next, "needs a sign-in", "Tell the user how to sign in")
	lead.open("/actions/" + action.ID)
	lead.see("until someone signs in to their server again")
	wantNotes(f.host, "junior", bos)

	ann.open("/connections")
	ann.see("The sign-in to ann@notes.example has ended")
	ann.click("button[value=sign-in]")
	ann.see("Authorize") // the provider remembers her
	ann.click("button[type=submit]")
	ann.see("use ann@notes.example")
	lead.see("The run has completed: 1 succeeded")
	wantNotes(restarted, "agent", `["ann's first note","second"]`)

	revoked := n.control("count").Revoked
	bo.click("button[value=sign-out]")
	if text := bo.see("not signed in"); strings.Contains(text, "not revoked") || n.control("count").Revoked == revoked {
		t.Errorf("the grant was not revoked: %s", text)
	}
	f.contains(outcomeOn(t, restarted, "junior", listNotes), "SignInRequired")
}

func TestASignInThatSomeoneElseBeganAttachesNothing(t *testing.T) {
	p := mock.Protect(t)
	f := start(t, fmt.Sprintf("  a.b: {url: %q, allow_addresses: [loopback]}\nsecrets: {key_file: key}", p.URL))
	browse := func(identity string) *client {
		token, _, err := f.host.CreateToken(t.Context(), identity, "", time.Hour)
		f.check(err)
		c := f.client()
		c.want(200, "not signed in", "POST /sign-in", url.Values{"token": {token}})
		return c
	}
	begin := func(c *client) (callback string) {
		response, _ := c.do("POST /connections", url.Values{"server": {"a.b"}}) //nolint:bodyclose // do has
		back := mock.SignIn(t, strings.TrimPrefix(response.Header.Get("Refresh"), "0; url="), "victim")
		return "GET " + strings.TrimPrefix(back.RequestURI(), host.PagesPath)
	}
	schemer := browse("agent")
	f.client().want(200, "Sign in to Drawbridge first", begin(schemer), nil)
	browse("junior").want(400, "began somewhere else", begin(schemer), nil)
	browse("agent").want(400, "began somewhere else", begin(schemer), nil)
	schemer.want(403, "another sign-in", "POST /connections", url.Values{"server": {"a.b"}, "csrf": {"x"}})
	if len(p.Asked("/token")) != 0 {
		t.Fatal("a code was used")
	}
	schemer.want(200, "victim@mail.example", begin(schemer), nil)
	f.client().want(200, f.url+"/review/connections/any/callback", "GET /connections/any/client.json", nil)
}

func TestACallersJWTIsExchanged(t *testing.T) {
	p := mock.Protect(t)
	c := newCompany(t, "", "secrets: {key_file: key}")
	cfg := c.host.Config()
	server := cfg.Servers["crm"]
	server.URL = p.URL
	server.OAuth = &web.OAuth{Exchange: true, TokenURL: p.Issuer + "/token", ClientID: "host", ClientSecret: "a-secret", Audience: "crm"}
	cfg.Servers = map[string]config.Server{"crm": server}
	c.check(c.host.Reload(cfg))

	const whoAmI = `call_tool("mcp:crm:get", {"key": "me"})["value"]`
	for _, person := range []string{"ann", "bo", "ann"} {
		report, err := c.bearer(claims{"sub": person}).Run(t.Context(), host.Script{Code: whoAmI})
		c.check(err)
		c.contains(string(report.Result), person)
	}
	exchanges := p.Asked("/token")
	if len(exchanges) != 2 {
		t.Fatalf("there were %d exchanges", len(exchanges))
	}
	c.contains(exchanges[0].Form.Encode(), "grant-type%3Atoken-exchange", "audience=crm", "subject_token=ey")
	c.contains(outcomeOn(t, c.host, "agent", whoAmI), "SignInRequired", "come with a JWT")

	// A row that is approved after its caller's JWT has expired waits for the next.
	ends := time.Now().Add(3 * time.Second).Truncate(time.Second)
	action := c.ask(claims{"sub": "cy", "exp": ends.Unix()})
	time.Sleep(time.Until(ends))
	_, err := c.bearer(claims{"sub": "bo"}).Decide(t.Context(), action.ID, actions.Decision{Approve: true, Digest: action.Digest})
	c.check(err)
	c.contains(c.untilWarned("", action.RunID).Warning, "needs a sign-in")
	report, err := c.bearer(claims{"sub": "cy"}).Await(t.Context(), action.RunID)
	c.check(err)
	if report.Status != host.Completed || len(p.Of("cy").Writes()) != 1 {
		t.Errorf("the run is %s, with the writes %v", report.Status, p.Of("cy").Writes())
	}
}
