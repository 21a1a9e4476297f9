package store

import (
	"context"
	"time"
)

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

// Claims returns the claims of an identity, which are empty if it has never been seen.
func (s *Store) Claims(ctx context.Context, name string) (claims Claims, err error) {
	err = s.query(ctx, func(t *tx) {
		t.query(`SELECT claims FROM people WHERE name = $1`, name).scan(asJSON{&claims})
	})
	return claims, err
}

// SetClaims stores claims unless newer ones are stored, so an old token cannot bring back a lost right.
func (s *Store) SetClaims(ctx context.Context, name string, claims Claims, issued time.Time) error {
	var isUpToDate bool
	err := s.read(ctx, func(t *tx) {
		isUpToDate = t.exists(`
			FROM people
			WHERE name = $1 AND (issued_at > $2 OR issued_at = $2 AND claims = $3)`,
			name, millis{&issued}, asJSON{claims})
	})
	if err != nil || isUpToDate {
		return err
	}
	return s.write(ctx, durable, func(t *tx) {
		t.exec(`
			INSERT INTO people (name, issued_at, claims)
			VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE
			SET issued_at = $2, claims = $3
			WHERE people.issued_at <= $2`,
			name, millis{&issued}, asJSON{claims})
	})
}
