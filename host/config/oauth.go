package config

import (
	"net/url"
	"strings"

	"github.com/drawbridge/drawbridge/bridge/web"
)

// TakesSignIn reports whether people's own accounts can be used at a server, given its resolved access and URL. That is
// so unless the config gives it a credential.
func (a Access) TakesSignIn(address string) bool {
	if a.OAuth != nil {
		return !a.OAuth.IsClientCredentials()
	}
	for name, value := range a.Headers {
		if strings.EqualFold(name, "Authorization") || isSecret(name, value) {
			return false
		}
	}
	u, err := url.Parse(address)
	return err == nil && u.User == nil && secretsInURL(u) == nil
}

// checkClientCredentials is for the entries that nobody can sign in to.
func (c Config) checkClientCredentials(at string, o *web.OAuth) error {
	switch {
	case o == nil:
		return nil
	case o.Exchange || o.Shared || o.Issuer != "" || o.AuthorizationURL != "":
		return c.origin.errorf(at, "exchange, shared, issuer and authorization_url are for servers and openapi alone")
	case o.TokenURL == "" || o.ClientID == "" || o.ClientSecret == "":
		return c.origin.errorf(at, "token_url, client_id and client_secret are required")
	}
	return nil
}

// checkAnyGrant is for the entries that may also use people's own accounts.
func (c Config) checkAnyGrant(at string, o *web.OAuth) error {
	if o == nil {
		return nil
	}
	hasSignInKeys := o.Shared || o.Issuer != "" || o.AuthorizationURL != ""
	switch {
	case o.Exchange && hasSignInKeys:
		return c.origin.errorf(at, "with exchange nobody signs in, so leave out shared, issuer and authorization_url")
	case o.Exchange && (o.TokenURL == "" || o.ClientID == ""):
		return c.origin.errorf(at, "exchange needs token_url and client_id")
	case o.Exchange && c.Serve.OIDC == nil:
		return c.origin.errorf(at, "exchange trades the JWT that a caller comes with, so it needs serve.oidc")
	case o.IsClientCredentials() && hasSignInKeys:
		return c.origin.errorf(at, "token_url alone means client credentials; for a sign-in, leave it out, "+
			"or add authorization_url")
	case o.IsClientCredentials():
		return c.checkClientCredentials(at, o)
	case o.AuthorizationURL != "" && (o.TokenURL == "" || o.ClientID == ""):
		return c.origin.errorf(at, "authorization_url needs token_url and client_id")
	case o.ClientSecret != "" && o.ClientID == "":
		return c.origin.errorf(at, "client_secret goes with client_id")
	}
	return nil
}

// expandOAuth fills in the settings. Those that client credentials lack come last and only if they are set, so that
// they change no other entry's destination.
func (e *expansion) expandOAuth(o web.OAuth) *web.OAuth {
	optionalURL := func(field, address string) string {
		if address == "" {
			return ""
		}
		return e.expandURL(field, address)
	}
	o.TokenURL = optionalURL("oauth.token_url", o.TokenURL)
	o.ClientID = e.expand("oauth.client_id", o.ClientID)
	o.ClientSecret = e.expandSecret("oauth.client_secret", o.ClientSecret)
	o.Scopes = e.expandList("oauth.scopes", o.Scopes)
	o.Resource = e.expand("oauth.resource", o.Resource)
	o.Audience = e.expand("oauth.audience", o.Audience)
	o.Issuer = optionalURL("oauth.issuer", o.Issuer)
	o.AuthorizationURL = optionalURL("oauth.authorization_url", o.AuthorizationURL)
	return &o
}
