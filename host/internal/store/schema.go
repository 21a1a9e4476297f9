package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/drawbridge/drawbridge/actions"
)

//go:embed migrations
var migrations embed.FS

// These are the numbers of both databases' first and last migrations. The first makes the whole schema.
const (
	firstSchemaVersion = 4
	schemaVersion      = 5
)

func tooNew(stored int64) error {
	return actions.Errorf(ErrUnavailable, "the database has schema version %d, and this release knows only %d; upgrade Drawbridge", stored, schemaVersion)
}

const versionQuery = `SELECT max(version_id) FROM goose_db_version`

// isCurrent spares most starts the lock that a migration needs.
func isCurrent(ctx context.Context, db *sql.DB) bool {
	var stored int64
	return db.QueryRowContext(ctx, versionQuery).Scan(&stored) == nil && stored == schemaVersion
}

// migrate needs a lock that keeps other hosts from doing the same.
func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, dir string) error {
	files, err := fs.Sub(migrations, dir)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, err := provider.GetDBVersion(ctx)
	switch {
	case err != nil:
		return err
	case stored > schemaVersion:
		return tooNew(stored)
	case stored > 0 && stored < firstSchemaVersion:
		return fmt.Errorf("the database has schema version %d, which no release has had; move it aside", stored)
	}
	_, err = provider.Up(ctx)
	return err
}

func (s *Store) inspect(ctx context.Context) error {
	if err := s.identify(ctx); err != nil {
		return err
	}
	var version int64
	var original, isAbreast bool
	last := s.witness.recall()
	_, own := s.db.mark()
	err := s.query(ctx, func(t *tx) {
		t.get([]any{&version, &original}, `SELECT (`+versionQuery+`), EXISTS (SELECT 1 FROM origin WHERE mark = `+own+`)`)
		isAbreast = t.knows(last)
	})
	if err != nil {
		return err
	} else if version > schemaVersion {
		s.newer.Store(new(tooNew(version)))
	}
	if original && isAbreast {
		s.restored.Store(nil)
		return nil
	}
	s.restored.Store(&errRestored)
	if original { // hosts that have no witness to the lost claims must stop too, and if this fails it is tried again
		_ = s.write(ctx, true, func(t *tx) {
			if !t.knows(last) {
				t.exec(`UPDATE origin SET mark = 'rolled back'`)
			}
		})
	}
	return nil
}

// Check returns why no run can be driven now, or nil. A host whose database a newer release has migrated writes nothing once it has looked.
func (s *Store) Check(ctx context.Context) error {
	if err := s.inspect(ctx); err != nil {
		return err
	}
	if err := *cmp.Or(s.newer.Load(), s.restored.Load(), new(error)); err != nil || !s.full.Load() {
		return err
	}
	return s.Probe(ctx)
}

// probeSize is about what a run needs to store, and probeRest the time between probes.
const probeSize, probeRest = 64 << 10, time.Second

// Probe finds out whether the database has room, by writing to it. Anyone may cause it, so it rests between writes.
func (s *Store) Probe(ctx context.Context) error {
	last, now := s.probedAt.Load(), time.Now()
	if now.Sub(time.Unix(0, last)) > probeRest && s.probedAt.CompareAndSwap(last, now.UnixNano()) {
		filler := make([]byte, probeSize)
		rand.Read(filler)
		_ = s.write(ctx, false, func(t *tx) { t.exec(`UPDATE probe SET filler = $1`, filler) }) // it notes a full disk
	}
	return s.Full()
}

// Full returns an error if the latest write failed for want of room.
func (s *Store) Full() error {
	if s.full.Load() {
		return errFull
	}
	return nil
}
