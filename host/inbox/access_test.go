package inbox_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/inbox"
)

// The cases come from the table of routes.
func TestEveryPageIsGuarded(t *testing.T) {
	f := start(t, "")
	action := f.pause("a secret plan", plan(2))
	lead, stranger := f.withToken("lead"), f.withToken("stranger")
	for pattern, forAdmins := range inbox.Private() {
		id := map[bool]string{true: action.RunID, false: action.ID}[strings.Contains(pattern, "/runs/")]
		request := strings.NewReplacer("{id}", id, "{row}", "1", "{$}", "", "/watch", "/watch?id="+id).Replace(pattern)
		form := func(csrf ...string) url.Values {
			values := url.Values{"do": {"approve all"}, "all": {"1-2"}, "digest": {action.Digest}}
			if csrf != nil {
				values["csrf"] = csrf
			}
			return values
		}
		if strings.HasPrefix(pattern, "GET") {
			f.client().want(200, "<h1>Sign in to", request, nil)
		} else {
			f.client().want(401, "not signed in", request, form())
			lead.want(403, "another sign-in", request, form(stranger.csrf))
			lead.want(403, "another site", request, form(), "Sec-Fetch-Site", "same-site")
			lead.want(403, "another site", request, form(), "Origin", "http://127.0.0.1:1")
		}
		if forAdmins {
			lead.want(403, "for admins", request, form())
		}
		if pattern == "POST /sign-out" {
			continue
		}
		response, body := stranger.do(request, form()) //nolint:bodyclose // do has
		if strings.Contains(request, id) && response.StatusCode != 404 || response.StatusCode >= 500 || strings.Contains(body, "secret plan") || strings.Contains(body, action.Digest) {
			t.Errorf("%s for another tenant: %d %.3000s", request, response.StatusCode, body)
		}
		f.contains(response.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	}
	lead.want(200, "2 pending", "GET /", nil)
}

func TestSigningInAndOut(t *testing.T) {
	f := start(t, "")
	action, c := f.pause("", plan(1)), f.client()
	page := "GET " + strings.TrimPrefix(action.ReviewURL, f.url+host.PagesPath)
	c.want(200, "drawbridge review "+action.ID, page, nil)

	link, _ := url.Parse(f.link("lead", "/"))
	code := link.Query().Get("code")
	c.want(200, "works once", "GET /sign-in?"+link.RawQuery, nil) // a preview does not use it up
	c.want(200, "<h1>Inbox", "POST /sign-in", url.Values{"code": {code}, "next": {"/../v1/runs"}})
	f.client().want(401, "has been used", "POST /sign-in", url.Values{"code": {code}})
	c.want(200, "Approve", page, nil)
	keyed, _ := url.Parse(f.url + c.root + "/")
	cookies := c.http.Jar.Cookies(keyed)
	c.want(200, "Sign in to review", "POST /sign-out", url.Values{})
	c.want(200, "Sign in to review", page, nil, "Cookie", cookies[0].String())

	token, _, err := f.host.CreateToken(t.Context(), "agent", "", time.Hour)
	f.check(err)
	agent := f.client()
	agent.want(200, "<h1>Connections", "POST /sign-in", url.Values{"token": {token}})
	for _, request := range []string{page, "GET /runs", "GET /audit", "GET /watch", "GET /servers"} {
		agent.want(403, "admins", request, nil)
	}
	agent.want(403, "for reviewers and admins", "POST"+strings.TrimPrefix(page, "GET"), url.Values{"do": {"approve all"}})
	f.client().want(401, "no token of this host", "POST /sign-in", url.Values{"token": {cookies[0].Value}})

	lead, peer := f.withToken("lead"), f.withToken("peer")
	tokens, err := f.host.Tokens(t.Context())
	f.check(err)
	for _, token := range tokens {
		if token.Identity == "lead" {
			f.check(f.host.RevokeToken(t.Context(), token.ID))
		}
	}
	lead.want(200, "Sign in to review", page, nil)
	peer.want(200, "Approve", page, nil)
	f.check(f.host.SignOutAll(t.Context()))
	peer.want(200, "Sign in to review", page, nil)
}

func TestTheInboxHasOnlyWhatEachMayDecide(t *testing.T) {
	f := start(t, `policy: [{name: large, tools: ["mcp:crm:create"], then: approve, approvers: [lead, admin], quorum: 2}]`)
	f.pause("for anyone", plan(1))
	f.run("junior", "for the manager", plan(1))
	ruled := f.pause("for two", `call_tool("mcp:crm:create", {})`)
	lead, peer, admin := f.withToken("lead"), f.withToken("peer"), f.withToken("admin")
	sees := func(c *client, query string, want ...string) {
		t.Helper()
		var got []string
		body := c.want(200, "Inbox", "GET /"+query, nil)
		for _, reason := range []string{"for anyone", "for the manager", "for two"} {
			if strings.Contains(body, reason) {
				got = append(got, reason)
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s shows %q, want %q", query, got, want)
		}
	}
	sees(lead, "", "for anyone", "for two")
	sees(peer, "", "for anyone", "for the manager")
	sees(lead, "?q=CREATE", "for two")
	sees(lead, "?q=%25")

	approval := func() url.Values { return url.Values{"do": {"approve all"}, "all": {"1"}, "digest": {ruled.Digest}} }
	peer.want(403, "peer may not decide row 1", "POST /actions/"+ruled.ID, approval())
	lead.want(200, "needs 2 approvals from among lead, admin, and has 1 (lead)", "POST /actions/"+ruled.ID, approval())
	sees(lead, "", "for anyone")
	sees(lead, "?view=history", "for anyone", "for two")
	sees(admin, "", "for anyone", "for two")
	admin.want(200, "</strong> by lead, admin", "POST /actions/"+ruled.ID, approval())
}

func TestLinksCountOnceInAQuorum(t *testing.T) {
	f := start(t, `policy: [{name: large, tools: ["mcp:crm:send"], then: approve, quorum: 2}]`)
	action := f.pause("", plan(1))
	page := "/actions/" + action.ID
	lead, peer := f.client().signedInBy(f.link("lead", "/")), f.client().signedInBy(f.link("peer", "/"))
	lead.want(200, "wait for other reviewers", "POST "+page, approvalOf(action))

	peer.want(200, action.ID, "GET /", nil)
	why := "peer cannot add an approval to that of lead"
	f.contains(peer.want(200, why, "GET "+page, nil), "count as one person", "tokens create", "/sign-in?another")
	peer.want(409, why, "POST "+page, approvalOf(action))
	f.wantPending(action, 1)

	token, _, err := f.host.CreateToken(t.Context(), "peer", "", time.Hour)
	f.check(err)
	peer.want(200, "Use a token", "GET /sign-in?another", nil)
	peer.want(200, "Approve", "POST /sign-in", url.Values{"token": {token}, "next": {page}})
	peer.want(200, "Your approval is recorded", "POST "+page, approvalOf(action))
	f.wantPending(action, 0)
}

func TestSingleSignOn(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	var asked url.Values
	var change map[string]any
	mux := http.NewServeMux()
	issuer := httptest.NewServer(mux)
	t.Cleanup(issuer.Close)
	provider.SetIssuer(issuer.URL)
	mux.Handle("/", provider)
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		asked = r.URL.Query()
		http.Redirect(w, r, asked.Get("redirect_uri")+"?code=c&state="+asked.Get("state"), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret != "the-secret" || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != asked.Get("code_challenge") {
			http.Error(w, "no", http.StatusBadRequest)
			return
		}
		claims := map[string]any{"iss": issuer.URL, "aud": "pages", "sub": "boss", "iat": time.Now().Unix(), "exp": time.Now().Unix() + 60,
			"nonce": asked.Get("nonce"), "org": "acme", "groups": []string{"leads"}}
		for name, value := range change {
			claims[name] = value
		}
		text, _ := json.Marshal(claims)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "a", "token_type": "Bearer", "id_token": %q}`, oidctest.SignIDToken(key, "k", oidc.RS256, string(text)))
	})
	f := start(t, fmt.Sprintf(`serve: {oidc: {issuer: %q, audience: api, client_id: pages, client_secret: the-secret, allow_addresses: [loopback],
  claims: {tenant: org}, roles: {leads: [reviewer]}}}`, issuer.URL))
	action, b := f.pause("", plan(1)), f.browser()
	b.open("/actions/" + action.ID)
	b.click("a.primary")
	b.see("1 × send on crm")
	b.click(`button[value="approve all"]`)
	f.contains(b.see("has completed"), "Approved by oidc:boss")

	f.client().want(401, "began in another browser", "GET /callback?code=c&state="+asked.Get("state"), nil)
	for part, claims := range map[string]map[string]any{"another sign-in": {"nonce": "old"}, "audience": {"aud": "api"}} {
		change = claims
		f.client().want(401, part, "GET /sign-on", nil)
	}
	change = map[string]any{"sub": "visitor", "groups": []string{}}
	f.client().want(403, "has no role", "GET /sign-on", nil)
}
