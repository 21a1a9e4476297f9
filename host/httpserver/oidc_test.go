package httpserver_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

func TestOIDC(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	otherKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	issuer := httptest.NewServer(provider)
	t.Cleanup(issuer.Close)
	provider.SetIssuer(issuer.URL)
	f := start(t, fmt.Sprintf(`serve:
  oidc:
    issuer: %s
    audience: drawbridge
    allow_addresses: [loopback]
    claims: {groups: realm.roles, tenant: org, manager: boss}
    roles: {bots: [operator], leads: [reviewer]}`, issuer.URL))
	type claims = map[string]any
	now := time.Now().Unix()
	sign := func(key crypto.PrivateKey, name, group string, changes claims) string {
		all := claims{"iss": issuer.URL, "aud": "drawbridge", "sub": name, "iat": now - 60, "exp": now + 600, "org": "acme", "realm": claims{"roles": []string{group}}}
		maps.Copy(all, changes)
		text, _ := json.Marshal(all)
		return oidctest.SignIDToken(key, "k", oidc.RS256, string(text))
	}
	f.want(200, `"authorization_servers":["`+issuer.URL, "", "GET", "/.well-known/oauth-protected-resource/mcp", "")

	bot := sign(key, "bot", "bots", claims{"boss": "lead"})
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(bot, ".")[1] + "."
	for _, jwt := range []string{unsigned, sign(otherKey, "bot", "bots", nil), sign(key, "bot", "bots", claims{"aud": "another app"}),
		sign(key, "bot", "bots", claims{"iss": "https://else.example"}), sign(key, "bot", "bots", claims{"exp": now - 600}), sign(key, "bot", "bots", claims{"org": nil})} {
		f.want(401, "JWT", jwt, "GET", "/v1/runs", "")
	}
	f.want(403, "oidc:admin, with roles []", sign(key, "admin", "visitors", nil), "GET", "/v1/runs", "")

	decide := func(status int, part, jwt string) string {
		report := f.pause(bot)
		f.want(status, part, jwt, "POST", "/v1/actions/"+report.Action.ID+"/approve", `{"digest": "`+report.Action.Digest+`"}`)
		return "/v1/runs/" + report.RunID + "?wait_seconds=30"
	}
	lead := sign(key, "lead", "leads", nil)
	decide(403, "above it: oidc:lead", sign(key, "peer", "leads", nil))
	decide(404, "no action", sign(key, "outsider", "leads", claims{"org": "zenith"}))
	f.want(200, `"completed"`, bot, "GET", decide(200, "oidc:lead", lead), "")

	// A newer token without the group takes the right away, from the waiting run and the older token too.
	run := decide(200, "decided", lead)
	f.want(403, "roles []", sign(key, "bot", "former", claims{"iat": now}), "GET", "/v1/runs", "")
	f.want(403, "roles []", bot, "GET", "/v1/runs", "")
	f.want(200, `"lapsed"`, lead, "GET", run, "")
	if len(f.upstream.Writes()) != 1 {
		t.Errorf("the server has had %v", f.upstream.Writes())
	}
}
