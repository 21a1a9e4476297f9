package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
)

const (
	// A host has so many connections for reading and as many for writing, since a writer may read. Its listener has one more.
	postgresPool = 8
	// connectTime bounds the wait for a connection, and statementTime a statement.
	connectTime, statementTime = 5 * time.Second, 20 * time.Second
)

// A postgres commits every write to disk, whatever the server's default: a host can outlive the database's crash, and would act on what that had lost.
type postgres struct {
	readers, writers *sql.DB
	*listener
}

func openPostgres(ctx context.Context, address, holder string, local *signals) (*postgres, error) {
	settings, err := pgx.ParseConfig(address)
	if err != nil { // its message could quote a password
		return nil, actions.Errorf(config.ErrInvalid, "state: this is not a URL like postgres://user@host:5432/database?sslmode=verify-full; percent-encode any odd character in a password")
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, connectTime)
	settings.RuntimeParams["application_name"] = cmp.Or(settings.RuntimeParams["application_name"], "drawbridge")
	// The timeout frees the locks of a host that has stalled in a transaction. A pooler would refuse these as parameters.
	configure := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '5s'; SET jit = off`)
		return err
	})
	db := &postgres{readers: stdlib.OpenDB(*settings, configure), writers: stdlib.OpenDB(*settings, configure)}
	for _, pool := range []*sql.DB{db.readers, db.writers} {
		pool.SetMaxOpenConns(postgresPool)
		pool.SetMaxIdleConns(postgresPool)
	}
	if db.listener, err = listen(ctx, settings, holder, local, db.writers); err == nil && !isCurrent(ctx, db.readers) {
		err = db.migrate(ctx, settings)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the state in PostgreSQL: %w", err), db.close())
	}
	return db, nil
}

func (db *postgres) migrate(ctx context.Context, settings *pgx.ConnConfig) error {
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx)) // which frees the lock
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, lockKey([]string{"migration"})); err != nil {
		return err
	}
	return migrate(ctx, db.writers, goose.DialectPostgres, "migrations/postgres")
}

type postgresConn struct {
	db   *postgres
	conn *sql.Conn
	mode mode
}

// begin goes on to another connection if the server has dropped one, since nothing has been done yet.
func (db *postgres) begin(ctx context.Context, m mode) (_ connection, err error) {
	pool, start := db.readers, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	if m >= quick {
		pool, start = db.writers, `BEGIN ISOLATION LEVEL READ COMMITTED;
			SELECT set_config('synchronous_commit', 'on', TRUE) WHERE current_setting('synchronous_commit') = 'off'`
	}
	waiting, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	for range postgresPool + 1 {
		c := &postgresConn{db: db, mode: m}
		if c.conn, err = pool.Conn(waiting); err != nil {
			break
		} else if m < snapshot {
			return c, nil
		} else if _, err = c.conn.ExecContext(waiting, start); err == nil {
			return c, nil
		}
		c.discard()
	}
	return nil, cmp.Or(context.Cause(ctx), db.explain(err))
}

func (c *postgresConn) discard() {
	_ = c.conn.Raw(func(any) error { return driver.ErrBadConn })
	_ = c.conn.Close()
}

func (c *postgresConn) limit() (context.Context, context.CancelFunc) {
	if c.mode == endless {
		return context.WithCancel(context.Background())
	}
	return context.WithTimeout(context.Background(), statementTime)
}

// storable replaces what a text column cannot hold. Stored text has been cleaned before, so this is for what is looked up.
func storable(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		if value := reflect.Indirect(reflect.ValueOf(arg)); value.Kind() == reflect.String {
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(value.String(), "\ufffd"), "\x00", "\ufffd")
		}
	}
	return args
}

func (c *postgresConn) exec(query string, args []any) (sql.Result, error) {
	ctx, cancel := c.limit()
	defer cancel()
	return c.conn.ExecContext(ctx, query, storable(args)...)
}

func (c *postgresConn) query(query string, args []any, use func(*sql.Rows)) error {
	ctx, cancel := c.limit()
	defer cancel()
	rows, err := c.conn.QueryContext(ctx, query, storable(args)...)
	return drain(rows, err, use)
}

func (c *postgresConn) end(commit bool) (err error) {
	if commit {
		_, err = c.exec("COMMIT", nil)
	} else if c.mode >= snapshot {
		_, err = c.exec("ROLLBACK", nil)
	}
	if err != nil {
		c.discard()
		return c.db.explain(err)
	}
	_ = c.conn.Close() // it only goes back to its pool
	return nil
}

// explain goes by the class of the SQLSTATE: connection, authorisation, transaction state, rollback, resources, operator and system.
// It quotes no other error, which would name the server and the user.
func (*postgres) explain(err error) error {
	fault, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case !answered:
		return unavailable("it does not answer")
	case fault.Code == "53100":
		return errFull
	case strings.HasPrefix(fault.Code, "28"):
		return unavailable("it refuses the host")
	case slices.Contains([]string{"08", "25", "40", "53", "55", "57", "58"}, fault.Code[:2]):
		return unavailable(fault.Message)
	}
	return err
}

func lockKey(name []string) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "drawbridge %q", name))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

func (*postgres) lock(t *tx, wait bool, name []string) (locked bool) {
	if wait {
		t.exec(`SELECT pg_advisory_xact_lock($1)`, lockKey(name))
		return t.err == nil
	}
	t.get([]any{&locked}, `SELECT pg_try_advisory_xact_lock($1)`, lockKey(name))
	return locked
}

func (*postgres) poll() time.Duration { return time.Second }
func (*postgres) queues() bool        { return true }

// mark differs after pg_restore, which makes the table anew, and its row in another transaction.
func (*postgres) mark() (fresh, own string) {
	const table = `(SELECT system_identifier FROM pg_control_system()) || '/' || 'origin'::regclass::oid || '/' || `
	return table + `txid_current() % 4294967296`, table + `origin.xmin::text`
}

func (*postgres) backUp(context.Context, string) error {
	return actions.Errorf(actions.ErrInvalid, "this state is in PostgreSQL; back it up with pg_dump --format custom")
}

func (db *postgres) close() error {
	if db.listener != nil {
		db.stop()
	}
	return errors.Join(db.readers.Close(), db.writers.Close())
}
