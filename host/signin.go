package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// LinkLife is how long a one-time code can be used.
const LinkLife = 10 * time.Minute

// The prefixes keep a code from serving as a cookie, and either as a bearer token.
const codePrefix, cookiePrefix = "dbl_", "dbc_"

const viaBrowser = "browser"

func (s *Session) issue(ctx context.Context, prefix string, life time.Duration, outcome, what string) (string, error) {
	people := s.people()
	if s.name != "" && !people.has(s.name, tool.Reviewer, tool.Admin) {
		return "", actions.Errorf(ErrDenied, "%s, with roles %v, may not use these pages, which are for reviewers and admins", s.name, s.Roles())
	}
	text := prefix + rand.Text()
	pass := store.Pass{Identity: s.name, Tenant: people.identity(s.name).Tenant, OSUser: s.osUser(), Credential: s.credential, ExpiresAt: time.Now().Add(life)}
	if !s.expiresAt.IsZero() && s.expiresAt.Before(pass.ExpiresAt) {
		pass.ExpiresAt = s.expiresAt
	}
	return text, s.host.store.AddPass(ctx, actions.Digest([]byte(text)), pass, s.signed(audit.Record{Event: audit.Credential, Outcome: outcome, Reason: what, Tenant: pass.Tenant}))
}

// OneTimeCode returns a code that [Host.Redeem] takes once, within [LinkLife]. Whoever has it can act as the session.
func (s *Session) OneTimeCode(ctx context.Context) (string, error) {
	return s.issue(ctx, codePrefix, LinkLife, "created", "a one-time link")
}

// SignIn returns the text of a cookie with which a browser acts as the session.
func (s *Session) SignIn(ctx context.Context) (cookie string, err error) {
	return s.issue(ctx, cookiePrefix, s.host.now().Review.Session, "signed_in", "a browser")
}

// Redeem uses up a one-time code.
func (h *Host) Redeem(ctx context.Context, code string) (*Session, error) {
	return h.holder(ctx, codePrefix, code, h.store.TakePass, "this link has been used or has expired; ask for a new one")
}

// Browser returns the session of whoever has a cookie from [Session.SignIn].
func (h *Host) Browser(ctx context.Context, cookie string) (*Session, error) {
	return h.holder(ctx, cookiePrefix, cookie, h.store.Pass, "you are not signed in")
}

func (h *Host) holder(ctx context.Context, prefix, text string, find func(context.Context, string) (store.Pass, error), none string) (_ *Session, err error) {
	var pass store.Pass
	if strings.HasPrefix(text, prefix) {
		if pass, err = find(ctx, actions.Digest([]byte(text))); err != nil {
			return nil, err
		}
	}
	h.reloadIfEdited()
	switch people := h.now().people.holding(pass.Identity, pass.Credential); {
	case pass.ExpiresAt.IsZero():
		return nil, actions.Errorf(ErrUnauthenticated, "%s", none)
	case pass.Identity != "" && (!people.has(pass.Identity, tool.Reviewer, tool.Admin) || people.identity(pass.Identity).Tenant != pass.Tenant):
		return nil, actions.Errorf(ErrUnauthenticated, "your identity has lost its role, or moved to another tenant")
	case pass.Credential != "" && !isJWT(pass.Credential):
		token, err := h.store.TokenByID(ctx, pass.Credential)
		if err = cmp.Or(err, people.accepts(token)); err != nil {
			return nil, err
		}
	}
	return &Session{host: h, name: pass.Identity, credential: pass.Credential, user: pass.OSUser, via: viaBrowser}, nil
}

// SignOut ends a cookie.
func (h *Host) SignOut(ctx context.Context, cookie string) error {
	_, err := h.store.TakePass(ctx, actions.Digest([]byte(cookie)))
	return err
}

// SignOutAll ends every cookie and one-time code.
func (h *Host) SignOutAll(ctx context.Context) error {
	return h.store.EndPasses(ctx, h.ownersRecord("revoked", "every browser's sign-in"))
}

// derived gives a sign-in's state, nonce and PKCE verifier from the one secret that its browser keeps.
func derived(secret, purpose string) string { return actions.Digest([]byte(purpose + secret)) }

// BeginSignOn returns where to send a browser to sign in with the config's issuer, and a secret that it must bring back to redirect.
func (h *Host) BeginSignOn(redirect string) (url, secret string, err error) {
	flow, err := h.now().issuer.flow(redirect)
	if err != nil {
		return "", "", err
	}
	secret = rand.Text()
	return flow.AuthCodeURL(derived(secret, "state"), oidc.Nonce(derived(secret, "nonce")), oauth2.S256ChallengeOption(derived(secret, "verifier"))), secret, nil
}

// FinishSignOn takes the state and code that the issuer sent the browser back with.
func (h *Host) FinishSignOn(ctx context.Context, redirect, secret, state, code string) (*Session, error) {
	issuer := h.now().issuer
	flow, err := issuer.flow(redirect)
	if err != nil {
		return nil, err
	} else if secret == "" || state != derived(secret, "state") {
		return nil, actions.Errorf(ErrUnauthenticated, "this sign-in took too long, or began in another browser; try again")
	}
	jwt, err := issuer.exchange(ctx, flow, code, derived(secret, "verifier"))
	if err != nil {
		return nil, err
	}
	subject, err := issuer.verify(ctx, h.store, jwt, derived(secret, "nonce"))
	if err == nil {
		err = h.now().people.checkName(subject.name, signOnCredential)
	}
	if err != nil {
		return nil, err
	}
	return &Session{host: h, name: subject.name, credential: signOnCredential, via: viaBrowser}, nil
}
