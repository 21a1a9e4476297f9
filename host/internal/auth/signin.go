package auth

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// LinkLife is how long a one-time code can be used.
const LinkLife = 10 * time.Minute

const viaBrowser = "browser"

// OneTimeCode returns a code that [Service.Redeem] takes once, within [LinkLife].
func (a Actor) OneTimeCode(ctx context.Context) (string, error) {
	return a.issuePass(ctx, codePrefix, LinkLife, "created", "a one-time link")
}

// SignIn returns the text of a cookie with which a browser acts as the actor.
func (a Actor) SignIn(ctx context.Context) (cookie string, err error) {
	return a.issuePass(ctx, cookiePrefix, a.people().config.Review.Session, "signed_in", "a browser")
}

func (a Actor) mayUsePages() bool {
	return a.Oversees() || a.people().has(a.name, AgentRoles...)
}

// issuePass makes a one-time code or a cookie. outcome and what are for its audit record.
func (a Actor) issuePass(ctx context.Context, prefix string, life time.Duration, outcome, what string) (string, error) {
	if !a.mayUsePages() {
		return "", actions.Errorf(actions.ErrDenied,
			"%s has no role on this host, and so may not use these pages", a.name)
	}
	pass := store.Pass{
		Identity:   a.name,
		Tenant:     a.Tenant(),
		OSUser:     a.osUser(),
		Credential: a.credential,
		ExpiresAt:  time.Now().Add(life),
	}
	if !a.expiresAt.IsZero() && a.expiresAt.Before(pass.ExpiresAt) {
		pass.ExpiresAt = a.expiresAt
	}

	text := prefix + rand.Text()
	record := a.CredentialRecord(outcome, what)
	record.Tenant = pass.Tenant
	return text, a.service.Store.AddPass(ctx, digestOf(text), pass, record)
}

// Redeem uses up a one-time code, and returns whoever made it.
func (s *Service) Redeem(ctx context.Context, code string) (Actor, error) {
	spent := actions.Errorf(api.ErrUnauthenticated, "this link has been used or has expired; ask for a new one")
	if !strings.HasPrefix(code, codePrefix) {
		return Actor{}, spent
	}
	pass, err := s.Store.TakePass(ctx, digestOf(code))
	if err != nil {
		return Actor{}, err
	}
	return s.holderOf(ctx, pass, spent)
}

// Browser returns whoever has a cookie from [Actor.SignIn].
func (s *Service) Browser(ctx context.Context, cookie string) (Actor, error) {
	signedOut := actions.Errorf(api.ErrUnauthenticated, "you are not signed in")
	if !strings.HasPrefix(cookie, cookiePrefix) {
		return Actor{}, signedOut
	}
	pass, err := s.Store.Pass(ctx, digestOf(cookie))
	if err != nil {
		return Actor{}, err
	}
	return s.holderOf(ctx, pass, signedOut)
}

// holderOf returns the actor of a pass, if all that it was issued on still holds. For the zero pass it returns ifNone.
func (s *Service) holderOf(ctx context.Context, pass store.Pass, ifNone error) (Actor, error) {
	if pass.ExpiresAt.IsZero() {
		return Actor{}, ifNone
	}
	people := s.latestPeople()
	actor := Actor{service: s, name: pass.Identity, credential: pass.Credential, linkMaker: pass.OSUser, via: viaBrowser}
	if !actor.mayUsePages() || actor.Tenant() != pass.Tenant {
		return Actor{}, actions.Errorf(api.ErrUnauthenticated, "your identity has lost its role, or moved to another tenant")
	}
	if isToken(pass.Credential) {
		token, err := s.Store.TokenByID(ctx, pass.Credential)
		if err != nil {
			return Actor{}, err
		}
		if err := people.checkToken(token); err != nil {
			return Actor{}, err
		}
	}
	return actor, nil
}

// SignOut ends a cookie.
func (s *Service) SignOut(ctx context.Context, cookie string) error {
	_, err := s.Store.TakePass(ctx, digestOf(cookie))
	return err
}

// SignOutAll ends every cookie and one-time code, as the owner.
func (s *Service) SignOutAll(ctx context.Context) error {
	return s.Store.EndPasses(ctx, s.Owner().CredentialRecord("revoked", "every browser's sign-in"))
}

// A flowSecret is all that a browser keeps during a sign-on. The state, nonce and PKCE verifier are derived from it.
type flowSecret string

func (s flowSecret) state() string    { return digestOf("state" + string(s)) }
func (s flowSecret) nonce() string    { return digestOf("nonce" + string(s)) }
func (s flowSecret) verifier() string { return digestOf("verifier" + string(s)) }

// BeginSignOn returns where to send a browser to sign in with the config's issuer, and a secret that the browser must
// bring back to redirect.
func (s *Service) BeginSignOn(redirect string) (url, secret string, err error) {
	flow, err := s.Directory.People().issuer.flow(redirect)
	if err != nil {
		return "", "", err
	}
	kept := flowSecret(rand.Text())
	url = flow.AuthCodeURL(kept.state(), oidc.Nonce(kept.nonce()), oauth2.S256ChallengeOption(kept.verifier()))
	return url, string(kept), nil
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
