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
	"net"
	"reflect"
	"slices"
	"strconv"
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
	// postgresPool is how many connections a host has for reading. It has as many again for writing, since a writer
	// may read while it holds its own connection. Its listener has one more.
	postgresPool = 8
	// connectTimeout bounds the wait for a connection.
	connectTimeout = 5 * time.Second
	// statementTimeout bounds a statement, in every mode but untimed.
	statementTimeout = 20 * time.Second
)

// A postgres is a state in PostgreSQL, which the hosts of a fleet can share.
//
// It commits every write to disk, whatever the mode and the server's default. A host can outlive the database's
// crash, and would otherwise act on what the database had lost.
type postgres struct {
	readers, writers *sql.DB
	// address has no credentials.
	address string
	*listener
}

func openPostgres(ctx context.Context, address, holder string, local *signals) (*postgres, error) {
	settings, err := pgx.ParseConfig(address)
	if err != nil { // its message could quote a password
		return nil, actions.Errorf(config.ErrInvalid, "state: this is not a URL like "+
			"postgres://user@host:5432/database?sslmode=verify-full; percent-encode any odd character in a password")
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, connectTimeout)
	settings.RuntimeParams["application_name"] = cmp.Or(settings.RuntimeParams["application_name"], "drawbridge")

	db := &postgres{readers: openPool(settings), writers: openPool(settings), address: addressOf(settings)}
	if err := db.open(ctx, settings, holder, local); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the state in PostgreSQL: %w", err), db.close())
	}
	return db, nil
}

// addressOf names a server and a database, and the schema if one is chosen.
func addressOf(settings *pgx.ConnConfig) string {
	server := net.JoinHostPort(settings.Host, strconv.Itoa(int(settings.Port)))
	address := "postgres://" + server + "/" + cmp.Or(settings.Database, settings.User)
	if schema := settings.RuntimeParams["search_path"]; schema != "" {
		address += "?search_path=" + schema
	}
	return address
}

func (db *postgres) place() string { return db.address }

func openPool(settings *pgx.ConnConfig) *sql.DB {
	// The timeout frees the locks of a host that has stalled in a transaction. Both settings are made by statements,
	// since a pooler would refuse them as parameters of the connection.
	configure := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '5s'; SET jit = off`)
		return err
	})
	pool := stdlib.OpenDB(*settings, configure)
	pool.SetMaxOpenConns(postgresPool)
	pool.SetMaxIdleConns(postgresPool)
	return pool
}

func (db *postgres) open(ctx context.Context, settings *pgx.ConnConfig, holder string, local *signals) error {
	l, err := listen(ctx, settings, holder, local, db.writers)
	if err != nil {
		return err
	}
	db.listener = l
	if isCurrent(ctx, db.readers) {
		return nil
	}
	return db.migrate(ctx, settings)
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

const (
	beginReading = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`
	beginWriting = `
		BEGIN ISOLATION LEVEL READ COMMITTED;
		SELECT set_config('synchronous_commit', 'on', TRUE)
		WHERE current_setting('synchronous_commit') = 'off'`
)

// begin goes on to another connection if the server has dropped one, since nothing has been done yet.
func (db *postgres) begin(ctx context.Context, m mode) (connection, error) {
	pool := db.readers
	begin := beginReading
	if m.writes() {
		pool = db.writers
		begin = beginWriting
	}
	waiting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()

	var err error
	for range postgresPool + 1 { // every pooled connection may have been dropped
		c := &postgresConn{db: db, mode: m}
		if c.conn, err = pool.Conn(waiting); err != nil {
			break
		}
		if !m.hasTransaction() {
			return c, nil
		}
		if _, err = c.conn.ExecContext(waiting, begin); err == nil {
			return c, nil
		}
		c.discard()
	}
	return nil, cmp.Or(context.Cause(ctx), db.classify(err))
}

// discard closes the connection, and keeps it from going back to its pool.
func (c *postgresConn) discard() {
	_ = c.conn.Raw(func(any) error { return driver.ErrBadConn })
	_ = c.conn.Close()
}

func (c *postgresConn) statementContext() (context.Context, context.CancelFunc) {
	if c.mode == untimed {
		return context.WithCancel(context.Background())
	}
	return context.WithTimeout(context.Background(), statementTimeout)
}

// storable returns args without what a text column cannot hold: invalid UTF-8 and NUL. Text that is stored has been
// cleaned before, so this matters for text that is looked up.
func storable(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		value := reflect.Indirect(reflect.ValueOf(arg))
		if value.Kind() == reflect.String {
			text := strings.ToValidUTF8(value.String(), "\ufffd")
			args[i] = strings.ReplaceAll(text, "\x00", "\ufffd")
		}
	}
	return args
}

func (c *postgresConn) exec(query string, args []any) (sql.Result, error) {
	ctx, cancel := c.statementContext()
	defer cancel()
	return c.conn.ExecContext(ctx, query, storable(args)...)
}

func (c *postgresConn) query(query string, args []any, use func(*sql.Rows)) error {
	ctx, cancel := c.statementContext()
	defer cancel()
	rows, err := c.conn.QueryContext(ctx, query, storable(args)...)
	if err != nil {
		return err
	}
	return useRows(rows, use)
}

func (c *postgresConn) end(commit bool) (err error) {
	switch {
	case commit:
		_, err = c.exec("COMMIT", nil)
	case c.mode.hasTransaction():
		_, err = c.exec("ROLLBACK", nil)
	}
	if err != nil {
		c.discard()
		return c.db.classify(err)
	}
	_ = c.conn.Close() // it only goes back to its pool
	return nil
}

// These are SQLSTATE codes and classes. A class is the first two characters of a code.
const (
	codeDiskFull       = "53100"
	classAuthorisation = "28"
)

// unavailableClasses are those of the errors that are the server's fault, and not a statement's.
var unavailableClasses = []string{
	"08", // connection exception
	"25", // invalid transaction state
	"40", // transaction rollback
	"53", // insufficient resources
	"55", // object not in prerequisite state
	"57", // operator intervention
	"58", // system error
}

// classify does not quote an error of connecting or of authorisation, which would name the server and the user.
func (*postgres) classify(err error) error {
	if err == nil {
		return nil
	}
	fault, hasAnswered := errors.AsType[*pgconn.PgError](err)
	switch {
	case !hasAnswered:
		return unavailable("it does not answer")
	case fault.Code == codeDiskFull:
		return errFull
	case strings.HasPrefix(fault.Code, classAuthorisation):
		return unavailable("it refuses the host")
	case slices.Contains(unavailableClasses, fault.Code[:2]):
		return unavailable(fault.Message)
	}
	return err
}

// lockKey returns the number of the advisory lock with a name.
func lockKey(name []string) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "drawbridge %q", name))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

func (*postgres) lock(t *tx, name []string) {
	t.exec(`SELECT pg_advisory_xact_lock($1)`, lockKey(name))
}

func (*postgres) tryLock(t *tx, name []string) (locked bool) {
	t.query(`SELECT pg_try_advisory_xact_lock($1)`, lockKey(name)).scan(&locked)
	return locked
}

// otherHosts counts listeners, each of which has its host's name.
func (db *postgres) otherHosts(ctx context.Context) (count int, _ error) {
	err := db.readers.QueryRowContext(ctx, `
		SELECT count(DISTINCT application_name)
		FROM pg_stat_activity
		WHERE datname = current_database() AND application_name ~ '^host_[a-z2-7]{16}$' AND application_name <> $1`,
		db.holder,
	).Scan(&count)
	return count, db.classify(err)
}

func (*postgres) pollInterval() time.Duration { return time.Second }

func (*postgres) queuesAudit() bool { return true }

// originMark names the cluster, the origin table, and the transaction that wrote the table's row. It differs after
// pg_restore, which makes the table anew, and its row in another transaction.
func (*postgres) originMark() (fresh, expected string) {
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
