package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Compact gives the room of removed rows back to the disk, while hosts go on working. If mayRewrite and no other host
// has the state open, it also does what would hold other writers up.
func (s *Store) Compact(ctx context.Context, mayRewrite bool) error {
	others, err := s.db.otherHosts(ctx)
	if err != nil {
		return err
	}
	return s.db.classify(s.db.compact(ctx, mayRewrite && others == 0))
}

const (
	// vacuumPages is how many free pages one transaction gives back.
	vacuumPages = 2000
	// maxQuickRewrite is the size of the data that is rewritten in a second or two, even while hosts wait.
	maxQuickRewrite = 64 << 20
	// incrementalVacuum is the value of auto_vacuum with which free pages can be given back.
	incrementalVacuum = 2
)

// compact rewrites a database only if that was made without auto_vacuum, which the rewrite turns on.
func (db *sqlite) compact(ctx context.Context, mayRewrite bool) error {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	// The index frees the pages of removed records as it merges its parts.
	const merge = `INSERT INTO audit_terms (audit_terms, rank) VALUES ('merge', $1)`
	if _, err := conn.ExecContext(ctx, merge, vacuumPages); err != nil {
		return err
	}
	var mode, freePages, liveBytes int64
	err = conn.QueryRowContext(ctx, `
		SELECT auto_vacuum, freelist_count, (page_count - freelist_count) * page_size
		FROM pragma_auto_vacuum, pragma_freelist_count, pragma_page_count, pragma_page_size`,
	).Scan(&mode, &freePages, &liveBytes)

	switch {
	case err != nil || freePages == 0:
		return err
	case mode == incrementalVacuum:
		for ; freePages > 0 && err == nil; freePages -= vacuumPages {
			_, err = conn.ExecContext(ctx, fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, vacuumPages))
			time.Sleep(10 * time.Millisecond) // other writers poll for their turn
		}
	case mayRewrite || liveBytes <= maxQuickRewrite:
		_, err = conn.ExecContext(ctx, `PRAGMA auto_vacuum = INCREMENTAL; VACUUM`)
	}
	_, checkpointErr := conn.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`) // the file shrinks only now
	return errors.Join(err, checkpointErr)
}

// compact can shrink a table only by rewriting it. Short of that, the server's own vacuum lets new rows take the room.
func (db *postgres) compact(ctx context.Context, mayRewrite bool) error {
	if !mayRewrite {
		return nil
	}
	tables := slices.Concat(tablesOfActions, tablesOfRuns, []string{"runs", "audit", "audit_terms"})
	_, err := db.writers.ExecContext(ctx, `VACUUM (FULL, ANALYZE) `+strings.Join(tables, ", "))
	return err
}
