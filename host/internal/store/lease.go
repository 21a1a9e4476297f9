package store

import (
	"context"
	"errors"
	"time"

	"github.com/drawbridge/drawbridge/host/internal/run"
)

// A Lease is the right to drive a run. Every write that it allows checks its
// fencing number, so a host that stalls and wakes can do no harm.
type Lease struct {
	store *Store
	RunID string
	fence int64
	// hasRows says that a row has changed under the lease.
	hasRows bool
}

// take leases a run to this host, or returns nil if it waits for none. The caller holds the run's lock.
func (s *Store) take(t *tx, r Run) *Lease {
	if restored := s.restored.Load(); restored != nil {
		t.fail(*restored)
	}
	if !r.Allows(run.Take) {
		return nil
	}
	return &Lease{store: s, RunID: r.ID, fence: t.transition(&r, run.Take)}
}

// Take leases a run that is ready or stalled. It returns nil for any other.
func (s *Store) Take(ctx context.Context, runID string) (lease *Lease, err error) {
	err = s.write(ctx, false, func(t *tx) {
		if t.tryLock("run", runID) {
			lease = s.take(t, t.run(Scope{}, runID))
		}
	})
	if errors.Is(err, ErrNotFound) { // retention has removed it
		return nil, nil
	}
	return lease, err
}

// A ReadyRun waits for a host.
type ReadyRun struct {
	ID, Caller string
	// NextTool is that of its first approved row, if it has one.
	NextTool string
}

// Ready lists runs that wait for a host, oldest first. If only its sweep fails, it returns the runs with that error.
func (s *Store) Ready(ctx context.Context) (runs []ReadyRun, err error) {
	sweepErr := s.sweep(ctx)
	err = s.query(ctx, func(t *tx) {
		var r ReadyRun
		t.each([]any{&r.ID, &r.Caller, &r.NextTool}, func() { runs = append(runs, r) },
			`SELECT id, caller, COALESCE((SELECT tool FROM action_rows r WHERE r.action_id = runs.action_id AND r.status = 'approved' ORDER BY n LIMIT 1), '')
			FROM runs WHERE status = 'running' AND holder = '' AND deaths < $1 ORDER BY created_at`, run.MaxDeaths)
	})
	return runs, errors.Join(sweepErr, err)
}

// Keep renews the lease if that is due. It returns [ErrLeaseLost] if the run must stop.
func (l *Lease) Keep(ctx context.Context) error {
	var until, now time.Time
	err := l.store.query(ctx, func(t *tx) {
		now = t.now
		if !t.get([]any{millis{&until}}, `SELECT lease_until FROM runs WHERE id = $1 AND fence = $2 AND status = 'running'`, l.RunID, l.fence) {
			t.fail(ErrLeaseLost)
		}
	})
	if err != nil || until.Sub(now) > l.store.leaseTime*2/3 {
		return err
	}
	return l.store.write(ctx, false, func(t *tx) {
		t.lock("run", l.RunID)
		l.renew(t)
	})
}

// renew needs the run's lock.
func (l *Lease) renew(t *tx) {
	if t.exec(`UPDATE runs SET lease_until = $3 WHERE id = $1 AND fence = $2 AND status = 'running'`, l.RunID, l.fence, t.now.Add(l.store.leaseTime).UnixMilli()) == 0 {
		t.fail(ErrLeaseLost)
	}
}

// A Chunk is consecutive steps of a journal, the first of which is number Step.
type Chunk struct {
	Step int
	Data []byte
	// Replaces says that steps from that number on are already stored, and give way to these.
	Replaces bool
}

func (t *tx) addChunk(runID string, chunk Chunk) {
	if chunk.Replaces {
		t.exec(`DELETE FROM journal WHERE run_id = $1 AND step >= $2`, runID, chunk.Step)
	}
	t.exec(`INSERT INTO journal (run_id, step, data) VALUES ($1, $2, $3)`, runID, chunk.Step, chunk.Data)
}

// append fails unless the lease stands. The chunk may be empty.
func (l *Lease) append(t *tx, chunk Chunk) {
	l.renew(t)
	if chunk.Data != nil {
		t.addChunk(l.RunID, chunk)
		// The run has got further, so it is not what killed its earlier hosts.
		t.exec(`UPDATE runs SET deaths = 0 WHERE id = $1 AND deaths > 0`, l.RunID)
	}
}

// A Past is what a run has left for whoever continues it.
type Past struct {
	Output
	Journal  []Chunk
	Forecast []byte
}

// Past returns what earlier attempts of the run have stored.
func (l *Lease) Past(ctx context.Context) (past Past, err error) {
	err = l.store.read(ctx, func(t *tx) {
		past.Output = t.output(l.RunID)
		var c Chunk
		t.each([]any{&c.Step, &c.Data}, func() { past.Journal = append(past.Journal, c) }, `SELECT step, data FROM journal WHERE run_id = $1 ORDER BY step`, l.RunID)
		t.get([]any{&past.Forecast}, `SELECT data FROM forecasts JOIN runs USING (action_id) WHERE id = $1`, l.RunID)
	})
	return past, err
}
