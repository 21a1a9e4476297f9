package store

import (
	"context"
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

func (token *Token) columns() []any {
	return []any{
		&token.ID, &token.Identity, &token.Tenant, &token.Note,
		millis{&token.CreatedAt}, millis{&token.ExpiresAt}, millis{&token.RevokedAt},
	}
}

// AddToken stores a token under the SHA-256 of its text.
func (s *Store) AddToken(ctx context.Context, token Token, hash string, record audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		t.exec(`
			INSERT INTO tokens (`+tokenColumns+`, hash)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			append(token.columns(), hash)...)
		t.audit(record)
	})
}

// Token returns the token with a hash. Its ID is empty if there is none.
func (s *Store) Token(ctx context.Context, hash string) (token Token, err error) {
	err = s.query(ctx, func(t *tx) {
		t.query(`SELECT `+tokenColumns+` FROM tokens WHERE hash = $1`, hash).scan(token.columns()...)
	})
	return token, err
}

// TokenByID is [Store.Token] for an id.
func (s *Store) TokenByID(ctx context.Context, id string) (token Token, err error) {
	err = s.query(ctx, func(t *tx) {
		t.query(`SELECT `+tokenColumns+` FROM tokens WHERE id = $1`, id).scan(token.columns()...)
	})
	return token, err
}

// Tokens lists tokens, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	tokens := []Token{}
	err := s.read(ctx, func(t *tx) {
		var token Token
		t.query(`SELECT `+tokenColumns+` FROM tokens ORDER BY created_at`).each(token.columns(), func() {
			tokens = append(tokens, token)
		})
	})
	return tokens, err
}

// RevokeToken ends a token, and withdraws the approvals that were given with it and are not yet used. Revoking a
// token again does nothing.
func (s *Store) RevokeToken(ctx context.Context, id string, record audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		revoked := t.query(`
			UPDATE tokens
			SET revoked_at = $2
			WHERE id = $1 AND revoked_at = 0
			RETURNING tenant`,
			id, millis{&t.now},
		).scan(&record.Tenant)
		if revoked {
			t.audit(record)
			t.withdrawVotes(id)
			return
		}
		if !t.exists(`FROM tokens WHERE id = $1`, id) {
			t.fail(actions.Errorf(ErrNotFound, "there is no token with that id; an id starts with tok_"))
		}
	})
}
