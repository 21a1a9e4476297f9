package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const tokenTimeout = 20 * time.Second

// OAuth says how tokens are got: by client credentials, by exchanging a caller's JWT, or else by a person's sign-in.
type OAuth struct {
	// TokenURL alone means client credentials.
	TokenURL     string   `yaml:"token_url,omitempty"`
	ClientID     string   `yaml:"client_id,omitempty"`
	ClientSecret string   `yaml:"client_secret,omitempty"`
	Scopes       []string `yaml:"scopes,omitempty"`
	// Resource and Audience are sent as parameters of those names, if set.
	Resource string `yaml:"resource,omitempty"`
	Audience string `yaml:"audience,omitempty"`

	// Exchange trades each caller's own JWT at TokenURL, as in RFC 8693.
	Exchange bool `yaml:"exchange,omitempty"`

	// Issuer is the authorization server at which people sign in, in place of the one that the server names.
	Issuer string `yaml:"issuer,omitempty"`
	// AuthorizationURL, with TokenURL, is for an authorization server that publishes no metadata.
	AuthorizationURL string `yaml:"authorization_url,omitempty"`
	// Shared says that the owner signs in once, for every identity.
	Shared bool `yaml:"shared,omitempty"`
}

// IsClientCredentials reports whether the host gets its tokens in its own name. o may be nil.
func (o *OAuth) IsClientCredentials() bool {
	return o != nil && o.TokenURL != "" && o.AuthorizationURL == "" && !o.Exchange
}

// Tokens supplies a client's bearer tokens. Its methods may be called concurrently.
type Tokens interface {
	// Get returns a token that is not known to have expired or been refused. If only a person can get one, the error is
	// a [*tool.Error] of kind SignInRequired.
	Get(ctx context.Context) (string, error)
	// IsAtHand reports whether Get would return a token that it did not fetch for the occasion.
	IsAtHand() bool
	// Refused says that a server has answered 401 to a token.
	Refused(token string)
}

// clientCredentials keeps one token until it is about to expire, or is refused.
type clientCredentials struct {
	config  clientcredentials.Config
	client  *http.Client
	onToken func(string)
	turn    chan struct{} // held while one is fetched
	current atomic.Pointer[oauth2.Token]
}

func newClientCredentials(o OAuth, client *http.Client, onToken func(string)) *clientCredentials {
	params := url.Values{}
	for name, value := range map[string]string{"resource": o.Resource, "audience": o.Audience} {
		if value != "" {
			params.Set(name, value)
		}
	}
	config := clientcredentials.Config{
		TokenURL:       o.TokenURL,
		ClientID:       o.ClientID,
		ClientSecret:   o.ClientSecret,
		Scopes:         o.Scopes,
		EndpointParams: params,
	}
	return &clientCredentials{config: config, client: client, onToken: onToken, turn: make(chan struct{}, 1)}
}

func (t *clientCredentials) IsAtHand() bool { return t.current.Load().Valid() }

func (t *clientCredentials) Refused(token string) {
	if current := t.current.Load(); current != nil && current.AccessToken == token {
		t.current.CompareAndSwap(current, nil)
	}
}

// Get fetches a token if need be. Concurrent callers share one fetch.
func (t *clientCredentials) Get(ctx context.Context) (string, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if token := t.current.Load(); token.Valid() {
		return token.AccessToken, nil
	}

	// The fetch ends with ctx but has none of its values, whose trace would count this request as the call itself.
	withClient := context.WithValue(context.Background(), oauth2.HTTPClient, t.client)
	own, cancel := context.WithTimeout(withClient, tokenTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	token, err := t.config.Token(own)
	if err != nil {
		return "", fmt.Errorf("getting an OAuth token: %.8000s", err.Error())
	}
	if t.onToken != nil {
		t.onToken(token.AccessToken)
	}
	t.current.Store(token)
	return token.AccessToken, nil
}
