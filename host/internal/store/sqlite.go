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

const (
	// sqliteReaders is how many connections a process has for reading.
	sqliteReaders = 8
	sqliteFile    = "drawbridge.db"
	// maxStatements bounds the prepared statements that one connection keeps.
	maxStatements = 300
)

// A sqlite is a state in a folder, which the processes of one machine can share.
type sqlite struct {
	dir  string
	pool *sql.DB
	// readers and writer each hold their idle connections, with nil for one that is not open yet. Having one writer
	// queues this process's transactions, which SQLite would leave to sleep and retry.
	readers, writer chan *sqliteConn
	// Each process locks a file of its own in hostsDir, and the system unlocks that file when the process dies.
	hostsDir string
	hostLock *flock.Flock
}

func openSQLite(ctx context.Context, dir, holder string) (*sqlite, error) {
	db := &sqlite{
		dir:      dir,
		readers:  make(chan *sqliteConn, sqliteReaders),
		writer:   make(chan *sqliteConn, 1),
		hostsDir: filepath.Join(dir, "hosts"),
	}
	fillWithUnopened(db.readers)
	fillWithUnopened(db.writer)
	if err := db.open(ctx, dir, holder); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the state in %s: %w", dir, err), db.close())
	}
	return db, nil
}

func fillWithUnopened(idle chan *sqliteConn) {
	for range cap(idle) {
		idle <- nil
	}
}

// open holds a lock on the folder, so that only one process at a time makes or migrates the database.
func (db *sqlite) open(ctx context.Context, dir, holder string) error {
	if err := os.MkdirAll(db.hostsDir, 0o700); err != nil {
		return err
	}
	unlock, err := lockFolder(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := db.register(holder); err != nil {
		return err
	}

	path := filepath.Join(dir, sqliteFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createFile(ctx, path); err != nil {
			return err
		}
	}
	pool, err := openFile(path, "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)", "journal_size_limit(16777216)")
	if err != nil {
		return err
	}
	db.pool = pool

	if isCurrent(ctx, db.pool) {
		return nil
	}
	return migrate(ctx, db.pool, goose.DialectSQLite3, "migrations/sqlite")
}

// lockFolder waits until no other process is opening or moving the state in a folder.
func lockFolder(ctx context.Context, dir string) (unlock func(), _ error) {
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// createFile makes an empty database that can give free pages back to the disk, which must be set before anything else.
// It is private, and SQLite gives its other files the permissions of this one.
func createFile(ctx context.Context, path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	file, err := openFile(path)
	if err != nil {
		return err
	}
	_, err = file.ExecContext(ctx, `PRAGMA auto_vacuum = INCREMENTAL`)
	return errors.Join(err, file.Close())
}

// register locks the file that shows that this host lives, and removes the files of hosts that are gone.
func (db *sqlite) register(holder string) error {
	others, err := os.ReadDir(db.hostsDir)
	if err != nil {
		return err
	}
	for _, other := range others {
		if db.isGone(nil, other.Name()) {
			_ = os.Remove(filepath.Join(db.hostsDir, other.Name())) // if it stays, it is only litter
		}
	}
	db.hostLock = flock.New(filepath.Join(db.hostsDir, holder))
	return db.hostLock.Lock()
}

func openFile(path string, pragmas ...string) (*sql.DB, error) {
	options := "_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)&_txlock=immediate"
	for _, pragma := range pragmas {
		options += "&_pragma=" + pragma
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: options,
	}
	return sql.Open("sqlite", address.String())
}

// A sqliteConn keeps its statements, since compiling one costs more than running it.
type sqliteConn struct {
	db         *sqlite
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	// idle is where the connection goes back to.
	idle chan *sqliteConn
	mode mode
	// isRelaxed says that the connection is set not to flush its commits.
	isRelaxed bool
}

func (db *sqlite) begin(ctx context.Context, m mode) (connection, error) {
	idle := db.readers
	if m.writes() {
		idle = db.writer
	}
	c, err := db.acquire(ctx, idle)
	if err != nil {
		return nil, err
	}
	if err := c.begin(m); err != nil {
		idle <- c
		return nil, db.classify(err)
	}
	return c, nil
}

// acquire waits for an idle connection, and opens it if that has not been done yet.
func (db *sqlite) acquire(ctx context.Context, idle chan *sqliteConn) (*sqliteConn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	select {
	case c := <-idle:
		if c != nil {
			return c, nil
		}
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	conn, err := db.pool.Conn(context.Background())
	if err != nil {
		idle <- nil
		return nil, db.classify(err)
	}
	return &sqliteConn{db: db, conn: conn, idle: idle, statements: map[string]*sql.Stmt{}}, nil
}

func (c *sqliteConn) begin(m mode) (err error) {
	c.mode = m
	switch {
	case m.writes():
		if err := c.setDurability(m); err != nil {
			return err
		}
		_, err = c.exec("BEGIN IMMEDIATE", nil)
	case m == readOnly:
		_, err = c.exec("BEGIN", nil)
	}
	return err
}

func (c *sqliteConn) setDurability(m mode) error {
	wantsRelaxed := m == relaxed
	if c.isRelaxed == wantsRelaxed {
		return nil
	}
	pragma := "PRAGMA synchronous = FULL"
	if wantsRelaxed {
		pragma = "PRAGMA synchronous = NORMAL"
	}
	if _, err := c.conn.ExecContext(context.Background(), pragma); err != nil {
		return err
	}
	c.isRelaxed = wantsRelaxed
	return nil
}

func (c *sqliteConn) prepared(query string) (*sql.Stmt, error) {
	if stmt := c.statements[query]; stmt != nil {
		return stmt, nil
	}
	if len(c.statements) >= maxStatements {
		c.closeStatements()
	}
	stmt, err := c.conn.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	c.statements[query] = stmt
	return stmt, nil
}

func (c *sqliteConn) closeStatements() {
	for _, stmt := range c.statements {
		stmt.Close()
	}
	clear(c.statements)
}

func (c *sqliteConn) exec(query string, args []any) (sql.Result, error) {
	stmt, err := c.prepared(query)
	if err != nil {
		return nil, err
	}
	return stmt.Exec(args...)
}

func (c *sqliteConn) query(query string, args []any, use func(*sql.Rows)) error {
	stmt, err := c.prepared(query)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	return useRows(rows, use)
}

func (c *sqliteConn) end(commit bool) (err error) {
	if commit {
		_, err = c.exec("COMMIT", nil)
	}
	hasCommitted := commit && err == nil
	if c.mode.hasTransaction() && !hasCommitted {
		_, _ = c.exec("ROLLBACK", nil) // after some errors, SQLite has done so itself
	}
	c.idle <- c
	return c.db.classify(err)
}

func (*sqlite) classify(err error) error {
	fault, ok := errors.AsType[*modernc.Error](err)
	if !ok {
		return err
	}
	primaryCode := fault.Code() & 0xff
	switch primaryCode {
	case codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_CANTOPEN, codes.SQLITE_READONLY:
		return errFull
	case codes.SQLITE_BUSY:
		return unavailable("another process has kept it locked")
	}
	return err
}

func (db *sqlite) place() string { return db.dir }

func (*sqlite) now() time.Time { return time.Now() }

// lock has nothing to do, since there is one writer at a time.
func (*sqlite) lock(*tx, []string) {}

func (*sqlite) tryLock(*tx, []string) bool { return true }

// publish cannot reach other processes, which poll often instead.
func (*sqlite) publish([]string) {}

func (*sqlite) pollInterval() time.Duration { return 100 * time.Millisecond }

func (*sqlite) queuesAudit() bool { return false }

// originMark is empty in the original. [sqlite.backUp] writes another into each copy.
func (*sqlite) originMark() (fresh, expected string) { return "''", "''" }

func (db *sqlite) isGone(_ *tx, holder string) bool {
	lock := flock.New(filepath.Join(db.hostsDir, holder), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	isFree, err := lock.TryRLock()
	return isFree || errors.Is(err, fs.ErrNotExist)
}

func (db *sqlite) otherHosts(context.Context) (count int, _ error) {
	hosts, err := os.ReadDir(db.hostsDir)
	for _, host := range hosts {
		if host.Name() != filepath.Base(db.hostLock.Path()) && !db.isGone(nil, host.Name()) {
			count++
		}
	}
	return count, err
}

// backUp marks the copy before it gives it its name, so that no host can use its approvals by mistake.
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
	if err := errors.Join(err, draft.Close()); err != nil {
		return fmt.Errorf("writing the backup: %w", err)
	}
	if err := markAsBackup(ctx, draft.Name()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func markAsBackup(ctx context.Context, path string) error {
	backup, err := openFile(path)
	if err != nil {
		return err
	}
	_, err = backup.ExecContext(ctx, `UPDATE origin SET mark = 'backup'`)
	return errors.Join(err, backup.Close())
}

// close waits for the connections that are in use. Later transactions fail.
func (db *sqlite) close() (err error) {
	if db.pool != nil {
		err = db.pool.Close()
	}
	closeConnections(db.readers)
	closeConnections(db.writer)
	if db.hostLock != nil {
		err = errors.Join(err, db.hostLock.Close())
		_ = os.Remove(db.hostLock.Path()) // the next host to open the state also tries
	}

	// A later transaction then fails to open its connection, and does not wait for one for ever.
	fillWithUnopened(db.readers)
	fillWithUnopened(db.writer)
	return err
}

// closeConnections takes every connection as it becomes idle, and closes it.
func closeConnections(idle chan *sqliteConn) {
	for range cap(idle) {
		if c := <-idle; c != nil {
			c.closeStatements()
			_ = c.conn.Close() // the pool may have closed it already
		}
	}
}
