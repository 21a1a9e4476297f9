package auth

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// The prefixes keep a bearer token, a one-time code and a cookie from serving as one another.
const (
	tokenPrefix  = "dbt_"
	codePrefix   = "dbl_"
	cookiePrefix = "dbc_"
)

// ErrUnknownToken is the [api.ErrUnauthenticated] of a bearer token that is missing, or that this state never made.
var ErrUnknownToken = actions.Errorf(api.ErrUnauthenticated,
	"send Authorization: Bearer with a token from `drawbridge tokens create`")

// digestOf returns what the store keeps in place of a token, code or cookie.
func digestOf(text string) string { return actions.Digest([]byte(text)) }

// CreateToken makes a bearer token for an identity, as the owner.
func (s *Service) CreateToken(ctx context.Context, identity, note string, life time.Duration) (string, store.Token, error) {
	holder, err := s.As(identity)
	if err != nil {
		return "", store.Token{}, err
	}
	if holder.IsOwner() || life <= 0 {
		return "", store.Token{}, actions.Errorf(actions.ErrInvalid, "a token needs an identity, and a life above zero")
	}

	text := tokenPrefix + rand.Text()
	now := time.Now().UTC()
	token := store.Token{
		ID:        store.NewID("tok"),
		Identity:  identity,
		Tenant:    holder.Tenant(),
		Note:      s.Redact(note),
		CreatedAt: now.Truncate(time.Second),
		ExpiresAt: now.Add(life).Truncate(time.Millisecond),
	}
	record := s.Owner().CredentialRecord("created", "the token "+token.ID+" for "+identity)
	record.Tenant = token.Tenant
	return text, token, s.Store.AddToken(ctx, token, digestOf(text), record)
}

// RevokeToken ends a token at once, as the owner.
func (s *Service) RevokeToken(ctx context.Context, id string) error {
	return s.Store.RevokeToken(ctx, id, s.Owner().CredentialRecord("revoked", "the token "+id))
}

// Authenticate returns whoever has a bearer token: one from [Service.CreateToken], or a JWT of the config's issuer.
func (s *Service) Authenticate(ctx context.Context, bearer string) (Actor, error) {
	people := s.latestPeople()
	looksLikeJWT := !strings.HasPrefix(bearer, tokenPrefix) && strings.Count(bearer, ".") == 2
	if looksLikeJWT && people.issuer != nil {
		who, err := people.issuer.verify(ctx, bearer, "")
		if err != nil {
			return Actor{}, err
		}
		actor, err := s.admit(ctx, who)
		if err != nil {
			return Actor{}, err
		}
		actor.expiresAt = who.expiresAt
		return actor, s.Directory.KeepJWT(ctx, who.name, bearer, who.expiresAt)
	}

	token, err := s.Store.Token(ctx, digestOf(bearer))
	if err != nil {
		return Actor{}, err
	}
	if err := people.checkToken(token); err != nil {
		return Actor{}, err
	}
	return Actor{service: s, name: token.Identity, credential: token.ID}, nil
}

// checkToken returns why a stored token proves nothing at present, or nil.
func (p People) checkToken(token store.Token) error {
	identity := p.identity(token.Identity)
	switch {
	case token.ID == "":
		return ErrUnknownToken
	case !token.RevokedAt.IsZero():
		return actions.Errorf(api.ErrUnauthenticated, "the token has been revoked")
	case time.Now().After(token.ExpiresAt):
		return actions.Errorf(api.ErrUnauthenticated, "the token expired at %s", token.ExpiresAt.Format(time.RFC3339))
	case identity.Roles == nil || identity.Tenant != token.Tenant:
		return actions.Errorf(api.ErrUnauthenticated, "the token's identity has been removed, or moved to another tenant")
	}
	return nil
}
