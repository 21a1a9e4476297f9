// Package store keeps runs, actions, threads, credentials and the audit log in SQLite or PostgreSQL.
//
// It guarantees the following, whichever hosts share the state and wherever they stop:
//
//   - A run's status is written only by transition, and a row's only by transitionRows. Each consults its state
//     machine, and is called under the run's lock.
//   - At most one [Lease] on a run is valid. An older one can start nothing, since its fencing number is stale.
//   - A row is claimed on disk before it is sent, by one [Ledger], under the digest that was approved and before its
//     action expires. If that host is lost, the row becomes unknown.
//   - A change and its audit record are stored in one transaction.
//   - Callers need not apply expiries or free the runs of dead hosts. The methods that need that do it themselves.
//
// A [Store] may be used by any number of goroutines, and a state by any number of processes. A Lease and its Ledgers
// belong to the goroutine that drives the run, except that another may call [Lease.Keep].
//
// Only the files named for SQLite or PostgreSQL, listener.go, compact.go, those of a move and the migrations know which
// database is in use. Every other statement is portable.
package store

import (
	"context"
	"crypto/rand"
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
	// ErrNotFound says that something does not exist, or is outside the caller's [Scope].
	ErrNotFound = errors.New("not found")
	// ErrUnavailable says that the database is away, full or not to be used for now. Its message is safe to show to
	// a caller.
	ErrUnavailable = actions.ErrUnavailable
	// ErrLeaseLost says that the run was cancelled, or that another host has it.
	ErrLeaseLost = errors.New("the run is no longer this host's to drive")
	// ErrRowChanged says that a row is not in the state that its claim expected.
	ErrRowChanged = errors.New("the row has changed")
)

// IsUnavailable reports whether err is an [ErrUnavailable].
func IsUnavailable(err error) bool { return errors.Is(err, ErrUnavailable) }

func unavailable(cause string) error {
	return actions.Errorf(ErrUnavailable, "the host's database is unavailable (%s); nothing is sent without it. "+
		"Try again shortly, with the same idempotency_key if you gave one", cause)
}

// errFull is the [ErrUnavailable] that does not pass by itself.
var errFull = unavailable("its disk is full, or cannot be written to")

// A Store is one host's access to a state. It is safe for concurrent use.
type Store struct {
	// OnAudit, if set before use, is told of each record once it is stored. It must be quick.
	OnAudit func(audit.Record)

	db database
	signals
	// holder names this process in leases.
	holder    string
	leaseTime time.Duration
	witness   *witness
	// polls lets concurrent calls of [Store.Snapshot] share one reading.
	polls singleflight.Group

	// schemaErr is set once a newer release is known to have migrated the database. It stops every write.
	schemaErr atomic.Pointer[error]
	// restoredErr is set while the state is known to be a restored copy. It stops leases from being taken.
	restoredErr atomic.Pointer[error]
	// full says that the latest write failed for want of room.
	full atomic.Bool
	// hasAudited says that this process has stored an audit record.
	hasAudited atomic.Bool
	// probedAt is when [Store.Probe] last wrote, in Unix nanoseconds.
	probedAt atomic.Int64
}

// Open opens the config's state, and makes or migrates it if need be. It refuses one that has moved, or is in mid-move.
func Open(ctx context.Context, cfg config.Config, log *slog.Logger) (*Store, error) {
	s, err := connect(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	for _, prepare := range []func(context.Context) error{s.settleMove, s.checkInUse, s.inspect} {
		if err := prepare(ctx); err != nil {
			return nil, errors.Join(err, s.db.close())
		}
	}
	return s, nil
}

// connect opens the database, whether or not its state may be used.
func connect(ctx context.Context, cfg config.Config, log *slog.Logger) (s *Store, err error) {
	s = &Store{holder: NewID("host"), leaseTime: cfg.Runs.Lease, witness: newWitness(log)}
	if cfg.OnPostgres() {
		s.db, err = openPostgres(ctx, cfg.State, s.holder, &s.signals)
	} else {
		s.db, err = openSQLite(ctx, cfg.State, s.holder)
	}
	return s, err
}

// Close closes the database. Other hosts then see that this one is gone, and free any runs that it had leased.
func (s *Store) Close() error {
	_ = s.Seal(context.Background(), skipIfBusy) // if this fails, any other host chains the records
	return s.db.close()
}

// Poll returns how often to look for a change of which no signal has come.
func (s *Store) Poll() time.Duration { return min(s.db.pollInterval(), s.leaseTime/6) }

// NewID returns an id that cannot be guessed, such as run_x7k2….
func NewID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:16]) }
