package store

import (
	"context"
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// A Secret is an entry of the built-in secret store. Its value is encrypted with a key that is not in the state.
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
		t.query(`
			SELECT name, updated_at, sealed
			FROM secrets
			ORDER BY name`,
		).each([]any{&secret.Name, millis{&secret.UpdatedAt}, &secret.Sealed}, func() {
			secrets = append(secrets, secret)
		})
	})
	return secrets, err
}

// SecretsStamp returns a text that changes when any secret does.
func (s *Store) SecretsStamp(ctx context.Context) (string, error) {
	var count, sum int64
	err := s.query(ctx, func(t *tx) {
		t.query(`SELECT count(*), COALESCE(sum(updated_at), 0) FROM secrets`).scan(&count, &sum)
	})
	return fmt.Sprint(count, " ", sum), err
}

// SetSecret stores a secret or, if sealed is nil, removes it.
func (s *Store) SetSecret(ctx context.Context, name string, sealed []byte, record audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		if sealed == nil {
			t.deleteSecret(name)
		} else {
			t.exec(`
				INSERT INTO secrets (name, updated_at, sealed)
				VALUES ($1, $2, $3)
				ON CONFLICT (name) DO UPDATE
				SET updated_at = $2, sealed = $3`,
				name, millis{&t.now}, sealed)
		}
		t.audit(record)
	})
}

func (t *tx) deleteSecret(name string) {
	if t.exec(`DELETE FROM secrets WHERE name = $1`, name) == 0 {
		t.fail(actions.Errorf(ErrNotFound, "there is no secret %.100q", name))
	}
}
