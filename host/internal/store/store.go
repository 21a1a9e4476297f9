// Package store keeps runs, actions, threads and the audit log in SQL, for any number of processes at once.
//
// Only sqlite.go, postgres.go, listener.go and the migrations know the database. Every other statement
// is portable. A change to a run, its actions or their rows is made under that run's lock.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/config"
)

// Errors that callers tell apart.
var (
	ErrNotFound = errors.New("not found")
	// ErrUnavailable says that the database is away, full or not to be used for now. Its message is safe to show to a caller.
	ErrUnavailable = actions.ErrUnavailable
	// ErrLeaseLost says that the run was cancelled, or that another host has it.
	ErrLeaseLost = errors.New("the run is no longer this host's to drive")
	// ErrRowChanged says that a row is not in the state that its claim expected.
	ErrRowChanged = errors.New("the row has changed")
)

// IsUnavailable reports whether err is an [ErrUnavailable].
func IsUnavailable(err error) bool { return errors.Is(err, ErrUnavailable) }

func unavailable(cause string) error {
	return actions.Errorf(ErrUnavailable, "the host's database is unavailable (%s); nothing is sent without it. Try again shortly, with the same idempotency_key if you gave one", cause)
}

// errFull is the [ErrUnavailable] that does not pass by itself.
var errFull = unavailable("its disk is full, or cannot be written to")

// A Store is safe for concurrent use.
type Store struct {
	db database
	signals
	// OnAudit, if set before use, is told of each record once it is stored. It must be quick.
	OnAudit func(audit.Record)
	// holder names this process in leases.
	holder    string
	leaseTime time.Duration
	witness   *witness
	polls     singleflight.Group
	// newer and restored are what [Store.Check] last found wrong.
	newer, restored atomic.Pointer[error]
	// full says that the latest write failed for want of room, and probedAt is when one was last tried to find out.
	full     atomic.Bool
	probedAt atomic.Int64
}

// A mode is a way to use a connection. Those from quick on may write.
type mode int

const (
	bare mode = iota
	endless
	snapshot
	quick
	durable
)

// A database is what differs from one to another.
type database interface {
	// begin starts a transaction, if the mode has one.
	begin(context.Context, mode) (connection, error)
	// explain makes an [ErrUnavailable] of a statement's error, if it is one.
	explain(error) error
	now() time.Time
	lock(t *tx, wait bool, name []string) bool
	// gone reports whether a holder is known to have died, before its leases run out.
	gone(t *tx, holder string) bool
	// publish passes signals on to other hosts, if it can. poll is how often to look for what they have done without one.
	publish(topics []string)
	poll() time.Duration
	// queues says that audit records are chained after their transaction, and not in it.
	queues() bool
	// mark gives expressions: what to write in the origin table, and what its row then holds unless this is a restored copy.
	mark() (fresh, own string)
	backUp(ctx context.Context, path string) error
	close() error
}

type connection interface {
	exec(query string, args []any) (sql.Result, error)
	query(query string, args []any, use func(*sql.Rows)) error
	// end gives the connection back.
	end(commit bool) error
}

// Open opens the config's state, and makes or migrates it if need be.
func Open(ctx context.Context, cfg config.Config, log *slog.Logger) (s *Store, err error) {
	s = &Store{holder: NewID("host"), leaseTime: cfg.Runs.Lease, witness: newWitness(log)}
	if cfg.OnPostgres() {
		s.db, err = openPostgres(ctx, cfg.State, s.holder, &s.signals)
	} else {
		s.db, err = openSQLite(ctx, cfg.State, s.holder)
	}
	if err != nil {
		return nil, err
	}
	if err := s.inspect(ctx); err != nil {
		return nil, errors.Join(err, s.db.close())
	}
	return s, nil
}

// Close gives up any leases.
func (s *Store) Close() error {
	_ = s.Seal(context.Background(), false) // any other host will
	return s.db.close()
}

// Poll is how often to look for a change of which no signal has come.
func (s *Store) Poll() time.Duration { return min(s.db.poll(), s.leaseTime/6) }

// NewID returns an id that cannot be guessed, such as run_x7k2….
func NewID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:16]) }

// A Scope is what someone may see. The zero Scope is everything.
type Scope struct {
	// Tenant counts only if OneTenant is set, since "" is a tenant too.
	OneTenant bool
	Tenant    string
	// Caller, if set, narrows it to what that identity asked for.
	Caller string
	// NoOwnersActs leaves out of the audit log the changes to secrets and pins, which have no tenant but may name one.
	NoOwnersActs bool
}

// inScope is a condition on a table with tenant and caller columns. Its arguments come first.
const inScope = "(NOT $1 OR tenant = $2) AND ($3 = '' OR caller = $3)"

func (s Scope) and(args ...any) []any { return append([]any{s.OneTenant, s.Tenant, s.Caller}, args...) }
