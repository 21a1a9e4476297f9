package store

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

// A Pass is what is kept of a one-time link, or of a browser's cookie.
type Pass struct {
	// Identity is empty for the owner.
	Identity, Tenant string
	// One of OSUser and Credential says how its holder was proved.
	OSUser, Credential string
	// ExpiresAt is zero if there is no such pass.
	ExpiresAt time.Time
}

const passColumns = `identity, tenant, os_user, credential, expires_at`

func (p *Pass) columns() []any {
	return []any{&p.Identity, &p.Tenant, &p.OSUser, &p.Credential, millis{&p.ExpiresAt}}
}

// AddPass stores a pass under the SHA-256 of its text.
func (s *Store) AddPass(ctx context.Context, hash string, pass Pass, record audit.Record) error {
	return s.write(ctx, relaxed, func(t *tx) {
		t.exec(`DELETE FROM passes WHERE expires_at <= $1`, millis{&t.now})
		t.exec(`
			INSERT INTO passes (`+passColumns+`, hash)
			VALUES ($1, $2, $3, $4, $5, $6)`,
			append(pass.columns(), hash)...)
		t.audit(record)
	})
}

// Pass returns the pass with a hash, or the zero Pass if there is none or it has expired.
func (s *Store) Pass(ctx context.Context, hash string) (pass Pass, err error) {
	err = s.read(ctx, func(t *tx) {
		t.query(`
			SELECT `+passColumns+`
			FROM passes
			WHERE hash = $1 AND expires_at > $2`,
			hash, millis{&t.now},
		).scan(pass.columns()...)
	})
	return pass, err
}

// TakePass removes a pass, and returns it to one caller alone.
func (s *Store) TakePass(ctx context.Context, hash string) (pass Pass, err error) {
	pass, err = s.Pass(ctx, hash) // reading first means that a wrong guess costs no write
	if err != nil || pass.ExpiresAt.IsZero() {
		return pass, err
	}
	err = s.write(ctx, durable, func(t *tx) {
		if t.exec(`DELETE FROM passes WHERE hash = $1`, hash) == 0 {
			pass = Pass{} // another caller was first
		}
	})
	return pass, err
}

// EndPass removes a pass, and stores record unless that had already been done.
func (s *Store) EndPass(ctx context.Context, hash string, record audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		if t.exec(`DELETE FROM passes WHERE hash = $1`, hash) > 0 {
			t.audit(record)
		}
	})
}

// PassHolders returns the identities that have a pass which has not expired.
func (s *Store) PassHolders(ctx context.Context) (names []string, err error) {
	err = s.read(ctx, func(t *tx) {
		names = t.query(`SELECT DISTINCT identity FROM passes WHERE expires_at > $1`, millis{&t.now}).strings()
	})
	return names, err
}

// EndPassesOf removes the passes of some identities.
func (s *Store) EndPassesOf(ctx context.Context, names []string, record audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		for _, name := range names {
			t.exec(`DELETE FROM passes WHERE identity = $1`, name)
		}
		t.audit(record)
	})
}

// EndPasses removes every pass, which signs every browser out.
func (s *Store) EndPasses(ctx context.Context, record audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		t.exec(`DELETE FROM passes`)
		t.audit(record)
	})
}
