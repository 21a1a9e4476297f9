package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

const sqliteReaders = 8

type sqlite struct {
	pool *sql.DB
	// Each holds its idle connections, or nil for one that is not open yet. The one writer
	// queues this process's transactions, which SQLite would leave to sleep and retry.
	readers, writer chan *sqliteConn
	// Each process locks a file in hosts, and the system unlocks it when the process dies.
	hosts string
	alive *flock.Flock
}

func openSQLite(ctx context.Context, dir, holder string) (*sqlite, error) {
	db := &sqlite{hosts: filepath.Join(dir, "hosts"), readers: make(chan *sqliteConn, sqliteReaders), writer: make(chan *sqliteConn, 1)}
	for _, idle := range []chan *sqliteConn{db.readers, db.writer} {
		for range cap(idle) {
			idle <- nil
		}
	}
	if err := db.open(ctx, dir, holder); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the state in %s: %w", dir, err), db.close())
	}
	return db, nil
}

func openFile(path, options string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)&_txlock=immediate" + options}
	return sql.Open("sqlite", address.String())
}

func (db *sqlite) open(ctx context.Context, dir, holder string) (err error) {
	if err := os.MkdirAll(db.hosts, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	others, err := os.ReadDir(db.hosts)
	if err != nil {
		return err
	}
	for _, other := range others {
		if db.gone(nil, other.Name()) {
			_ = os.Remove(filepath.Join(db.hosts, other.Name())) // if it stays, it is only litter
		}
	}
	db.alive = flock.New(filepath.Join(db.hosts, holder))
	if err := db.alive.Lock(); err != nil {
		return err
	}

	// SQLite gives its other files the permissions of this one.
	path := filepath.Join(dir, "drawbridge.db")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
	}
	if db.pool, err = openFile(path, "&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"); err != nil || isCurrent(ctx, db.pool) {
		return err
	}
	return migrate(ctx, db.pool, goose.DialectSQLite3, "migrations/sqlite")
}

// A sqliteConn keeps its statements, since compiling one costs more than running it.
type sqliteConn struct {
	db         *sqlite
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	home       chan *sqliteConn
	mode       mode
	relaxed    bool // its commits are not flushed
}

const maxStatements = 300

func (db *sqlite) begin(ctx context.Context, m mode) (_ connection, err error) {
	var c *sqliteConn
	home := db.readers
	if m >= quick {
		home = db.writer
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	select {
	case c = <-home:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if c == nil {
		c = &sqliteConn{db: db, home: home, statements: map[string]*sql.Stmt{}}
		if c.conn, err = db.pool.Conn(context.Background()); err != nil {
			home <- nil
			return nil, db.explain(err)
		}
	}
	if c.mode = m; m >= quick && c.relaxed != (m == quick) {
		if _, err = c.conn.ExecContext(context.Background(), map[mode]string{quick: "PRAGMA synchronous = NORMAL", durable: "PRAGMA synchronous = FULL"}[m]); err == nil {
			c.relaxed = m == quick
		}
	}
	if err == nil && m >= quick {
		_, err = c.exec("BEGIN IMMEDIATE", nil)
	} else if m == snapshot {
		_, err = c.exec("BEGIN", nil)
	}
	if err != nil {
		home <- c
		return nil, db.explain(err)
	}
	return c, nil
}

func (c *sqliteConn) prepared(query string) (statement *sql.Stmt, err error) {
	if statement = c.statements[query]; statement != nil {
		return statement, nil
	} else if len(c.statements) >= maxStatements {
		c.forget()
	}
	if statement, err = c.conn.PrepareContext(context.Background(), query); err == nil {
		c.statements[query] = statement
	}
	return statement, err
}

func (c *sqliteConn) forget() {
	for _, statement := range c.statements {
		statement.Close()
	}
	clear(c.statements)
}

func (c *sqliteConn) exec(query string, args []any) (sql.Result, error) {
	statement, err := c.prepared(query)
	if err != nil {
		return nil, err
	}
	return statement.Exec(args...)
}

func (c *sqliteConn) query(query string, args []any, use func(*sql.Rows)) error {
	statement, err := c.prepared(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	return drain(rows, err, use)
}

func (c *sqliteConn) end(commit bool) (err error) {
	if commit {
		_, err = c.exec("COMMIT", nil)
	}
	if c.mode >= snapshot && (!commit || err != nil) {
		_, _ = c.exec("ROLLBACK", nil) // after some errors, SQLite has done so itself
	}
	c.home <- c
	return c.db.explain(err)
}

func (*sqlite) explain(err error) error {
	fault, ok := errors.AsType[*modernc.Error](err)
	if !ok {
		return err
	}
	switch fault.Code() & 0xff {
	case codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_CANTOPEN, codes.SQLITE_READONLY:
		return errFull
	case codes.SQLITE_BUSY:
		return unavailable("another process has kept it locked")
	}
	return err
}

func (*sqlite) now() time.Time { return time.Now() }

// lock has nothing to do, since there is one writer at a time.
func (*sqlite) lock(*tx, bool, []string) bool { return true }
func (*sqlite) publish([]string)              {}
func (*sqlite) poll() time.Duration           { return 100 * time.Millisecond }
func (*sqlite) queues() bool                  { return false }
func (*sqlite) mark() (fresh, own string)     { return "''", "''" }

func (db *sqlite) gone(_ *tx, holder string) bool {
	lock := flock.New(filepath.Join(db.hosts, holder), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return free || errors.Is(err, fs.ErrNotExist)
}

// backUp marks the copy, so that no host can use its approvals by mistake.
func (db *sqlite) backUp(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".drawbridge-backup-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = db.pool.ExecContext(ctx, `VACUUM INTO $1`, draft.Name())
	if err = errors.Join(err, draft.Close()); err != nil {
		return fmt.Errorf("writing the backup: %w", err)
	}
	backup, err := openFile(draft.Name(), "")
	if err != nil {
		return err
	}
	_, err = backup.ExecContext(ctx, `UPDATE origin SET mark = 'backup'`)
	if err = errors.Join(err, backup.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// close waits for the connections that are in use. Later transactions fail.
func (db *sqlite) close() (err error) {
	if db.pool != nil {
		err = db.pool.Close()
	}
	for _, idle := range []chan *sqliteConn{db.readers, db.writer} {
		for range cap(idle) {
			if c := <-idle; c != nil {
				c.forget()
				_ = c.conn.Close() // the pool may have
			}
			defer func() { idle <- nil }()
		}
	}
	if db.alive != nil {
		err = errors.Join(err, db.alive.Close())
		_ = os.Remove(db.alive.Path()) // the next to open the state also tries
	}
	return err
}
