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

	"github.com/coreos/go-oidc/v3/oidc"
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
	verifier *oidc.IDTokenVerifier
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

func (i *issuer) discover() (*oidc.IDTokenVerifier, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.verifier == nil && time.Since(i.triedAt) > issuerRest {
		client := web.WithoutRedirects(i)
		client.Timeout = 10 * time.Second
		provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), client), i.Issuer)
		if i.triedAt = time.Now(); err != nil {
			i.err = fmt.Errorf("the OIDC issuer cannot be read: %w", err)
		} else {
			i.verifier, i.err = provider.Verifier(&oidc.Config{ClientID: i.Audience}), nil
		}
	}
	return i.verifier, i.err
}

// verify returns the name of a JWT's identity, and stores its claims: a run outlives the token that started it.
func (i *issuer) verify(ctx context.Context, s *store.Store, jwt string) (name string, err error) {
	verifier, err := i.discover()
	if err != nil {
		return "", err
	}
	var all json.RawMessage
	token, err := verifier.Verify(ctx, jwt)
	if err == nil {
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
	case name == "":
		return "", actions.Errorf(ErrUnauthenticated, "the JWT has no %s claim", cmp.Or(names.Name, "sub"))
	case names.Tenant != "" && claims.Tenant == "":
		return "", actions.Errorf(ErrUnauthenticated, "the JWT has no %s claim", names.Tenant)
	case names.Name == "email" && strings.Trim(string(actions.Lookup(all, []any{"email_verified"})), `"`) != "true":
		return "", actions.Errorf(ErrUnauthenticated, "the JWT's email is not verified")
	}
	name = config.OIDCPrefix + name
	return name, s.SetClaims(ctx, name, claims, token.IssuedAt)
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
