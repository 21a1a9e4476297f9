package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

// A tx remembers its first error and does nothing after it, so that a run of
// statements reads without checks between them.
type tx struct {
	store *Store
	db    database
	conn  connection
	now   time.Time
	err   error
	// head is the audit log's last link, once that has been read. audited are the records added.
	head    *Link
	audited []audit.Record
	// topics are to be signalled once it has committed.
	topics     []string
	hasWritten bool
}

// within runs f on a connection, and commits unless a statement or f has failed.
// Once begun it is not interrupted, so that a commit's outcome is known unless the database is lost.
func (s *Store) within(ctx context.Context, m mode, f func(*tx)) (t *tx, err error) {
	conn, err := s.db.begin(ctx, m)
	if err != nil {
		return nil, err
	}
	t, ended := &tx{store: s, db: s.db, conn: conn, now: s.db.now()}, false
	defer func() {
		if !ended {
			_ = conn.end(false) // f has panicked
		}
	}()
	f(t)
	ended = true
	if err = conn.end(t.err == nil && m >= quick); t.err != nil || m < quick {
		err = t.err
	}
	return t, err
}

// write is for a change. A durable one is on disk once it commits. Any other survives the process, but perhaps not a power cut.
func (s *Store) write(ctx context.Context, isDurable bool, f func(*tx)) error {
	m := quick
	if isDurable {
		m = durable
	}
	if newer := s.newer.Load(); newer != nil {
		return *newer
	}
	t, err := s.within(ctx, m, f)
	if isFull := errors.Is(err, errFull); isFull || err == nil && t.hasWritten {
		s.full.Store(isFull)
	}
	if err != nil {
		return err
	}
	if s.OnAudit != nil {
		for _, record := range t.audited {
			s.OnAudit(record)
		}
	}
	s.Signal(t.topics...)
	s.db.publish(t.topics)
	return nil
}

// maxRetryTime is how long a write that would otherwise cost a person's attention waits for the database to come back.
const maxRetryTime = 15 * time.Second

// writeWithRetries is [Store.write], tried again while the database is unavailable. A commit whose answer was lost
// may have succeeded, so f must fail if it has committed before.
func (s *Store) writeWithRetries(ctx context.Context, isDurable bool, f func(*tx)) error {
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if err := s.write(ctx, isDurable, f); !IsUnavailable(err) || time.Since(began) > min(s.leaseTime, maxRetryTime) {
			return err
		}
	}
}

// read runs f on one snapshot.
func (s *Store) read(ctx context.Context, f func(*tx)) error {
	_, err := s.within(context.WithoutCancel(ctx), snapshot, f)
	return err
}

// query runs f's statements outside a transaction. It is cheaper than [Store.read], but each may see a different moment.
func (s *Store) query(ctx context.Context, f func(*tx)) error {
	_, err := s.within(context.WithoutCancel(ctx), bare, f)
	return err
}

// scan is [Store.query] with no time limit, for a statement that goes through a whole table.
func (s *Store) scan(ctx context.Context, f func(*tx)) error {
	_, err := s.within(context.WithoutCancel(ctx), endless, f)
	return err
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
	result, err := t.conn.exec(query, args)
	if t.fail(t.db.explain(err)) {
		return 0
	}
	n, err := result.RowsAffected()
	t.fail(err)
	t.hasWritten = t.hasWritten || n > 0
	return n
}

// each scans every row into the same variables, and calls visit after each. visit may not use the transaction.
func (t *tx) each(into []any, visit func(), query string, args ...any) {
	if t.err != nil {
		return
	}
	t.fail(t.db.explain(t.conn.query(query, args, func(rows *sql.Rows) {
		for t.err == nil && rows.Next() && !t.fail(rows.Scan(into...)) {
			visit()
		}
	})))
}

// get reports whether there was a row.
func (t *tx) get(into []any, query string, args ...any) (found bool) {
	t.each(into, func() { found = true }, query, args...)
	return found
}

func (t *tx) exists(query string, args ...any) bool {
	return t.get([]any{new(int)}, "SELECT 1 FROM "+query+" LIMIT 1", args...)
}

func (t *tx) strings(query string, args ...any) (all []string) {
	var one string
	t.each([]any{&one}, func() { all = append(all, one) }, query, args...)
	return all
}

// insert adds n rows, many to a statement. into is a table and its columns.
func (t *tx) insert(into string, n int, row func(i int) []any) {
	const batch = 50 // the rest go singly, so that there are only two statements to compile
	for i := 0; i < n; {
		var args []any
		var values []string
		for end := i + max(batch*min((n-i)/batch, 1), 1); i < end; i++ {
			var places []string
			for _, arg := range row(i) {
				args = append(args, arg)
				places = append(places, "$"+strconv.Itoa(len(args)))
			}
			values = append(values, "("+strings.Join(places, ", ")+")")
		}
		t.exec("INSERT INTO "+into+" VALUES "+strings.Join(values, ", "), args...)
	}
}

// lock keeps other writers that name the same thing waiting, until this transaction ends.
// A run is locked before its caller, and a caller before its threads.
func (t *tx) lock(name ...string) { t.db.lock(t, true, name) }

// tryLock does not wait, and reports whether it has the lock.
func (t *tx) tryLock(name ...string) bool { return t.db.lock(t, false, name) }

func (t *tx) signal(topics ...string) { t.topics = append(t.topics, topics...) }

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

// drain gives a statement's rows to use, and returns what went wrong with the statement.
func drain(rows *sql.Rows, err error, use func(*sql.Rows)) error {
	if err != nil {
		return err
	}
	defer rows.Close()
	use(rows)
	return rows.Err()
}
