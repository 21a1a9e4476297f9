package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	maxChallenge         = 8 << 10
	maxRedirects         = 5
	authorizationTimeout = 20 * time.Second
)

// A Challenge is what a server's refusal says of the token that it wants. All of it is untrusted.
type Challenge struct {
	// Metadata is the URL of the server's protected resource metadata, or "".
	Metadata string   `json:"metadata,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`
}

// ChallengeIn returns the Bearer challenge of a reply that refuses a request for want of a token, or of more scope.
func ChallengeIn(response *http.Response) (_ Challenge, ok bool) {
	for _, header := range response.Header.Values("WWW-Authenticate") {
		parsed, _ := oauthex.ParseWWWAuthenticate([]string{header[:min(len(header), maxChallenge)]}) // none, for an error
		for _, c := range parsed {
			lacksScope := response.StatusCode == http.StatusForbidden && c.Params["error"] == "insufficient_scope"
			if c.Scheme == "bearer" && (response.StatusCode == http.StatusUnauthorized || lacksScope) {
				return Challenge{Metadata: c.Params["resource_metadata"], Scopes: strings.Fields(c.Params["scope"])}, true
			}
		}
	}
	return Challenge{}, false
}

// ForSignIn returns a client for a server that people can sign in to, which shares this one's connections. tokens is
// nil for those who have not. A refusal that asks for a sign-in has the kind SignInRequired, and onChallenge is told.
func (c *Client) ForSignIn(tokens Tokens, onChallenge func(Challenge)) *Client {
	own := new(*c)
	own.tokens = tokens
	own.onChallenge = onChallenge
	return own
}

// noteChallenge marks a refusal that a sign-in may end.
func (c *Client) noteChallenge(response *http.Response, refusal *tool.Error) {
	if c.onChallenge == nil {
		return
	}
	challenge, isChallenge := ChallengeIn(response)
	isUnauthorized := response.StatusCode == http.StatusUnauthorized
	switch {
	case isChallenge && !isUnauthorized:
		refusal.Message = "needs a sign-in that grants more: it " + refusal.Message
	case isChallenge, isUnauthorized && c.tokens != nil:
		refusal.Message = "needs a sign-in: it " + refusal.Message
	case isUnauthorized:
		refusal.Message += "; it needs a credential in its config, or a sign-in by `drawbridge login`"
		return
	default:
		return
	}
	refusal.Kind = tool.SignInRequired
	c.onChallenge(challenge)
}

// ForAuthorization returns an HTTP client for the addresses that discovery yields for a server. It has the same guard
// and certificates, sends no token, and adds the owner's headers only on the server's own origin. It follows the
// redirects of a GET alone.
func (c *Client) ForAuthorization(server string) *http.Client {
	origin, _ := url.Parse(server) // the config has checked it
	return &http.Client{
		Transport: authorizationTransport{client: c, origin: origin},
		Timeout:   authorizationTimeout,
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet || len(via) > maxRedirects {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

type authorizationTransport struct {
	client *Client
	origin *url.URL
}

// RoundTrip implements [http.RoundTripper].
func (t authorizationTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	bare := &Client{base: t.client.base}
	if haveSameOrigin(request.URL, t.origin) {
		bare.headers = t.client.headers
	} else if err := checkEncrypted(request.URL); err != nil {
		return nil, err
	}
	return bare.Do(request, false)
}

// CheckPage returns why a person's browser may not be sent to an address that discovery has yielded, or nil.
func (c *Client) CheckPage(ctx context.Context, address string) error {
	page, err := url.Parse(address)
	if err != nil {
		return errors.New("it is no URL")
	}
	if err := checkEncrypted(page); err != nil {
		return err
	}
	_, refusal, _ := c.guard.permitted(ctx, page.Hostname()) // the browser may know a name that this machine does not
	return refusal
}

// checkEncrypted refuses an address to which a code or a token would cross a network in the clear.
func checkEncrypted(address *url.URL) error {
	name := address.Hostname()
	isLoopback := name == "localhost" || name == "127.0.0.1" || name == "::1"
	if address.Scheme == "https" && name != "" || address.Scheme == "http" && isLoopback {
		return nil
	}
	return fmt.Errorf("%.200q is not an https:// address", address.Redacted())
}
