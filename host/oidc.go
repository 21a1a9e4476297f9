package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	oidcCredential = "oidc"
	// issuerRest is the time between requests to the issuer, after the first few, so that bad tokens cannot flood it.
	issuerRest = 2 * time.Second
)

// An issuer checks JWTs. It is found when the first comes, so a host starts while it is down.
type issuer struct {
	config.OIDC
	client   *web.Client
	requests *rate.Limiter

	mu       sync.Mutex
	provider *oidc.Provider
	err      error
	triedAt  time.Time
}

func newIssuer(settings config.OIDC, client *web.Client) *issuer {
	return &issuer{OIDC: settings, client: client, requests: rate.NewLimiter(rate.Every(issuerRest), 5)}
}

// RoundTrip is for go-oidc, which asks for the keys again at each signature that it cannot verify.
func (i *issuer) RoundTrip(request *http.Request) (*http.Response, error) {
	if !i.requests.Allow() {
		return nil, errors.New("the issuer has just been asked")
	}
	return i.client.Do(request, true)
}

func (i *issuer) discover() (*oidc.Provider, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.provider == nil && time.Since(i.triedAt) > issuerRest {
		client := web.WithoutRedirects(i)
		client.Timeout = 10 * time.Second
		provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), client), i.Issuer)
		if i.triedAt = time.Now(); err != nil {
			i.err = fmt.Errorf("the OIDC issuer cannot be read: %w", err)
		} else {
			i.provider, i.err = provider, nil
		}
	}
	return i.provider, i.err
}

// verify returns the name of a JWT's identity, and stores its claims: a run outlives the token that started it.
func (i *issuer) verify(ctx context.Context, s *store.Store, jwt, audience, nonce string) (name string, err error) {
	provider, err := i.discover()
	if err != nil {
		return "", err
	}
	var all json.RawMessage
	token, err := provider.Verifier(&oidc.Config{ClientID: audience}).Verify(ctx, jwt)
	if err == nil && nonce != "" && token.Nonce != nonce {
		err = errors.New("it was issued for another sign-in")
	} else if err == nil {
		err = token.Claims(&all)
	}
	if err != nil {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "oidc: "), ": ") // the rest may describe our network
		return "", actions.Errorf(ErrUnauthenticated, "the JWT is not accepted: %.200s", cause)
	}
	one := func(claim string) string { return append(claimed(all, claim), "")[0] }
	names := i.Claims
	claims := store.Claims{Issuer: i.Issuer, Tenant: one(names.Tenant), Namespace: one(names.Namespace), Manager: one(names.Manager),
		Groups: slices.Sorted(slices.Values(claimed(all, cmp.Or(names.Groups, "groups"))))}
	switch name = one(cmp.Or(names.Name, "sub")); {
	case name == "" || strings.ContainsFunc(name+claims.Tenant, unicode.IsControl):
		return "", actions.Errorf(ErrUnauthenticated, "the JWT has no %s claim", cmp.Or(names.Name, "sub"))
	case names.Tenant != "" && claims.Tenant == "":
		return "", actions.Errorf(ErrUnauthenticated, "the JWT has no %s claim", names.Tenant)
	case names.Name == "email" && strings.Trim(string(actions.Lookup(all, []any{"email_verified"})), `"`) != "true":
		return "", actions.Errorf(ErrUnauthenticated, "the JWT's email is not verified")
	}
	name = config.OIDCPrefix + name
	return name, s.SetClaims(ctx, name, claims, token.IssuedAt)
}

// flow is the authorization code flow, for a browser that comes back to redirect.
func (i *issuer) flow(redirect string) (*oauth2.Config, error) {
	if i == nil || i.ClientID == "" {
		return nil, actions.Errorf(ErrNotFound, "this host has no single sign-on; its owner can set serve.oidc.client_id")
	}
	provider, err := i.discover()
	if err != nil {
		return nil, err
	}
	scopes := i.Scopes
	if scopes == nil {
		scopes = []string{"profile", "email"}
	}
	return &oauth2.Config{ClientID: i.ClientID, ClientSecret: i.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: redirect,
		Scopes: append([]string{oidc.ScopeOpenID}, scopes...)}, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// exchange returns the ID token for a code.
func (i *issuer) exchange(ctx context.Context, flow *oauth2.Config, code, verifier string) (string, error) {
	client := web.WithoutRedirects(roundTripper(func(r *http.Request) (*http.Response, error) { return i.client.Do(r, false) }))
	client.Timeout = 10 * time.Second
	token, err := flow.Exchange(oidc.ClientContext(ctx, client), code, oauth2.VerifierOption(verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", actions.Errorf(ErrUnauthenticated, "the OIDC issuer refused the sign-in: %.100s", cmp.Or(refusal.ErrorCode, refusal.Response.Status))
	} else if err != nil {
		return "", fmt.Errorf("the OIDC issuer cannot be reached: %w", err)
	}
	jwt, _ := token.Extra("id_token").(string) // none fails its verification
	return jwt, nil
}

// claimed returns a claim that is a string or a list of them. A name with dots may be one claim, or a path.
func claimed(all json.RawMessage, name string) (values []string) {
	var path []any
	for step := range strings.SplitSeq(name, ".") {
		path = append(path, step)
	}
	value := actions.Lookup(all, []any{name})
	if value == nil {
		value = actions.Lookup(all, path)
	}
	if text := ""; json.Unmarshal(value, &text) == nil && name == "scope" {
		return strings.Fields(text)
	} else if text != "" {
		return []string{text}
	}
	_ = json.Unmarshal(value, &values) // anything else grants nothing
	return values
}
