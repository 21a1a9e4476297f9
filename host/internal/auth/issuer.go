package auth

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
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	// After issuerBurst requests for its metadata or keys, an issuer gets one each issuerInterval, so that bad tokens
	// cannot flood it.
	issuerBurst    = 5
	issuerInterval = 2 * time.Second
	issuerTimeout  = 10 * time.Second
)

// An Issuer is the config's OpenID provider. It is first asked when a JWT comes, so a host starts while it is down.
type Issuer struct {
	settings config.OIDC
	client   *web.Client
	requests *rate.Limiter
	// lastFailure is that of the latest request for metadata or keys, or nil.
	lastFailure atomic.Pointer[failure]

	// mu guards the outcome of the latest discovery.
	mu       sync.Mutex
	provider *oidc.Provider
	err      error
	triedAt  time.Time
}

// A failure is a request that the issuer did not answer, or answered with an error of its own.
type failure struct {
	cause error
	at    time.Time
}

// NewIssuer takes settings whose client secret has been resolved.
func NewIssuer(settings config.OIDC, client *web.Client) *Issuer {
	return &Issuer{settings: settings, client: client, requests: rate.NewLimiter(rate.Every(issuerInterval), issuerBurst)}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// withTransport returns a context in which go-oidc and oauth2 send their requests through a function.
func withTransport(ctx context.Context, send roundTripper) context.Context {
	client := web.WithoutRedirects(send)
	client.Timeout = issuerTimeout
	return oidc.ClientContext(ctx, client)
}

// fetch is rate limited, since go-oidc asks for the keys again at each signature that it cannot verify.
func (i *Issuer) fetch(request *http.Request) (*http.Response, error) {
	if !i.requests.Allow() {
		return nil, errors.New("the issuer has just been asked")
	}
	response, err := i.client.Do(request, true)
	switch {
	case err != nil:
		i.lastFailure.Store(&failure{cause: err, at: time.Now()})
	case response.StatusCode != http.StatusOK:
		i.lastFailure.Store(&failure{cause: fmt.Errorf("%s: HTTP %s", request.URL, response.Status), at: time.Now()})
	default:
		i.lastFailure.Store(nil)
	}
	return response, err
}

func (i *Issuer) outage(cause error) error {
	return &api.Outage{Service: "the identity provider " + i.settings.Issuer, Cause: cause}
}

// discover reads the issuer's metadata. It keeps a success for good, and a failure for issuerInterval.
func (i *Issuer) discover() (*oidc.Provider, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.provider != nil || time.Since(i.triedAt) <= issuerInterval {
		return i.provider, i.err
	}
	i.provider, i.err = oidc.NewProvider(withTransport(context.Background(), i.fetch), i.settings.Issuer)
	i.triedAt = time.Now()
	if i.err != nil {
		i.err = i.outage(i.err)
	}
	return i.provider, i.err
}

// A subject is whom a verified JWT is about.
type subject struct {
	name string
	// credential is the kind of JWT.
	credential          string
	claims              store.Claims
	issuedAt, expiresAt time.Time
}

// verify checks an access token or, given its nonce, an ID token.
func (i *Issuer) verify(ctx context.Context, jwt, nonce string) (subject, error) {
	provider, err := i.discover()
	if err != nil {
		return subject{}, err
	}
	audience, credential := i.settings.Audience, accessCredential
	if nonce != "" {
		audience, credential = i.settings.ClientID, signOnCredential
	}

	token, err := provider.Verifier(&oidc.Config{ClientID: audience}).Verify(ctx, jwt)
	if err != nil {
		return subject{}, i.explainUnverified(err)
	}
	if nonce != "" && token.Nonce != nonce {
		return subject{}, notAccepted(errors.New("it was issued for another sign-in"))
	}
	var payload json.RawMessage
	if err := token.Claims(&payload); err != nil {
		return subject{}, notAccepted(err)
	}
	name, claims, err := readClaims(i.settings, payload)
	if err != nil {
		return subject{}, err
	}

	hasOnlySub := len(claims.Identifiers) == 1 && cmp.Or(i.settings.Claims.Name, "sub") == "sub"
	if credential == signOnCredential && hasOnlySub && hasOnlyPairwiseSubjects(provider) {
		return subject{}, actions.Errorf(api.ErrUnauthenticated,
			"the issuer gives you another sub in each application, so this host cannot tell who you are; "+
				"its owner must set serve.oidc.claims.name to a claim that does not differ")
	}
	return subject{name: name, credential: credential, claims: claims, issuedAt: token.IssuedAt, expiresAt: token.Expiry}, nil
}

// explainUnverified blames the issuer if its keys could not be had just now, since go-oidc's error does not tell that
// from a bad signature.
func (i *Issuer) explainUnverified(err error) error {
	if last := i.lastFailure.Load(); last != nil && time.Since(last.at) <= issuerInterval {
		return i.outage(last.cause)
	}
	return notAccepted(err)
}

// notAccepted keeps only the first clause of go-oidc's message, since the rest may describe the host's network.
func notAccepted(err error) error {
	cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "oidc: "), ": ")
	return actions.Errorf(api.ErrUnauthenticated, "the JWT is not accepted: %.200s", cause)
}

// hasOnlyPairwiseSubjects reports whether an issuer always gives each client its own sub for a person.
func hasOnlyPairwiseSubjects(provider *oidc.Provider) bool {
	var metadata struct {
		SubjectTypes []string `json:"subject_types_supported"`
	}
	return provider.Claims(&metadata) == nil && slices.Equal(metadata.SubjectTypes, []string{"pairwise"})
}

// flow returns the authorization code flow, for a browser that comes back to redirect. The issuer may be nil.
func (i *Issuer) flow(redirect string) (*oauth2.Config, error) {
	if i == nil || i.settings.ClientID == "" {
		return nil, actions.Errorf(store.ErrNotFound, "this host has no single sign-on; its owner can set serve.oidc.client_id")
	}
	provider, err := i.discover()
	if err != nil {
		return nil, err
	}
	return &oauth2.Config{
		ClientID:     i.settings.ClientID,
		ClientSecret: i.settings.ClientSecret,
		Endpoint:     provider.Endpoint(),
		RedirectURL:  redirect,
		Scopes:       i.settings.SignOnScopes(),
	}, nil
}

// exchange returns the ID token for an authorization code.
func (i *Issuer) exchange(ctx context.Context, flow *oauth2.Config, code, verifier string) (string, error) {
	sendOnce := func(request *http.Request) (*http.Response, error) { return i.client.Do(request, false) }
	token, err := flow.Exchange(withTransport(ctx, sendOnce), code, oauth2.VerifierOption(verifier))
	refusal, isAnswered := errors.AsType[*oauth2.RetrieveError](err)
	if isAnswered && refusal.Response.StatusCode < http.StatusInternalServerError {
		cause := cmp.Or(refusal.ErrorCode, refusal.Response.Status)
		return "", actions.Errorf(api.ErrUnauthenticated,
			"the identity provider %s refused the sign-in: %.100s", i.settings.Issuer, cause)
	}
	if err != nil {
		return "", i.outage(err)
	}
	jwt, _ := token.Extra("id_token").(string) // if there is none, its verification fails
	return jwt, nil
}

// admit returns the actor of a verified JWT. It stores the claims, since a run outlives the token that started it.
func (s *Service) admit(ctx context.Context, who subject) (Actor, error) {
	if err := s.Store.SetClaims(ctx, claimsKey(who.name, who.credential), who.claims, who.issuedAt); err != nil {
		return Actor{}, err
	}
	if err := s.Directory.People().checkName(who.name, who.credential); err != nil {
		return Actor{}, err
	}
	return Actor{service: s, name: who.name, credential: who.credential}, nil
}
