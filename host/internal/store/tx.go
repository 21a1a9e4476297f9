package store

import (
	"context"
	"errors"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

// A tx is one use of a connection, which is a transaction in most modes. It remembers its first error and runs no
// statement after that, so a series of statements needs no checks between them.
type tx struct {
	store *Store
	db    database
	conn  connection
	// now is when the transaction began.
	now        time.Time
	err        error
	hasWritten bool

	// auditHead is the audit log's last link, once that has been read.
	auditHead *Link
	// audited are the records that the transaction has added.
	audited []audit.Record
	// topics are signalled once the transaction has committed.
	topics []string
}

// transact runs f on a connection. If the mode writes, it commits unless a statement or f has failed. Once begun it
// is not interrupted, so that a commit's outcome is known unless the database is lost.
func (s *Store) transact(ctx context.Context, m mode, f func(*tx)) (*tx, error) {
	conn, err := s.db.begin(ctx, m)
	if err != nil {
		return nil, err
	}
	t := &tx{store: s, db: s.db, conn: conn, now: s.db.now()}

	panicked := true
	defer func() {
		if panicked {
			_ = conn.end(false)
		}
	}()
	f(t)
	panicked = false

	commit := m.writes() && t.err == nil
	if err := conn.end(commit); err != nil && commit {
		return t, err
	}
	return t, t.err
}

// write runs f in a transaction, whose mode is relaxed or durable. Once that has committed, write passes on its audit
// records and its signals.
func (s *Store) write(ctx context.Context, m mode, f func(*tx)) error {
	if err := s.schemaErr.Load(); err != nil {
		return *err
	}
	t, err := s.transact(ctx, m, f)
	if errors.Is(err, errFull) {
		s.full.Store(true)
	}
	if err != nil {
		return err
	}
	if t.hasWritten {
		s.full.Store(false)
	}

	if len(t.audited) > 0 {
		s.hasAudited.Store(true)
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

const (
	// maxRetryTime is how long [Store.writeWithRetries] waits for the database to come back.
	maxRetryTime = 15 * time.Second
	retryDelay   = 100 * time.Millisecond
)

// writeWithRetries is [Store.write], tried again while the database is unavailable. It is for writes whose loss would
// cost a person's attention. A commit whose answer was lost may have succeeded, so f must fail if it has committed
// before.
func (s *Store) writeWithRetries(ctx context.Context, m mode, f func(*tx)) error {
	deadline := time.Now().Add(min(s.leaseTime, maxRetryTime))
	for {
		err := s.write(ctx, m, f)
		if !IsUnavailable(err) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(retryDelay)
	}
}

// read runs f in a read-only transaction, so that all its statements see the same moment.
func (s *Store) read(ctx context.Context, f func(*tx)) error {
	_, err := s.transact(context.WithoutCancel(ctx), readOnly, f)
	return err
}

// query runs f's statements outside a transaction. It is cheaper than [Store.read], but each statement may see a
// different moment.
func (s *Store) query(ctx context.Context, f func(*tx)) error {
	_, err := s.transact(context.WithoutCancel(ctx), autocommit, f)
	return err
}

// queryUntimed is [Store.query] with no time limit, for a statement that goes through a whole table.
func (s *Store) queryUntimed(ctx context.Context, f func(*tx)) error {
	_, err := s.transact(context.WithoutCancel(ctx), untimed, f)
	return err
}

// fail makes err the transaction's error, unless err is nil or the transaction has failed already.
func (t *tx) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *tx) failed() bool { return t.err != nil }

// lock keeps other writers that name the same thing waiting, until this transaction ends. To avoid deadlocks, a run
// is locked before its caller, and a caller before its threads.
func (t *tx) lock(name ...string) { t.db.lock(t, name) }

// tryLock is lock without the wait. It reports whether it has the lock.
func (t *tx) tryLock(name ...string) bool { return t.db.tryLock(t, name) }

// signal wakes those who wait for the topics, on every host, if the transaction commits.
func (t *tx) signal(topics ...string) { t.topics = append(t.topics, topics...) }
