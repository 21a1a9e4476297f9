package auth

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/api"
)

// A flowSecret is all that a browser keeps during a sign-on. The state, nonce and PKCE verifier are derived from it.
type flowSecret string

func (s flowSecret) state() string    { return digestOf("state" + string(s)) }
func (s flowSecret) nonce() string    { return digestOf("nonce" + string(s)) }
func (s flowSecret) verifier() string { return digestOf("verifier" + string(s)) }

// A SignOn is a browser's visit to the config's issuer, which is about to begin.
type SignOn struct {
	// URL is where to send the browser.
	URL string
	// The browser must keep Secret. The issuer sends it back with State, which tells one sign-on from another.
	Secret, State string
}

// BeginSignOn starts a sign-on that comes back to redirect. With chooseAccount, the issuer asks who is there even if
// it already knows the browser.
func (s *Service) BeginSignOn(redirect string, chooseAccount bool) (SignOn, error) {
	issuer := s.Directory.People().issuer
	flow, err := issuer.flow(redirect)
	if err != nil {
		return SignOn{}, err
	}
	kept := flowSecret(rand.Text())
	options := []oauth2.AuthCodeOption{oidc.Nonce(kept.nonce()), oauth2.S256ChallengeOption(kept.verifier())}
	if chooseAccount {
		options = append(options, oauth2.SetAuthURLParam("prompt", issuer.accountPrompt()))
	}
	return SignOn{URL: flow.AuthCodeURL(kept.state(), options...), Secret: string(kept), State: kept.state()}, nil
}

// accountPrompt returns the prompt at which a person can give another account. Some issuers refuse select_account, so
// it goes only to one that offers it.
func (i *Issuer) accountPrompt() string {
	var metadata struct {
		Prompts []string `json:"prompt_values_supported"`
	}
	provider, err := i.discover()
	if err == nil && provider.Claims(&metadata) == nil && slices.Contains(metadata.Prompts, "select_account") {
		return "select_account"
	}
	return "login"
}

// FinishSignOn takes the state and code that the issuer sent a browser back with, and returns who has signed in.
func (s *Service) FinishSignOn(ctx context.Context, redirect, secret, state, code string) (Actor, error) {
	issuer := s.Directory.People().issuer
	flow, err := issuer.flow(redirect)
	if err != nil {
		return Actor{}, err
	}
	kept := flowSecret(secret)
	if kept == "" || state != kept.state() {
		return Actor{}, actions.Errorf(api.ErrUnauthenticated,
			"this sign-in took too long, or began in another browser; try again")
	}
	jwt, err := issuer.exchange(ctx, flow, code, kept.verifier())
	if err != nil {
		return Actor{}, err
	}
	who, err := issuer.verify(ctx, jwt, kept.nonce())
	if err != nil {
		return Actor{}, err
	}
	actor, err := s.admit(ctx, who)
	return actor.Via(viaBrowser), err
}
