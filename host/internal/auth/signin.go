package auth

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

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

var errSpentCode = actions.Errorf(api.ErrUnauthenticated, "this link has been used or has expired")

// CheckCode returns why [Service.Redeem] would refuse a one-time code, or nil. It does not use the code up.
func (s *Service) CheckCode(ctx context.Context, code string) error {
	if !strings.HasPrefix(code, codePrefix) {
		return errSpentCode
	}
	pass, err := s.Store.Pass(ctx, digestOf(code))
	if err != nil {
		return err
	}
	_, err = s.holderOf(ctx, pass, errSpentCode)
	return err
}

// Redeem uses up a one-time code, and returns whoever made it.
func (s *Service) Redeem(ctx context.Context, code string) (Actor, error) {
	if !strings.HasPrefix(code, codePrefix) {
		return Actor{}, errSpentCode
	}
	pass, err := s.Store.TakePass(ctx, digestOf(code))
	if err != nil {
		return Actor{}, err
	}
	return s.holderOf(ctx, pass, errSpentCode)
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

// SignOut ends the cookie that the actor has come with.
func (a Actor) SignOut(ctx context.Context, cookie string) error {
	record := a.CredentialRecord("signed_out", "a browser")
	record.Tenant = a.Tenant()
	return a.service.Store.EndPass(ctx, digestOf(cookie), record)
}

// SignOutPerson ends an identity's cookies and one-time codes, as the owner. That includes those under any other name
// that the issuer gives the same person. It reports whether there were any.
func (s *Service) SignOutPerson(ctx context.Context, name string) (wasSignedIn bool, err error) {
	if name == "" {
		return false, actions.Errorf(actions.ErrInvalid, "name the identity to sign out")
	}
	holders, err := s.Store.PassHolders(ctx)
	if err != nil {
		return false, err
	}
	people := s.latestPeople().reportingTo(&err)
	names := slices.DeleteFunc(holders, func(holder string) bool { return !people.samePerson(holder, name) })
	if err != nil {
		return false, err
	}
	if len(names) == 0 {
		_, err := s.As(name) // a name that has no pass and is not known is most likely misspelt
		return false, err
	}

	record := s.Owner().CredentialRecord("revoked", "every browser's sign-in as "+strings.Join(names, " and "))
	record.Tenant = people.identity(name).Tenant
	return true, s.Store.EndPassesOf(ctx, names, record)
}

// SignOutAll ends every cookie and one-time code, as the owner.
func (s *Service) SignOutAll(ctx context.Context) error {
	return s.Store.EndPasses(ctx, s.Owner().CredentialRecord("revoked", "every browser's sign-in"))
}
