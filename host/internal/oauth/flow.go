package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"golang.org/x/oauth2"

	"github.com/drawbridge/drawbridge/bridge/web"
)

// A Request begins a sign-in.
type Request struct {
	// Redirect is where the browser is to come back to, with State.
	Redirect, State string
	// Document is the URL of the host's own client metadata document, or "".
	Document string
	// Known is the challenge of an earlier call, or nil.
	Known *web.Challenge
	// MoreScopes are asked for besides those that the server wants at first.
	MoreScopes []string
}

// A Flow is a sign-in that has begun. It holds secrets.
type Flow struct {
	Client   Client   `json:"client"`
	Redirect string   `json:"redirect"`
	Verifier string   `json:"verifier"`
	Scopes   []string `json:"scopes"`
	// NamesIssuer says that the authorization server promises to name itself in its answer.
	NamesIssuer bool `json:"names_issuer"`
}

// Begin returns the page at which a person signs in. An error's message speaks of the server as "it".
func (s Server) Begin(ctx context.Context, request Request) (page string, _ Flow, _ error) {
	d, err := s.discover(ctx, request.Known)
	if err != nil {
		return "", Flow{}, err
	}
	if err := s.Client.CheckPage(ctx, d.AuthorizationEndpoint); err != nil {
		return "", Flow{}, fmt.Errorf("its sign-in page cannot be used: %w", err)
	}
	scopes := s.scopes(d, request.MoreScopes)
	client, err := s.client(ctx, d, request, scopes)
	if err != nil {
		return "", Flow{}, err
	}

	flow := Flow{
		Client:      client,
		Redirect:    request.Redirect,
		Verifier:    oauth2.GenerateVerifier(),
		Scopes:      scopes,
		NamesIssuer: d.AuthorizationResponseIssParameterSupported,
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(flow.Verifier)}
	for name, values := range s.targetOf(client) {
		options = append(options, oauth2.SetAuthURLParam(name, values[0]))
	}
	if slices.Contains(scopes, "offline_access") { // OpenID Connect grants that only with this
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	config := oauth2.Config{
		ClientID:    client.ID,
		RedirectURL: flow.Redirect,
		Scopes:      scopes,
		Endpoint:    oauth2.Endpoint{AuthURL: d.AuthorizationEndpoint},
	}
	return config.AuthCodeURL(request.State, options...), flow, nil
}

// scopes returns those to ask for. To those that the server needs it adds, where they are offered, the ones that give
// a refresh token and say whose account it is. If it needs none, none are named, so that its defaults apply.
func (s Server) scopes(d discovery, more []string) []string {
	first := s.Settings.Scopes
	if len(first) == 0 {
		first = d.scopes
	}
	scopes := Union(first, more)
	if len(scopes) == 0 {
		return nil
	}
	helpful := []string{"offline_access"}
	if slices.Contains(d.ScopesSupported, "openid") {
		helpful = append(helpful, "openid", "email")
	}
	isUnknown := func(scope string) bool { return !slices.Contains(d.ScopesSupported, scope) }
	return Union(scopes, slices.DeleteFunc(helpful, isUnknown))
}

// targetOf returns the parameters that say what a token is for.
func (s Server) targetOf(client Client) url.Values {
	params := url.Values{}
	if client.Resource != "" {
		params.Set("resource", client.Resource)
	}
	if s.Settings.Audience != "" {
		params.Set("audience", s.Settings.Audience)
	}
	return params
}

// Finish takes the query that a browser came back with, whose state the caller has checked.
func (s Server) Finish(ctx context.Context, flow Flow, answer url.Values) (Grant, Person, error) {
	issuer := answer.Get("iss")
	isFromAnother := issuer != flow.Client.Issuer && flow.Client.Issuer != "" && (issuer != "" || flow.NamesIssuer)
	switch {
	case isFromAnother:
		return Grant{}, Person{}, errors.New("the answer did not come from its authorization server")
	case answer.Get("error") != "":
		why := cmp.Or(answer.Get("error_description"), answer.Get("error"))
		return Grant{}, Person{}, fmt.Errorf("its authorization server refused the sign-in: %.300q", why)
	}

	grant, token, err := s.fetch(ctx, flow.Client, url.Values{
		"grant_type":    {"authorization_code"},
		"code":          {answer.Get("code")},
		"code_verifier": {flow.Verifier},
		"redirect_uri":  {flow.Redirect},
	})
	if err != nil {
		return Grant{}, Person{}, err
	}
	grant.Scopes = flow.Scopes
	return grant, s.identify(ctx, flow.Client, token), nil
}
