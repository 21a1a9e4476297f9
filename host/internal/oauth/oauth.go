// Package oauth is the client's side of OAuth for upstream servers, as the MCP authorization specification has it:
// discovery, registration, the authorization code flow with PKCE, refresh, revocation and token exchange.
//
// It stores nothing. Whatever a server or its metadata says is untrusted, so every request passes the source's address
// guard, and no error quotes a token. A [Server] is safe for concurrent use.
package oauth

import (
	"net/http"
	"slices"

	"github.com/drawbridge/drawbridge/bridge/web"
)

// A Protocol is what a server speaks, which decides how it is asked for a challenge.
type Protocol int

// The protocols.
const (
	StreamableHTTP Protocol = iota
	SSE
	PlainHTTP
)

// A Server is an upstream server that takes tokens.
type Server struct {
	URL      string
	Protocol Protocol
	// Settings are the owner's, and may be zero.
	Settings web.OAuth
	// Client sends no token.
	Client *web.Client
	// Key is the config's path of the server, for messages.
	Key string
}

func (s Server) http() *http.Client { return s.Client.ForAuthorization(s.URL) }

// A Client is the host as one authorization server knows it.
type Client struct {
	ID string `json:"id"`
	// Secret is set only for a client that was registered dynamically. A configured one's is read from the config.
	Secret string `json:"secret,omitempty"`
	// SendsBasic says that the secret goes in a header, and not in the form.
	SendsBasic bool `json:"sends_basic,omitempty"`

	Issuer           string `json:"issuer"`
	TokenURL         string `json:"token_url"`
	RevocationURL    string `json:"revocation_url,omitempty"`
	IntrospectionURL string `json:"introspection_url,omitempty"`
	// Resource is what the tokens are asked for.
	Resource string `json:"resource,omitempty"`
}

func (s Server) isConfigured(c Client) bool { return c.ID == s.Settings.ClientID }

func (s Server) secretOf(c Client) string {
	if s.isConfigured(c) {
		return s.Settings.ClientSecret
	}
	return c.Secret
}

// Union returns the scopes that are in any of the lists, each once and in order.
func Union(lists ...[]string) (scopes []string) {
	for _, scope := range slices.Concat(lists...) {
		if len(scopes) < maxScopes && !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// maxScopes bounds what a server can have the host ask for.
const maxScopes = 200
