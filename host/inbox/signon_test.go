package inbox_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

type claims = map[string]any

// An issuer says of people whatever a test tells it to.
type issuer struct {
	url  string
	sign func(audience string, own claims) string
	// idToken is about the account that it knows a browser by, and otherAccount the one that is given when it asks.
	idToken, otherAccount claims
	// brokenPath, if it holds a path, has that answer with a 502.
	brokenPath atomic.Value
}

func newIssuer(t *testing.T) *issuer {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	i, mux := &issuer{}, http.NewServeMux()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i.brokenPath.Load() == r.URL.Path {
			http.Error(w, "the proxy at 10.0.0.7 has no backend", http.StatusBadGateway)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	provider.SetIssuer(i.url)
	i.sign = func(audience string, own claims) string {
		all := claims{"iss": i.url, "aud": audience, "iat": time.Now().Unix(), "exp": time.Now().Unix() + 600, "groups": []string{"staff"}}
		maps.Copy(all, own)
		text, _ := json.Marshal(all)
		return oidctest.SignIDToken(key, "k", oidc.RS256, string(text))
	}
	var tokens sync.Map // by code
	mux.Handle("/", provider)
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		account, code := maps.Clone(i.idToken), rand.Text()
		if r.FormValue("prompt") == "login" {
			account = maps.Clone(i.otherAccount)
		}
		account["nonce"] = r.FormValue("nonce")
		tokens.Store(code, i.sign("pages", account))
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code="+code+"&state="+r.FormValue("state"), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		token, _ := tokens.Load(r.FormValue("code"))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "a", "token_type": "Bearer", "id_token": %q}`, token)
	})
	return i
}

// settings is the config's serve.oidc.
func (i *issuer) settings() string {
	return fmt.Sprintf(`{issuer: %q, audience: api, client_id: pages, allow_addresses: [loopback],
  roles: {staff: [operator, reviewer]}}`, i.url)
}

// A company is a host behind an issuer.
type company struct {
	*fixture
	issuer *issuer
}

func newCompany(t *testing.T, identities, yaml string) *company {
	c := &company{issuer: newIssuer(t)}
	c.fixture = startWith(t, identities, fmt.Sprintf("serve: {oidc: %s}\n%s", c.issuer.settings(), yaml))
	return c
}

func (c *company) bearer(access claims) *host.Session {
	c.Helper()
	session, err := c.host.Authenticate(c.Context(), c.issuer.sign("api", access))
	c.check(err)
	return session
}

func (c *company) ask(access claims) *actions.Preview {
	c.Helper()
	report, err := c.bearer(access).Run(c.Context(), host.Script{Code: plan(1)})
	c.check(err)
	return report.Action
}

func (c *company) signOn(status int, part string, id claims) *client {
	c.Helper()
	c.issuer.idToken = id
	browser := c.client()
	browser.want(status, part, "GET /sign-on", nil)
	return browser
}

func approvalOf(action *actions.Preview) url.Values {
	return url.Values{"do": {"approve all"}, "all": {"1"}, "digest": {action.Digest}}
}

func TestOnePersonWithTwoNamesCountsOnce(t *testing.T) {
	for name, ann := range map[string]struct{ access, id claims }{
		"Okta":          {claims{"sub": "ann@acme.example", "uid": "00u1"}, claims{"sub": "00u1"}},
		"Entra":         {claims{"sub": "for-the-api", "oid": "7f3e"}, claims{"sub": "for-the-pages", "oid": "7f3e"}},
		"only an email": {claims{"sub": "Ann@acme.example"}, claims{"sub": "00u1", "email": "ann@acme.example"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCompany(t, "", `policy: [{name: two, tools: ["mcp:crm:send"], then: approve, quorum: 2}]`)
			own, browser := c.ask(ann.access), c.signOn(200, "Inbox", ann.id)
			browser.want(403, "someone else must decide it", "POST /actions/"+own.ID, approvalOf(own))

			others := c.ask(claims{"sub": "bot"})
			_, err := c.bearer(ann.access).Decide(t.Context(), others.ID, actions.Decision{Approve: true, Digest: others.Digest})
			c.check(err)
			browser.want(409, "you have already approved row 1", "POST /actions/"+others.ID, approvalOf(others))
			c.signOn(200, "Inbox", claims{"sub": "bo"}).want(200, "Your approval", "POST /actions/"+others.ID, approvalOf(others))
			c.wantPending(others, 0)
		})
	}
}

func TestAPersonWhoIsStoppedIsStoppedUnderEitherName(t *testing.T) {
	c := newCompany(t, `  "oidc:ann@acme.example": {roles: [viewer], servers: []}`, "")
	c.signOn(401, "serve.oidc.claims.name", claims{"sub": "00u1", "email": "ann@acme.example"})
}

func TestOneKindOfTokenNeverChangesWhatTheOtherGrants(t *testing.T) {
	c := newCompany(t, "", "")
	action := c.ask(claims{"sub": "ann", "iat": time.Now().Unix() - 60})
	c.signOn(403, "has no role", claims{"sub": "ann", "groups": nil})

	bo := c.signOn(200, "Inbox", claims{"sub": "bo", "iat": time.Now().Unix() - 60})
	if _, err := c.bearer(claims{"sub": "bo", "groups": nil}).Agent(); !errors.Is(err, host.ErrDenied) {
		t.Errorf("an access token with no groups: %v", err)
	}
	bo.want(200, "Your approval", "POST /actions/"+action.ID, approvalOf(action))
	report, err := c.as("").Resume(t.Context(), action.RunID)
	c.check(err)
	c.contains(string(report.Status), "completed")
}

func TestASignInEndsWithItsJWT(t *testing.T) {
	c := newCompany(t, "", "")
	action, browser, end := c.ask(claims{"sub": "bot"}), c.client(), time.Now().Add(3*time.Second).Truncate(time.Second)
	browser.want(200, "Inbox", "POST /sign-in", url.Values{"token": {c.issuer.sign("api", claims{"sub": "ann", "exp": end.Unix()})}})
	time.Sleep(time.Until(end.Add(time.Millisecond)))
	browser.want(401, "not signed in", "POST /actions/"+action.ID, approvalOf(action))
}

func TestClientsAreToldWhichScopesToAskFor(t *testing.T) {
	c := newCompany(t, "", "")
	response, err := http.Get(c.url + "/v1/runs")
	c.check(err)
	response.Body.Close()
	c.contains(response.Header.Get("WWW-Authenticate"), `scope="openid profile email"`)
	metadata := c.client()
	metadata.root = ""
	metadata.want(200, `"scopes_supported":["openid","profile","email"]`, "GET /.well-known/oauth-protected-resource/mcp", nil)
}

func TestSigningOnInTwoTabsAtOnce(t *testing.T) {
	c := newCompany(t, "", "")
	c.issuer.idToken = claims{"sub": "ann"}
	browser := c.client()
	leaveFor := func(next string) (atIssuer string) {
		browser.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		defer func() { browser.http.CheckRedirect = nil }()
		response, _ := browser.do("GET /sign-on?next="+next, nil) //nolint:bodyclose // do has
		return response.Header.Get("Location")
	}
	for range 20 {
		leaveFor("/abandoned")
	}
	tabs := map[string]string{"/runs": leaveFor("/runs"), "/audit": leaveFor("/audit")}
	pages, _ := url.Parse(c.url + host.PagesPath + "/")
	if kept := len(browser.http.Jar.Cookies(pages)); kept > 8 {
		t.Errorf("the browser has %d cookies", kept)
	}
	for next, atIssuer := range tabs {
		response, err := browser.http.Get(atIssuer)
		c.check(err)
		response.Body.Close()
		if response.StatusCode != 200 || !strings.HasSuffix(response.Request.URL.Path, next) {
			t.Errorf("the tab for %s got %d at %s", next, response.StatusCode, response.Request.URL)
		}
	}
}

func TestAnIssuerThatIsDownIsNamed(t *testing.T) {
	for _, path := range []string{"/.well-known/openid-configuration", "/token", "/keys"} {
		c := newCompany(t, "", "")
		c.issuer.idToken = claims{"sub": "ann"}
		c.issuer.brokenPath.Store(path)
		named := "The identity provider " + c.issuer.url + " is not answering"
		page := c.client().want(503, named, "GET /sign-on?next=/runs", nil)
		c.contains(page, "/sign-on?next=%2fruns", "Use a token")
		if strings.Contains(page, "10.0.0.7") {
			t.Errorf("with %s down, the page tells of the network", path)
		}
		c.client().want(503, c.issuer.url+" has a fault", "GET /callback?error=temporarily_unavailable", nil)
	}
}

func TestAPersonIsSignedOutUnderEitherName(t *testing.T) {
	c := newCompany(t, "", "")
	ann := c.signOn(200, "Inbox", claims{"sub": "00u1", "email": "ann@acme.example"})
	bo := c.signOn(200, "Inbox", claims{"sub": "bo"})
	_, err := c.host.SignOut(t.Context(), "oidc:ann@acme.example")
	c.check(err)
	ann.want(200, "Sign in to review", "GET /", nil)
	bo.want(200, "<h1>Inbox", "GET /", nil)
}
