package store

import (
	"context"
	"database/sql"
	"embed"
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
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations
var migrations embed.FS

// Open opens the SQLite database in a folder, and makes either if need be.
func Open(ctx context.Context, dir string) (*Store, error) {
	db := &sqlite{hosts: filepath.Join(dir, "hosts"), turn: make(chan struct{}, 1)}
	holder := NewID("host")
	if err := db.open(ctx, dir, holder); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the state in %s: %w", dir, err), db.close())
	}
	return &Store{backend: backend{db.reader, db.begin, db.gone, db.close}, holder: holder}, nil
}

type sqlite struct {
	reader, quick, durable *sql.DB
	// turn queues this process's writers, which SQLite would leave to sleep and retry.
	turn chan struct{}
	// Each process locks a file in hosts, and the system unlocks it when the process dies.
	hosts string
	alive *flock.Flock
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
		if db.gone(other.Name()) {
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
	connect := func(options string) *sql.DB {
		address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
			RawQuery: "_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)&" + options}
		pool, openErr := sql.Open("sqlite", address.String())
		err = errors.Join(err, openErr)
		return pool
	}
	db.reader = connect("_pragma=query_only(1)")
	db.quick = connect("_txlock=immediate&_pragma=synchronous(NORMAL)")
	db.durable = connect("_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)")
	if err != nil {
		return err
	}
	db.reader.SetMaxOpenConns(8)
	db.reader.SetMaxIdleConns(8)
	return migrate(ctx, db.durable, goose.DialectSQLite3, "migrations/sqlite")
}

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, dir string) error {
	files, err := fs.Sub(migrations, dir)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil || stored == known:
		return err
	case stored > known:
		return fmt.Errorf("it has schema version %d, and this release knows only %d; upgrade Drawbridge", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

func (db *sqlite) begin(ctx context.Context, durable bool) (*sql.Tx, func(), error) {
	if ctx.Err() != nil {
		return nil, nil, context.Cause(ctx)
	}
	select {
	case db.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
	release, pool := func() { <-db.turn }, db.quick
	if durable {
		pool = db.durable
	}
	tx, err := pool.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		release()
	}
	return tx, release, err
}

func (db *sqlite) gone(holder string) bool {
	lock := flock.New(filepath.Join(db.hosts, holder), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return free || errors.Is(err, fs.ErrNotExist)
}

func (db *sqlite) close() (err error) {
	for _, pool := range []*sql.DB{db.reader, db.quick, db.durable} {
		if pool != nil {
			err = errors.Join(err, pool.Close())
		}
	}
	if db.alive != nil {
		err = errors.Join(err, db.alive.Close())
		_ = os.Remove(db.alive.Path()) // the next to open the state also tries
	}
	return err
}
