package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// movedTables are those that a move copies, each after those that it refers to. The others hold only what belongs to
// one database, or the audit log's index, which is made again.
var movedTables = []string{
	"runs", "scripts", "outputs", "journal",
	"actions", "action_files", "action_chunks", "action_views", "action_effects", "action_rows", "forecasts", "notices",
	"threads", "thread_chunks", "thread_files",
	"audit", "checkpoints", "witnesses",
	"tokens", "people", "passes", "secrets", "sign_ins", "sign_in_flows", "subject_tokens",
	"pins", "cache",
}

// learntTables are those that `drawbridge check` fills by itself. A state with rows in no others counts as empty.
var learntTables = []string{"pins", "cache"}

// One transaction of a copy ends at copyRows rows, or once it has copyBytes.
const (
	copyRows  = 2000
	copyBytes = 8 << 20
)

// copyTables replaces the destination's tables with the source's, and returns how many rows those have.
func (m *move) copyTables(ctx context.Context) (rows int64, err error) {
	if err := m.destination.write(ctx, durable, emptyTables); err != nil {
		return 0, err
	}
	for _, table := range movedTables {
		copied, err := m.copyTable(ctx, table)
		if err != nil {
			return 0, fmt.Errorf("copying the table %s: %w", table, err)
		}
		rows += copied
	}
	return rows, nil
}

func emptyTables(t *tx) {
	t.db.removeAllTerms(t)
	t.exec(`UPDATE audit_indexed SET key = 0, hash = ''`)
	t.exec(`DELETE FROM inboxes`)
	if _, isServer := t.db.(*postgres); isServer {
		thaw(t)
		t.exec(`TRUNCATE audit_queue, ` + strings.Join(movedTables, ", "))
		return
	}
	for _, table := range slices.Backward(movedTables) {
		t.exec(`DELETE FROM ` + table)
	}
}

// copyTable copies one table, and then reads the copy back to compare it.
func (m *move) copyTable(ctx context.Context, name string) (int64, error) {
	table, err := m.source.describe(ctx, name)
	if err != nil {
		return 0, err
	}
	progress := MoveProgress{Table: name, Of: table.rows}

	var batch [][]any
	batchBytes := 0
	flush := func() error {
		err := m.destination.write(ctx, relaxed, func(t *tx) {
			t.insert(name+" ("+table.columns+")", len(batch), func(i int) []any { return batch[i] })
		})
		progress.Rows += int64(len(batch))
		m.opts.Progress(progress)
		batch = nil
		batchBytes = 0
		return err
	}
	original, err := m.source.readTable(ctx, table, func(row []any, size int) error {
		batch = append(batch, row)
		if batchBytes += size; len(batch) < copyRows && batchBytes < copyBytes {
			return nil
		}
		return flush()
	})
	if err == nil && batch != nil {
		err = flush()
	}
	if err != nil {
		return 0, err
	}

	progress = MoveProgress{Table: name, Of: table.rows, IsChecking: true}
	copied, err := m.destination.readTable(ctx, table, func([]any, int) error {
		if progress.Rows++; progress.Rows%copyRows == 0 {
			m.opts.Progress(progress)
		}
		return nil
	})
	if err == nil && copied != original {
		err = fmt.Errorf("the copy's %d rows are not the same as the original's %d", copied.rows, original.rows)
	}
	return original.rows, err
}

// A table is what a copy needs to know of one.
type table struct {
	name string
	// columns are the names, with commas between them. types are the database's own names for their types.
	columns string
	types   []string
	rows    int64
}

func (s *Store) describe(ctx context.Context, name string) (described table, err error) {
	described.name = name
	err = s.queryUntimed(ctx, func(t *tx) {
		t.query(`SELECT count(*) FROM ` + name).scan(&described.rows)
		err := t.conn.query(`SELECT * FROM `+name+` LIMIT 0`, nil, func(rows *sql.Rows) {
			columns, err := rows.ColumnTypes()
			t.fail(err)
			var names []string
			for _, column := range columns {
				names = append(names, column.Name())
				described.types = append(described.types, column.DatabaseTypeName())
			}
			described.columns = strings.Join(names, ", ")
		})
		t.fail(t.db.classify(err))
	})
	return described, err
}

// holderFor returns what takes a column's value from either database in the same form.
func holderFor(columnType string) driver.Valuer {
	switch columnType {
	case "BOOLEAN", "BOOL":
		return &sql.NullBool{}
	case "INTEGER", "INT4", "INT8":
		return &sql.NullInt64{}
	case "BLOB", "BYTEA":
		return &blob{}
	}
	return &sql.NullString{}
}

// A blob keeps a value of no bytes apart from NULL.
type blob struct{ sql.NullString }

func (b *blob) Value() (driver.Value, error) {
	if !b.Valid {
		return nil, nil
	}
	return append([]byte{}, b.String...), nil
}

// A tableSum is the same for two tables that have the same rows, in whatever order.
type tableSum struct {
	rows int64
	// sum adds up the starts of the rows' hashes.
	sum [2]uint64
}

// readTable visits each row of a table, with its size in bytes.
func (s *Store) readTable(ctx context.Context, table table, visit func(row []any, size int) error) (tableSum, error) {
	var holders []any
	for _, columnType := range table.types {
		holders = append(holders, holderFor(columnType))
	}

	var total tableSum
	var encoded []byte
	err := s.queryUntimed(ctx, func(t *tx) {
		t.query(`SELECT `+table.columns+` FROM `+table.name).each(holders, func() {
			row := make([]any, len(holders))
			encoded = encoded[:0]
			for i, holder := range holders {
				row[i], _ = holder.(driver.Valuer).Value() // none of the holders can fail
				encoded = appendValue(encoded, row[i])
			}
			hash := sha256.Sum256(encoded)
			total.rows++
			total.sum[0] += binary.BigEndian.Uint64(hash[0:])
			total.sum[1] += binary.BigEndian.Uint64(hash[8:])
			t.fail(cmp.Or(context.Cause(ctx), visit(row, len(encoded))))
		})
	})
	return total, err
}

// appendValue encodes a value so that no two rows have the same encoding.
func appendValue(encoded []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return append(fmt.Appendf(encoded, "text %d ", len(value)), value...)
	case []byte:
		return append(fmt.Appendf(encoded, "blob %d ", len(value)), value...)
	}
	return fmt.Appendf(encoded, "%v ", value)
}
