package store

import (
	"context"
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// A Token is what is kept of a bearer token.
type Token struct {
	ID       string `json:"id"`
	Identity string `json:"identity"`
	// Tenant is the identity's when the token was made. The token is void in any other.
	Tenant    string    `json:"tenant,omitempty"`
	Note      string    `json:"note,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

const tokenColumns = `id, identity, tenant, note, created_at, expires_at, revoked_at`

func (k *Token) columns() []any {
	return []any{&k.ID, &k.Identity, &k.Tenant, &k.Note, millis{&k.CreatedAt}, millis{&k.ExpiresAt}, millis{&k.RevokedAt}}
}

// AddToken stores a token under the SHA-256 of its text.
func (s *Store) AddToken(ctx context.Context, token Token, hash string, record audit.Record) error {
	return s.write(ctx, true, func(t *tx) {
		t.exec(`INSERT INTO tokens (`+tokenColumns+`, hash) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`, append(token.columns(), hash)...)
		t.audit(record)
	})
}

// Token returns the token with a hash. Its ID is empty if there is none.
func (s *Store) Token(ctx context.Context, hash string) (token Token, err error) {
	err = s.query(ctx, func(t *tx) { t.get(token.columns(), `SELECT `+tokenColumns+` FROM tokens WHERE hash = $1`, hash) })
	return token, err
}

// TokenByID is [Store.Token] for an id.
func (s *Store) TokenByID(ctx context.Context, id string) (token Token, err error) {
	err = s.query(ctx, func(t *tx) { t.get(token.columns(), `SELECT `+tokenColumns+` FROM tokens WHERE id = $1`, id) })
	return token, err
}

// Tokens lists tokens, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	tokens := []Token{}
	err := s.read(ctx, func(t *tx) {
		var token Token
		t.each(token.columns(), func() { tokens = append(tokens, token) }, `SELECT `+tokenColumns+` FROM tokens ORDER BY created_at`)
	})
	return tokens, err
}

// RevokeToken ends a token.
func (s *Store) RevokeToken(ctx context.Context, id string, record audit.Record) error {
	return s.write(ctx, true, func(t *tx) {
		if t.get([]any{&record.Tenant}, `UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at = 0 RETURNING tenant`, id, millis{&t.now}) {
			t.audit(record)
			t.withdrawVotes(id)
		} else if !t.exists(`tokens WHERE id = $1`, id) {
			t.fail(actions.Errorf(ErrNotFound, "there is no token with that id; an id starts with tok_"))
		}
	})
}

// Claims are what an OIDC issuer last said of someone.
type Claims struct {
	Issuer    string   `json:"issuer"`
	Groups    []string `json:"groups,omitempty"`
	Tenant    string   `json:"tenant,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Manager   string   `json:"manager,omitempty"`
	// Identifiers are all that the token called its subject, such as an id and an email address.
	Identifiers []string `json:"identifiers,omitempty"`
}

// Claims returns those of an identity, which are empty if it has never been seen.
func (s *Store) Claims(ctx context.Context, name string) (claims Claims, err error) {
	err = s.query(ctx, func(t *tx) { t.get([]any{asJSON{&claims}}, `SELECT claims FROM people WHERE name = $1`, name) })
	return claims, err
}

// SetClaims stores claims unless newer ones are stored, so an old token cannot bring back a lost right.
func (s *Store) SetClaims(ctx context.Context, name string, claims Claims, issued time.Time) error {
	var known bool
	err := s.read(ctx, func(t *tx) {
		known = t.exists(`people WHERE name = $1 AND (issued_at > $2 OR issued_at = $2 AND claims = $3)`, name, millis{&issued}, asJSON{claims})
	})
	if known || err != nil {
		return err
	}
	return s.write(ctx, true, func(t *tx) {
		t.exec(`INSERT INTO people (name, issued_at, claims) VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE SET issued_at = $2, claims = $3 WHERE people.issued_at <= $2`, name, millis{&issued}, asJSON{claims})
	})
}

// A Secret is one of the built-in store's.
type Secret struct {
	Name      string    `json:"name"`
	UpdatedAt time.Time `json:"updated_at"`
	Sealed    []byte    `json:"-"`
}

// Secrets lists the secrets by name.
func (s *Store) Secrets(ctx context.Context) ([]Secret, error) {
	secrets := []Secret{}
	err := s.read(ctx, func(t *tx) {
		var secret Secret
		t.each([]any{&secret.Name, millis{&secret.UpdatedAt}, &secret.Sealed}, func() { secrets = append(secrets, secret) }, `SELECT name, updated_at, sealed FROM secrets ORDER BY name`)
	})
	return secrets, err
}

// SecretsStamp returns a text that changes when any secret does.
func (s *Store) SecretsStamp(ctx context.Context) (string, error) {
	var count, sum int64
	err := s.query(ctx, func(t *tx) {
		t.get([]any{&count, &sum}, `SELECT count(*), COALESCE(sum(updated_at), 0) FROM secrets`)
	})
	return fmt.Sprint(count, " ", sum), err
}

// SetSecret stores a secret or, if sealed is nil, removes it.
func (s *Store) SetSecret(ctx context.Context, name string, sealed []byte, record audit.Record) error {
	return s.write(ctx, true, func(t *tx) {
		if sealed != nil {
			t.exec(`INSERT INTO secrets (name, updated_at, sealed) VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET updated_at = $2, sealed = $3`, name, millis{&t.now}, sealed)
		} else if t.exec(`DELETE FROM secrets WHERE name = $1`, name) == 0 {
			t.fail(actions.Errorf(ErrNotFound, "there is no secret %.100q", name))
		}
		t.audit(record)
	})
}
