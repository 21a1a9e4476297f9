package store

import (
	"context"
	"database/sql"
	"time"
)

// A database is all that differs between SQLite and PostgreSQL. It is safe for concurrent use.
type database interface {
	// begin takes a connection, and starts a transaction on it if the mode has one.
	begin(context.Context, mode) (connection, error)
	// classify turns a statement's error into an [ErrUnavailable] if the database is at fault. It returns any other
	// error, or nil, as it is.
	classify(error) error
	// place says where the database is, without any credentials.
	place() string
	// now returns the time that leases and expiries go by.
	now() time.Time

	// lock takes the lock with a name, and holds it until the transaction ends.
	lock(t *tx, name []string)
	// tryLock is lock without the wait. It reports whether it has the lock.
	tryLock(t *tx, name []string) bool
	// isGone reports whether a host is known to have died, which may be long before its leases run out.
	isGone(t *tx, holder string) bool

	// otherHosts counts the other processes that have the state open.
	otherHosts(context.Context) (int, error)

	// publish passes signals on to other hosts, if the database can.
	publish(topics []string)
	// pollInterval is how often to look for what other hosts have done without a signal.
	pollInterval() time.Duration
	// queuesAudit reports whether audit records are chained after their transaction, and not in it.
	queuesAudit() bool

	// addTerms and removeTerms keep the audit log's index. removeTerms removes the entries up to a key.
	addTerms(t *tx, entries []indexEntry)
	removeTerms(t *tx, lastKey int64)
	removeAllTerms(t *tx)
	// findTerms returns the keys of the first entries of a span that have all the terms, in the span's order. If
	// hasMore, it returns at least one, and others may lie beyond the last.
	findTerms(t *tx, terms []string, within span) (keys []int64, hasMore bool)
	// containing returns an operator and a pattern, which match a value that has the text in any letter case.
	containing(text string) (operator, pattern string)
	// jsonText returns the expression for a string in a column that holds a JSON object.
	jsonText(column, key string) string

	// originMark returns two SQL expressions. fresh is what to write as the origin table's mark. expected is what
	// the mark then equals, unless the database is a restored copy.
	originMark() (fresh, expected string)
	backUp(ctx context.Context, path string) error
	// compact is [Store.Compact].
	compact(ctx context.Context, mayRewrite bool) error
	close() error
}

// A connection belongs to one goroutine, from the database's begin until its own end.
type connection interface {
	exec(query string, args []any) (sql.Result, error)
	query(query string, args []any, use func(*sql.Rows)) error
	// end commits or rolls back any transaction, and gives the connection back.
	end(commit bool) error
}

// A mode is a way to use a connection.
type mode int

const (
	// autocommit reads outside a transaction.
	autocommit mode = iota
	// untimed is autocommit with no time limit on a statement.
	untimed
	// readOnly reads in a transaction, which sees one moment.
	readOnly
	// relaxed writes in a transaction whose commit survives the process, but perhaps not a power cut.
	relaxed
	// durable writes in a transaction that is on disk once it commits.
	durable
)

func (m mode) writes() bool { return m == relaxed || m == durable }

func (m mode) hasTransaction() bool { return m == readOnly || m.writes() }

func durableIf(condition bool) mode {
	if condition {
		return durable
	}
	return relaxed
}

// useRows gives a statement's rows to use, closes them, and returns what went wrong with the statement.
func useRows(rows *sql.Rows, use func(*sql.Rows)) error {
	defer rows.Close()
	use(rows)
	return rows.Err()
}
