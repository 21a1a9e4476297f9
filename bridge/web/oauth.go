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

// OAuth is a client-credentials grant. The token's URL is always the owner's, and never one that a server names.
type OAuth struct {
	TokenURL     string   `yaml:"token_url"`
	ClientID     string   `yaml:"client_id"`
	ClientSecret string   `yaml:"client_secret"`
	Scopes       []string `yaml:"scopes,omitempty"`
	// Resource and Audience are sent as parameters of those names, if set.
	Resource string `yaml:"resource,omitempty"`
	Audience string `yaml:"audience,omitempty"`
}

// tokens keeps one token until it is about to expire, or is refused.
type tokens struct {
	config  clientcredentials.Config
	client  *http.Client
	onToken func(string)
	turn    chan struct{} // held while one is fetched
	current atomic.Pointer[oauth2.Token]
}

func newTokens(o OAuth, client *http.Client, onToken func(string)) *tokens {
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
	return &tokens{config: config, client: client, onToken: onToken, turn: make(chan struct{}, 1)}
}

// get returns a valid token, and fetches one if need be. Concurrent callers share one fetch.
func (t *tokens) get(ctx context.Context) (*oauth2.Token, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if token := t.current.Load(); token.Valid() {
		return token, nil
	}

	// The fetch ends with ctx but has none of its values, whose trace would count this request as the call itself.
	withClient := context.WithValue(context.Background(), oauth2.HTTPClient, t.client)
	own, cancel := context.WithTimeout(withClient, tokenTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	token, err := t.config.Token(own)
	if err != nil {
		return nil, fmt.Errorf("getting an OAuth token: %.8000s", err.Error())
	}
	if t.onToken != nil {
		t.onToken(token.AccessToken)
	}
	t.current.Store(token)
	return token, nil
}
