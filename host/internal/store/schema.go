package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/drawbridge/drawbridge/actions"
)

//go:embed migrations
var migrations embed.FS

// These are the numbers of both databases' first and last migrations. The first makes the whole schema.
const (
	firstSchemaVersion = 4
	schemaVersion      = 8
)

func tooNew(stored int64) error {
	return actions.Errorf(ErrUnavailable,
		"the database has schema version %d, and this release knows only %d; upgrade Drawbridge", stored, schemaVersion)
}

const versionQuery = `SELECT max(version_id) FROM goose_db_version`

// isCurrent reports whether the database needs no migration. Asking first spares most starts a migration's lock.
func isCurrent(ctx context.Context, db *sql.DB) bool {
	var stored int64
	err := db.QueryRowContext(ctx, versionQuery).Scan(&stored)
	return err == nil && stored == schemaVersion
}

// migrate makes the schema, or brings it up to date. The caller holds a lock that keeps other hosts from
// doing the same.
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
