// Package store keeps runs, actions and the audit log in SQL, for any number of
// processes at once.
//
// Only sqlite.go and the migrations know the database. Every other statement is
// portable, and each change of state is a compare-and-set on the rows it moves.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

// Errors that callers tell apart.
var (
	ErrNotFound = errors.New("not found")
	// ErrLeaseLost says that the run was cancelled, or that another host has it.
	ErrLeaseLost = errors.New("the run is no longer this host's to drive")
	// ErrRowChanged says that a row is not in the state that its claim expected.
	ErrRowChanged = errors.New("the row has changed")
)

// A Store is safe for concurrent use.
type Store struct {
	backend
	// OnAudit, if set before use, is told of each record once it is stored. It must be quick.
	OnAudit func(audit.Record)
	// holder names this process in leases.
	holder string
}

// A backend is what differs from one database to another.
type backend struct {
	reader *sql.DB
	// begin starts a transaction that no other writer interleaves with. A durable
	// one is on disk once it commits. Any other survives the process, but not a power cut.
	begin func(ctx context.Context, durable bool) (tx *sql.Tx, release func(), err error)
	// gone reports whether a holder is known to have died, before its leases run out.
	gone  func(holder string) bool
	close func() error
}

// Close gives up any leases.
func (s *Store) Close() error { return s.close() }

// NewID returns an id that cannot be guessed, such as run_x7k2….
func NewID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:16]) }

// A tx remembers its first error and does nothing after it, so that a run of
// statements reads without checks between them.
type tx struct {
	ctx context.Context
	sql interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
	now time.Time
	err error
	// head is the audit log's last link, once that has been read. audited are the records added.
	head    *Link
	audited []audit.Record
}

// write runs f in a transaction, which commits unless a statement or f has failed.
// Once begun it is not interrupted, so its caller always knows the outcome.
func (s *Store) write(ctx context.Context, durable bool, f func(*tx)) error {
	sqlTx, release, err := s.begin(ctx, durable)
	if err != nil {
		return err
	}
	defer release()
	defer sqlTx.Rollback()
	t := &tx{ctx: context.WithoutCancel(ctx), sql: sqlTx, now: time.Now()}
	if f(t); t.err != nil {
		return t.err
	}
	if err := sqlTx.Commit(); err != nil {
		return err
	}
	if s.OnAudit != nil {
		for _, record := range t.audited {
			s.OnAudit(record)
		}
	}
	return nil
}

// read runs f on one snapshot.
func (s *Store) read(ctx context.Context, f func(*tx)) error {
	ctx = context.WithoutCancel(ctx)
	sqlTx, err := s.reader.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer sqlTx.Rollback()
	t := &tx{ctx: ctx, sql: sqlTx, now: time.Now()}
	f(t)
	return t.err
}

// fail records err, and reports whether the transaction has failed.
func (t *tx) fail(err error) bool {
	if t.err == nil {
		t.err = err
	}
	return t.err != nil
}

// exec returns the number of rows changed.
func (t *tx) exec(query string, args ...any) int64 {
	if t.err != nil {
		return 0
	}
	result, err := t.sql.ExecContext(t.ctx, query, args...)
	if t.fail(err) {
		return 0
	}
	n, err := result.RowsAffected()
	t.fail(err)
	return n
}

// each scans every row into the same variables, and calls visit after each.
func (t *tx) each(into []any, visit func(), query string, args ...any) {
	if t.err != nil {
		return
	}
	rows, err := t.sql.QueryContext(t.ctx, query, args...)
	if t.fail(err) {
		return
	}
	defer rows.Close()
	for t.err == nil && rows.Next() && !t.fail(rows.Scan(into...)) {
		visit()
	}
	t.fail(rows.Err())
}

// get reports whether there was a row.
func (t *tx) get(into []any, query string, args ...any) (found bool) {
	t.each(into, func() { found = true }, query, args...)
	return found
}

// lock keeps other writers that name the same thing waiting, until this transaction ends. SQLite has one writer at a time.
func (t *tx) lock(...string) {}

func (t *tx) exists(query string, args ...any) bool {
	return t.get([]any{new(int)}, "SELECT 1 FROM "+query+" LIMIT 1", args...)
}

func (t *tx) strings(query string, args ...any) (all []string) {
	var one string
	t.each([]any{&one}, func() { all = append(all, one) }, query, args...)
	return all
}

// millis stores a time.
type millis struct{ *time.Time }

func (m millis) Value() (driver.Value, error) {
	if m.IsZero() {
		return int64(0), nil
	}
	return m.UnixMilli(), nil
}

func (m millis) Scan(value any) error {
	*m.Time = time.Time{}
	if n, _ := value.(int64); n != 0 {
		*m.Time = time.UnixMilli(n).UTC()
	}
	return nil
}

// asJSON stores a value as JSON text. To scan, give it a pointer.
type asJSON struct{ value any }

func (j asJSON) Value() (driver.Value, error) {
	data, err := json.Marshal(j.value)
	return string(data), err
}

func (j asJSON) Scan(value any) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds %T", value)
	}
	return json.Unmarshal([]byte(text), j.value)
}

// A Scope is what someone may see. The zero Scope is everything.
type Scope struct {
	// Tenant counts only if OneTenant is set, since "" is a tenant too.
	OneTenant bool
	Tenant    string
	// Caller, if set, narrows it to what that identity asked for.
	Caller string
}

// inScope is a condition on a table with tenant and caller columns. Its arguments come first.
const inScope = "(NOT $1 OR tenant = $2) AND ($3 = '' OR caller = $3)"

func (s Scope) and(args ...any) []any { return append([]any{s.OneTenant, s.Tenant, s.Caller}, args...) }
