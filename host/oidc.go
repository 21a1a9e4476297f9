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
	// These name the two kinds of JWT, where a session or a record names its credential.
	accessCredential = "oidc"
	signOnCredential = "oidc_sign_on"
	// issuerRest is the time between requests to the issuer, after the first few, so that bad tokens cannot flood it.
	issuerRest = 2 * time.Second
)

func isJWT(credential string) bool {
	return credential == accessCredential || credential == signOnCredential
}

// claimsKey is where the store keeps an identity's claims from one kind of JWT. No name has a control character.
func claimsKey(name, credential string) string {
	if credential == signOnCredential {
		return name + "\n" + credential
	}
	return name
}

// personClaims are those in which issuers say who a person is. Okta's access tokens have in uid what its ID tokens
// have in sub. Entra's sub differs from one application to the next, and its oid does not.
var personClaims = []string{"sub", "uid", "oid", "email", "upn", "preferred_username"}

func identifiersIn(all json.RawMessage) (identifiers []string) {
	for _, claim := range personClaims {
		for _, id := range claimed(all, claim) {
			identifiers = append(identifiers, id)
			if strings.Contains(id, "@") {
				identifiers = append(identifiers, strings.ToLower(id))
			}
		}
	}
	slices.Sort(identifiers)
	return slices.DeleteFunc(slices.Compact(identifiers), func(id string) bool { return id == "" })
}

// hidesPeople reports whether the issuer gives each client its own sub for a person, and no other kind.
func hidesPeople(provider *oidc.Provider) bool {
	var metadata struct {
		SubjectTypes []string `json:"subject_types_supported"`
	}
	return provider.Claims(&metadata) == nil && slices.Equal(metadata.SubjectTypes, []string{"pairwise"})
}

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

// A subject is whom a JWT is about.
type subject struct {
	name      string
	expiresAt time.Time
}

// verify checks an access token or, given its nonce, an ID token. It stores the claims, since a run outlives the
// token that started it.
func (i *issuer) verify(ctx context.Context, s *store.Store, jwt, nonce string) (subject, error) {
	provider, err := i.discover()
	if err != nil {
		return subject{}, err
	}
	audience, credential := i.Audience, accessCredential
	if nonce != "" {
		audience, credential = i.ClientID, signOnCredential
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
		return subject{}, actions.Errorf(ErrUnauthenticated, "the JWT is not accepted: %.200s", cause)
	}
	name, claims, err := i.read(all)
	if err != nil {
		return subject{}, err
	}
	hasOnlySub := len(claims.Identifiers) == 1 && cmp.Or(i.Claims.Name, "sub") == "sub"
	if credential == signOnCredential && hasOnlySub && hidesPeople(provider) {
		return subject{}, actions.Errorf(ErrUnauthenticated, "the issuer gives you another sub in each application, so "+
			"this host cannot tell who you are; its owner must set serve.oidc.claims.name to a claim that does not differ")
	}
	return subject{name, token.Expiry}, s.SetClaims(ctx, claimsKey(name, credential), claims, token.IssuedAt)
}

// read takes an identity's name, and the claims that matter, from all that a JWT has.
func (i *issuer) read(all json.RawMessage) (name string, claims store.Claims, err error) {
	one := func(claim string) string { return append(claimed(all, claim), "")[0] }
	names := i.Claims
	claims = store.Claims{
		Issuer: i.Issuer, Tenant: one(names.Tenant), Namespace: one(names.Namespace), Manager: one(names.Manager),
		Groups:      slices.Sorted(slices.Values(claimed(all, cmp.Or(names.Groups, "groups")))),
		Identifiers: identifiersIn(all),
	}
	name = one(cmp.Or(names.Name, "sub"))
	isVerified := strings.Trim(string(actions.Lookup(all, []any{"email_verified"})), `"`) == "true"
	switch {
	case name == "" || strings.ContainsFunc(name+claims.Tenant, unicode.IsControl):
		err = actions.Errorf(ErrUnauthenticated, "the JWT has no %s claim", cmp.Or(names.Name, "sub"))
	case names.Tenant != "" && claims.Tenant == "":
		err = actions.Errorf(ErrUnauthenticated, "the JWT has no %s claim", names.Tenant)
	case names.Name == "email" && !isVerified:
		err = actions.Errorf(ErrUnauthenticated, "the JWT's email is not verified")
	}
	return config.OIDCPrefix + name, claims, err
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
	return &oauth2.Config{ClientID: i.ClientID, ClientSecret: i.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: redirect,
		Scopes: i.SignOnScopes()}, nil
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
