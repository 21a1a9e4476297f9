package store

import (
	"context"
	"time"
)

// Checkpoints returns the latest signed checkpoint of each public key.
func (s *Store) Checkpoints(ctx context.Context) (map[string]string, error) {
	notes := map[string]string{}
	err := s.query(ctx, func(t *tx) {
		var key, note string
		t.query(`SELECT public_key, note FROM checkpoints`).each([]any{&key, &note}, func() { notes[key] = note })
	})
	return notes, err
}

// SaveCheckpoint replaces a key's checkpoint. Once it returns, the records that the checkpoint names are on disk too,
// so a power cut cannot pass for a cut tail.
func (s *Store) SaveCheckpoint(ctx context.Context, publicKey, note string) error {
	return s.write(ctx, durable, func(t *tx) {
		t.exec(`
			INSERT INTO checkpoints (public_key, note)
			VALUES ($1, $2)
			ON CONFLICT (public_key) DO UPDATE SET note = $2`,
			publicKey, note)
	})
}

// Ends returns the first and the last link of the audit log. Both are zero if it is empty.
func (s *Store) Ends(ctx context.Context) (first, last Link, err error) {
	if err := s.Seal(ctx, waitIfBusy); err != nil {
		return first, last, err
	}
	err = s.query(ctx, func(t *tx) {
		t.query(`SELECT ` + linkColumns + ` FROM audit ORDER BY seq LIMIT 1`).scan(first.columns()...)
		t.query(`SELECT ` + linkColumns + ` FROM audit ORDER BY seq DESC LIMIT 1`).scan(last.columns()...)
	})
	return first, last, err
}

// TakeAudited reports whether this process has added a record to the audit log since it last asked.
func (s *Store) TakeAudited() bool { return s.hasAudited.Swap(false) }

// Place says where the state is: its folder, or its server and database without any credentials.
func (s *Store) Place() string { return s.db.place() }

// Now returns the time that all hosts of the state go by.
func (s *Store) Now() time.Time { return s.db.now() }
