// Package example is a small gateway that speaks the protocol which package gateway expects.
//
// It gives one client short-lived tokens, and believes the user that this client names. Its handler is safe for
// concurrent use, as long as the fields of its [Gateway] are not changed.
package example

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge/gateway"
)

// A Gateway serves POST /token, GET /plugins, and each plugin at /plugins/{id}/mcp.
type Gateway struct {
	ClientID, ClientSecret string
	TokenLife              time.Duration
	// Plugins are streamable HTTP MCP servers, by id.
	Plugins map[string]http.Handler
	// Enabled reports whether a user has a plugin.
	Enabled func(user, plugin string) bool

	mu     sync.Mutex
	tokens map[string]time.Time // when each expires, by its Authorization header
}

// Handler returns the gateway's routes.
func (g *Gateway) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", g.token)
	mux.Handle("GET /plugins", g.authenticated(g.inventory))
	mux.Handle("/plugins/{id}/mcp", g.authenticated(g.plugin))
	return mux
}

// Revoke ends every token now.
func (g *Gateway) Revoke() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.tokens)
}

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

func (g *Gateway) token(w http.ResponseWriter, r *http.Request) {
	if r.PostFormValue("grant_type") != "client_credentials" || !g.isClient(r) {
		http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
		return
	}
	reply(w, map[string]any{
		"access_token": g.newToken(),
		"token_type":   "Bearer",
		"expires_in":   int(g.TokenLife.Seconds()),
	})
}

// isClient reports whether a request has the client's id and secret.
func (g *Gateway) isClient(r *http.Request) bool {
	id, secret, _ := r.BasicAuth() // both form-encoded, as OAuth says
	hasSecret := subtle.ConstantTimeCompare([]byte(secret), []byte(url.QueryEscape(g.ClientSecret))) == 1
	return id == url.QueryEscape(g.ClientID) && hasSecret
}

// newToken makes a token, and forgets those that have expired.
func (g *Gateway) newToken() string {
	token := rand.Text()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tokens == nil {
		g.tokens = map[string]time.Time{}
	}
	maps.DeleteFunc(g.tokens, func(_ string, expiry time.Time) bool { return time.Now().After(expiry) })
	g.tokens["Bearer "+token] = time.Now().Add(g.TokenLife)
	return token
}

// authenticated believes the user's name because the client that gives it has proved itself.
func (g *Gateway) authenticated(serve func(w http.ResponseWriter, r *http.Request, user string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		expiry := g.tokens[r.Header.Get("Authorization")]
		g.mu.Unlock()
		user, err := url.PathUnescape(r.Header.Get(gateway.UserHeader))
		if err != nil || time.Now().After(expiry) {
			http.Error(w, "the token is not valid", http.StatusUnauthorized)
			return
		}
		serve(w, r, user)
	})
}

func (g *Gateway) inventory(w http.ResponseWriter, _ *http.Request, user string) {
	plugins := []any{}
	for _, id := range slices.Sorted(maps.Keys(g.Plugins)) {
		plugins = append(plugins, map[string]any{
			"id":      id,
			"enabled": g.Enabled(user, id),
			"url":     "/plugins/" + id + "/mcp",
		})
	}
	reply(w, map[string]any{"plugins": plugins})
}

func (g *Gateway) plugin(w http.ResponseWriter, r *http.Request, user string) {
	id := r.PathValue("id")
	if g.Plugins[id] == nil || !g.Enabled(user, id) {
		http.Error(w, "this user does not have that plugin", http.StatusForbidden)
		return
	}
	r.Header.Del("Authorization") // the token is for the gateway alone
	g.Plugins[id].ServeHTTP(w, r)
}
