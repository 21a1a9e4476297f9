package store

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/drawbridge/drawbridge/actions"
)

//go:embed migrations
var migrations embed.FS

// schemaVersion is the number of both databases' last migration.
const schemaVersion = 5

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
	if stored, err := provider.GetDBVersion(ctx); err != nil {
		return err
	} else if stored > schemaVersion {
		return tooNew(stored)
	}
	_, err = provider.Up(ctx)
	return err
}

func (s *Store) inspect(ctx context.Context) error {
	var version int64
	var original bool
	_, own := s.db.mark()
	err := s.glance(ctx, func(t *tx) {
		t.get([]any{&version, &original}, `SELECT (`+versionQuery+`), EXISTS (SELECT 1 FROM origin WHERE mark = `+own+`)`)
	})
	if err != nil {
		return err
	} else if version > schemaVersion {
		s.newer.Store(new(tooNew(version)))
	}
	if original {
		s.restored.Store(nil)
	} else {
		s.restored.Store(new(actions.Errorf(ErrUnavailable, "the database is a restored copy, whose approvals may have been used since; its owner must run `drawbridge state restored`")))
	}
	return nil
}

// Check returns why no run can be driven now, or nil. A host whose database a newer release has migrated writes nothing once it has looked.
func (s *Store) Check(ctx context.Context) error {
	if err := s.inspect(ctx); err != nil {
		return err
	}
	return *cmp.Or(s.newer.Load(), s.restored.Load(), new(error))
}
