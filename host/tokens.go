package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const tokenPrefix = "dbt_"

// ErrUnauthenticated is a bearer token that proves nothing. Its message is safe to show to whoever sent it.
var ErrUnauthenticated = errors.New("unauthenticated")

// A Token is what is kept of a bearer token: never its text.
type Token = store.Token

// ownersRecord is for what only whoever has the Host can do.
func (h *Host) ownersRecord(outcome, what string) audit.Record {
	return (&Session{host: h}).signed(audit.Record{Event: audit.Credential, Outcome: outcome, Reason: what})
}

// CreateToken makes a bearer token for an identity. Its text cannot be had again.
func (h *Host) CreateToken(ctx context.Context, identity, note string, life time.Duration) (text string, token Token, err error) {
	if _, err := h.As(identity); err != nil {
		return "", token, err
	} else if identity == "" || life <= 0 {
		return "", token, actions.Errorf(ErrInvalid, "a token needs an identity, and a life above zero")
	}
	text, now := tokenPrefix+rand.Text(), time.Now().UTC().Truncate(time.Second)
	token = Token{ID: store.NewID("tok"), Identity: identity, Tenant: h.now().people.identity(identity).Tenant,
		Note: h.bridge.Redact(note), CreatedAt: now, ExpiresAt: time.Now().UTC().Add(life).Truncate(time.Millisecond)}
	record := h.ownersRecord("created", "the token "+token.ID+" for "+identity)
	record.Tenant = token.Tenant
	return text, token, h.store.AddToken(ctx, token, actions.Digest([]byte(text)), record)
}

// Tokens lists every token, oldest first.
func (h *Host) Tokens(ctx context.Context) ([]Token, error) { return h.store.Tokens(ctx) }

// RevokeToken ends a token at once. The runs that were started with it can call
// nothing more, and the rows that were approved with it, and not yet sent, are pending again.
func (h *Host) RevokeToken(ctx context.Context, id string) error {
	return h.store.RevokeToken(ctx, id, h.ownersRecord("revoked", "the token "+id))
}

// ErrUnknownToken is the [ErrUnauthenticated] of a bearer token that is missing, or that this state never made.
var ErrUnknownToken = actions.Errorf(ErrUnauthenticated,
	"send Authorization: Bearer with a token from `drawbridge tokens create`")

// Authenticate returns the session of whoever has a bearer token: one from [Host.CreateToken], or a JWT of the config's issuer.
func (h *Host) Authenticate(ctx context.Context, bearer string) (*Session, error) {
	h.reloadIfEdited()
	now := h.now()
	if !strings.HasPrefix(bearer, tokenPrefix) && now.issuer != nil && strings.Count(bearer, ".") == 2 {
		subject, err := now.issuer.verify(ctx, h.store, bearer, "")
		if err == nil {
			err = now.people.checkName(subject.name, accessCredential)
		}
		if err != nil {
			return nil, err
		}
		return &Session{host: h, name: subject.name, credential: accessCredential, expiresAt: subject.expiresAt}, nil
	}
	token, err := h.store.Token(ctx, actions.Digest([]byte(bearer)))
	if err = cmp.Or(err, now.people.accepts(token)); err != nil {
		return nil, err
	}
	return &Session{host: h, name: token.Identity, credential: token.ID}, nil
}

func (p people) accepts(token Token) error {
	switch identity := p.identity(token.Identity); {
	case token.ID == "":
		return ErrUnknownToken
	case !token.RevokedAt.IsZero():
		return actions.Errorf(ErrUnauthenticated, "the token has been revoked")
	case time.Now().After(token.ExpiresAt):
		return actions.Errorf(ErrUnauthenticated, "the token expired at %s", token.ExpiresAt.Format(time.RFC3339))
	case identity.Roles == nil || identity.Tenant != token.Tenant:
		return actions.Errorf(ErrUnauthenticated, "the token's identity has been removed, or moved to another tenant")
	}
	return nil
}
