package store

import (
	"context"
	"slices"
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
	return s.write(ctx, false, func(t *tx) {
		t.exec(`DELETE FROM passes WHERE expires_at <= $1`, millis{&t.now})
		t.exec(`INSERT INTO passes (`+passColumns+`, hash) VALUES ($1, $2, $3, $4, $5, $6)`, append(pass.columns(), hash)...)
		t.audit(record)
	})
}

// Pass returns one that has not expired.
func (s *Store) Pass(ctx context.Context, hash string) (pass Pass, err error) {
	err = s.read(ctx, func(t *tx) {
		t.get(pass.columns(), `SELECT `+passColumns+` FROM passes WHERE hash = $1 AND expires_at > $2`, hash, millis{&t.now})
	})
	return pass, err
}

// TakePass removes a pass, and returns it to one caller alone.
func (s *Store) TakePass(ctx context.Context, hash string) (pass Pass, err error) {
	if pass, err = s.Pass(ctx, hash); err != nil || pass.ExpiresAt.IsZero() {
		return pass, err // a guess costs no write
	}
	err = s.write(ctx, true, func(t *tx) {
		if t.exec(`DELETE FROM passes WHERE hash = $1`, hash) == 0 {
			pass = Pass{}
		}
	})
	return pass, err
}

// EndPasses removes them all.
func (s *Store) EndPasses(ctx context.Context, record audit.Record) error {
	return s.write(ctx, true, func(t *tx) {
		t.exec(`DELETE FROM passes`)
		t.audit(record)
	})
}

// SetInbox says where this host serves its pages, for as long as it lives.
func (s *Store) SetInbox(ctx context.Context, url string) error {
	return s.write(ctx, false, func(t *tx) {
		t.lock("inboxes")
		for _, holder := range t.strings(`SELECT holder FROM inboxes`) {
			if holder == s.holder || s.db.gone(t, holder) {
				t.exec(`DELETE FROM inboxes WHERE holder = $1`, holder)
			}
		}
		t.exec(`INSERT INTO inboxes (holder, url) VALUES ($1, $2)`, s.holder, url)
	})
}

// Inbox returns where a living host serves the pages, or "". All hosts give the same one, since a browser's sign-in
// holds for one address.
func (s *Store) Inbox(ctx context.Context) (found string, err error) {
	err = s.query(ctx, func(t *tx) {
		var all [][2]string
		var one [2]string
		t.each([]any{&one[0], &one[1]}, func() { all = append(all, one) }, `SELECT holder, url FROM inboxes ORDER BY url`)
		if i := slices.IndexFunc(all, func(one [2]string) bool { return one[0] == s.holder || !s.db.gone(t, one[0]) }); i >= 0 {
			found = all[i][1]
		}
	})
	return found, err
}
