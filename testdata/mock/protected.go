package mock

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A Protected is an MCP server that needs a token, and its authorization server on another origin. Each person has a
// [Server] of their own. The sign-in page signs in whoever its parameter "person" names. A refresh token works once.
type Protected struct {
	// URL is the server's, and Issuer the authorization server's.
	URL, Issuer string
	// Streams counts the sessions whose streams are open.
	Streams atomic.Int32

	mu      sync.Mutex
	options ProtectedOptions
	people  map[string]*Server
	grants  map[string]grant // by code, access token or refresh token
	asked   []http.Request   // of the authorization server
}

// ProtectedOptions change how a [Protected] behaves.
type ProtectedOptions struct {
	// IsOpaque leaves out the ID token, IsLasting the refresh token, and IsDown answers 503 for tokens.
	IsOpaque, IsLasting, IsDown bool
	// IsTerse refuses a token with a bare 401.
	IsTerse bool
	// IsOptional serves those who have no token as the person "anyone".
	IsOptional bool
	// WriteScope, if set, is needed for the tool send.
	WriteScope string
	// Metadata replaces members of the authorization server's metadata, and ResourceMetadata of the server's.
	Metadata, ResourceMetadata map[string]any
	// Seconds is how long an access token is said to last. Zero means an hour.
	Seconds int
}

type grant struct{ kind, person, scope string }

// Protect starts both servers on loopback, until the test ends.
func Protect(t testing.TB) *Protected {
	p := &Protected{people: map[string]*Server{}, grants: map[string]grant{}}
	start := func(handle http.HandlerFunc) string {
		server := httptest.NewServer(handle)
		t.Cleanup(server.Close)
		t.Cleanup(server.CloseClientConnections)
		return server.URL
	}
	p.Issuer = start(p.authorize)
	p.URL = start(p.serve) + "/mcp"
	return p
}

// Set replaces the options.
func (p *Protected) Set(options ProtectedOptions) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.options = options
}

// Of returns a person's server.
func (p *Protected) Of(person string) *Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.people[person] == nil {
		p.people[person] = New()
		p.people[person].Set("me", person)
	}
	return p.people[person]
}

// Tokens returns those of a kind, "access" or "refresh", that are valid.
func (p *Protected) Tokens(kind string) (tokens []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for token, g := range p.grants {
		if g.kind == kind {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// End voids all tokens of some kinds.
func (p *Protected) End(kinds ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.grants, func(_ string, g grant) bool { return slices.Contains(kinds, g.kind) })
}

// Asked returns the requests that the authorization server has had at a path, or at any.
func (p *Protected) Asked(path string) []http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.asked), func(r http.Request) bool { return path != "" && r.URL.Path != path })
}

func writeJSON(w http.ResponseWriter, status int, value, more map[string]any) {
	maps.Copy(value, more)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

func (p *Protected) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	options, g := p.options, p.grants[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	p.mu.Unlock()
	if options.IsOptional && r.Header.Get("Authorization") == "" {
		g = grant{kind: "access", person: "anyone"}
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	isWrite := bytes.Contains(body, []byte(`"name":"send"`))

	switch {
	case r.URL.Path == "/.well-known/oauth-protected-resource/mcp":
		metadata := map[string]any{"resource": p.URL, "authorization_servers": []string{p.Issuer}}
		writeJSON(w, http.StatusOK, metadata, options.ResourceMetadata)
	case g.kind != "access":
		w.Header().Set("WWW-Authenticate", `Bearer scope="read"`)
		http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	case isWrite && !strings.Contains(g.scope, options.WriteScope):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+options.WriteScope+`"`)
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodGet:
		p.Streams.Add(1)
		defer p.Streams.Add(-1)
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	default:
		p.Of(g.person).ServeHTTP(w, r)
	}
}

func (p *Protected) authorize(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked = append(p.asked, *r)
	switch r.URL.Path {
	case "/.well-known/oauth-authorization-server":
		writeJSON(w, http.StatusOK, map[string]any{
			"issuer":                           p.Issuer,
			"authorization_endpoint":           p.Issuer + "/authorize",
			"token_endpoint":                   p.Issuer + "/token",
			"registration_endpoint":            p.Issuer + "/register",
			"revocation_endpoint":              p.Issuer + "/revoke",
			"code_challenge_methods_supported": []string{"S256"},
		}, p.options.Metadata)
	case "/register":
		writeJSON(w, http.StatusCreated, map[string]any{"client_id": rand.Text()}, nil)
	case "/authorize":
		code := p.issue(grant{"code", r.Form.Get("person"), r.Form.Get("scope")})
		answer := url.Values{"code": {code}, "state": {r.Form.Get("state")}}
		http.Redirect(w, r, r.Form.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
	case "/token":
		p.token(w, r.Form)
	case "/revoke":
		delete(p.grants, r.Form.Get("token"))
	default:
		http.NotFound(w, r)
	}
}

func (p *Protected) issue(g grant) string {
	token := g.kind + "-" + rand.Text()
	p.grants[token] = g
	return token
}

func (p *Protected) token(w http.ResponseWriter, form url.Values) {
	if p.options.IsDown {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	given := cmp.Or(form.Get("code"), form.Get("refresh_token"))
	g, isValid := p.grants[given]
	delete(p.grants, given)
	if jwt := strings.Split(form.Get("subject_token"), "."); len(jwt) == 3 {
		var claims struct{ Sub string }
		payload, _ := base64.RawURLEncoding.DecodeString(jwt[1])
		isValid = json.Unmarshal(payload, &claims) == nil
		g.person = claims.Sub
	}
	if !isValid && p.options.IsTerse {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if !isValid {
		writeJSON(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant", "error_description": "not " + given}, nil)
		return
	}

	reply := map[string]any{
		"token_type":   "Bearer",
		"access_token": p.issue(grant{"access", g.person, g.scope}),
		"expires_in":   cmp.Or(p.options.Seconds, 3600),
	}
	if !p.options.IsLasting {
		reply["refresh_token"] = p.issue(grant{"refresh", g.person, g.scope})
	}
	if !p.options.IsOpaque {
		claims := fmt.Appendf(nil, `{"sub": %q, "email": "%[1]s@mail.example"}`, g.person)
		reply["id_token"] = "e30." + base64.RawURLEncoding.EncodeToString(claims) + "."
	}
	writeJSON(w, http.StatusOK, reply, nil)
}

// SignIn does what a person's browser would at a sign-in page, and returns the address that it is sent back to.
func SignIn(t testing.TB, page, person string) *url.URL {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, page+"&person="+url.QueryEscape(person), nil)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	back, err := response.Location()
	if err != nil {
		t.Fatal(err)
	}
	return back
}
