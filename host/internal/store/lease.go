package store

import (
	"context"
	"errors"
	"time"

	"github.com/drawbridge/drawbridge/host/internal/run"
)

// A Lease is the right to drive a run. The run's fencing number rises whenever a lease is taken or ends. Every write
// under a lease checks that number, so a host that stalls and wakes can do no harm.
type Lease struct {
	RunID string

	store *Store
	fence int64
	// hasChangedRows says that a row has changed under the lease, so that [Lease.Stop] must be durable.
	hasChangedRows bool
}

// Take leases a run that is ready or stalled. It returns nil for any other.
func (s *Store) Take(ctx context.Context, runID string) (lease *Lease, err error) {
	err = s.write(ctx, relaxed, func(t *tx) {
		if t.tryLock("run", runID) {
			lease = t.takeLease(t.run(Scope{}, runID))
		}
	})
	if errors.Is(err, ErrNotFound) { // retention has removed the run
		return nil, nil
	}
	return lease, err
}

// takeLease leases a run to this host, or returns nil if the run waits for no host. The caller holds the run's lock.
func (t *tx) takeLease(r Run) *Lease {
	if err := t.store.restoredErr.Load(); err != nil {
		t.fail(*err)
	}
	if !r.Allows(run.Take) {
		return nil
	}
	fence := t.transition(&r, run.Take)
	return &Lease{store: t.store, RunID: r.ID, fence: fence}
}

// A ReadyRun waits for a host.
type ReadyRun struct {
	ID, Caller string
	// NextTool is the tool of the run's first approved row, if it has one.
	NextTool string
}

// Ready lists runs that wait for a host, oldest first. If only its sweep fails, it returns the runs with that error.
func (s *Store) Ready(ctx context.Context) (runs []ReadyRun, err error) {
	sweepErr := s.sweep(ctx)
	err = s.query(ctx, func(t *tx) {
		var r ReadyRun
		t.query(`
			SELECT id, caller, COALESCE((
				SELECT tool
				FROM action_rows r
				WHERE r.action_id = runs.action_id AND r.status = 'approved'
				ORDER BY n
				LIMIT 1), '')
			FROM runs
			WHERE status = 'running' AND holder = '' AND deaths < $1
			ORDER BY created_at`,
			run.MaxDeaths,
		).each([]any{&r.ID, &r.Caller, &r.NextTool}, func() { runs = append(runs, r) })
	})
	return runs, errors.Join(sweepErr, err)
}

// Keep renews the lease once a third of its time has passed. It returns [ErrLeaseLost] if the run must stop.
// It may be called while another goroutine uses the lease.
func (l *Lease) Keep(ctx context.Context) error {
	var remaining time.Duration
	err := l.store.query(ctx, func(t *tx) {
		var until time.Time
		found := t.query(`
			SELECT lease_until
			FROM runs
			WHERE id = $1 AND fence = $2 AND status = 'running'`,
			l.RunID, l.fence,
		).scan(millis{&until})
		if !found {
			t.fail(ErrLeaseLost)
		}
		remaining = until.Sub(t.now)
	})
	if err != nil || remaining > l.store.leaseTime*2/3 {
		return err
	}
	return l.store.write(ctx, relaxed, func(t *tx) {
		t.lock("run", l.RunID)
		l.renew(t)
	})
}

// renew extends the lease, and fails if it is lost or its run has been cancelled. The caller holds the run's lock.
func (l *Lease) renew(t *tx) {
	changed := t.exec(`
		UPDATE runs
		SET lease_until = $3
		WHERE id = $1 AND fence = $2 AND status = 'running'`,
		l.RunID, l.fence, t.now.Add(l.store.leaseTime).UnixMilli())
	if changed == 0 {
		t.fail(ErrLeaseLost)
	}
}

// isHeld reports whether the lease is still this host's. It may be so even though the run has been cancelled.
func (l *Lease) isHeld(t *tx) bool {
	return t.exists(`FROM runs WHERE id = $1 AND fence = $2`, l.RunID, l.fence)
}
