package store

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/sandbox"
)

// MaxDeaths is how many hosts may die with a run before it is continued only on request.
const MaxDeaths = 3

// A Lease is the right to drive a run. Every write that it allows checks its
// fencing number, so a host that stalls and wakes can do no harm.
type Lease struct {
	store *Store
	RunID string
	fence int64
	// hasRows says that a row has changed under the lease.
	hasRows bool
}

func (s *Store) take(t *tx, runID string) *Lease {
	if restored := s.restored.Load(); restored != nil {
		t.fail(*restored)
	}
	l := &Lease{store: s, RunID: runID}
	if !t.get([]any{&l.fence}, `UPDATE runs SET holder = $2, fence = fence + 1, lease_until = $3
		WHERE id = $1 AND status = 'running' AND holder = '' RETURNING fence`, runID, s.holder, t.now.Add(s.leaseTime).UnixMilli()) {
		return nil
	}
	return l
}

// Take leases a run that is ready to go on. It returns nil for any other.
func (s *Store) Take(ctx context.Context, runID string) (lease *Lease, err error) {
	err = s.write(ctx, false, func(t *tx) {
		if t.tryLock("run", runID) {
			lease = s.take(t, runID)
		}
	})
	return lease, err
}

// A ReadyRun waits for a host.
type ReadyRun struct {
	ID, Caller string
	// NextTool is that of its first approved row, if it has one.
	NextTool string
}

// Ready lists runs that wait for a host, oldest first.
func (s *Store) Ready(ctx context.Context) (runs []ReadyRun, err error) {
	err = s.glance(ctx, func(t *tx) {
		var r ReadyRun
		t.each([]any{&r.ID, &r.Caller, &r.NextTool}, func() { runs = append(runs, r) },
			`SELECT id, caller, COALESCE((SELECT tool FROM action_rows r WHERE r.action_id = runs.action_id AND r.status = 'approved' ORDER BY n LIMIT 1), '')
			FROM runs WHERE status = 'running' AND holder = '' AND deaths < $1 ORDER BY created_at`, MaxDeaths)
	})
	return runs, err
}

// Keep renews the lease if that is due. It returns [ErrLeaseLost] if the run must stop.
func (l *Lease) Keep(ctx context.Context) error {
	var until, now time.Time
	err := l.store.glance(ctx, func(t *tx) {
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
		t.exec(`UPDATE runs SET deaths = 0 WHERE id = $1 AND deaths > 0`, l.RunID)
	}
}

// A Past is what a run has left for whoever continues it.
type Past struct {
	Output
	Journal  []Chunk
	Forecast []byte
}

// Past returns what earlier stretches of the run have stored.
func (l *Lease) Past(ctx context.Context) (past Past, err error) {
	err = l.store.read(ctx, func(t *tx) {
		past.Output = t.output(l.RunID)
		var c Chunk
		t.each([]any{&c.Step, &c.Data}, func() { past.Journal = append(past.Journal, c) }, `SELECT step, data FROM journal WHERE run_id = $1 ORDER BY step`, l.RunID)
		t.get([]any{&past.Forecast}, `SELECT data FROM forecasts JOIN runs USING (action_id) WHERE id = $1`, l.RunID)
	})
	return past, err
}

// A Stop is how a stretch of a run ends.
type Stop struct {
	// Status is Running if the run is only being put down.
	Status  Status
	Failure *Failure
	Output  Output
	Journal Chunk
	// Action is the new one. If Status is AwaitingApproval without one, the latest has been reopened.
	Action *NewAction
	// Unreached is why approved rows lapse, if the run ends or has a new action.
	Unreached string
	// Left, if not nil, is what the script has made of Turn.
	Turn *Turn
	Left *sandbox.Thread
}

// Stop stores how a stretch ended, and gives up the lease. A run that was
// cancelled meanwhile stays so, and gains only its output.
func (l *Lease) Stop(ctx context.Context, stop Stop) error {
	return l.store.insist(context.WithoutCancel(ctx), stop.Action != nil || l.hasRows, func(t *tx) {
		if t.lock("run", l.RunID); !stop.Status.Ended() && stop.Action == nil {
			t.signal(TopicReady)
		}
		if !t.exists(`runs WHERE id = $1 AND fence = $2`, l.RunID, l.fence) {
			t.fail(ErrLeaseLost)
		}
		run, o := t.run(Scope{}, l.RunID), stop.Output
		if run.Status != Running {
			o.Thread = nil // it keeps nothing
		}
		t.exec(`INSERT INTO outputs (run_id, stdout, stderr, result, usage, calls, peaks, thread) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (run_id) DO UPDATE SET stdout = $2, stderr = $3, result = $4, usage = $5, calls = $6, peaks = $7, thread = $8`,
			l.RunID, o.Stdout, o.Stderr, []byte(o.Result), asJSON{o.Usage}, asJSON{o.Calls}, asJSON{o.Peaks}, asJSON{o.Thread})
		t.abandon(run, "its outcome could not be recorded")
		if run.Status != Running {
			return
		}
		if !stop.Status.Ended() && stop.Journal.Data != nil {
			t.addChunk(l.RunID, stop.Journal)
		}
		switch {
		case stop.Action != nil:
			t.closeRows(run.ActionID, actions.Lapsed, stop.Unreached)
			t.insertAction(run, stop.Action)
		case stop.Status.Ended():
			t.closeRows(run.ActionID, actions.Lapsed, stop.Unreached)
			if t.end(l.RunID, stop.Status, stop.Failure); stop.Left != nil {
				t.keep(stop.Turn, stop.Left)
			}
		case stop.Status == AwaitingApproval && t.hasRow(run.ActionID, actions.Pending), // it may just have been approved
			stop.Status == AwaitingResolution && t.hasRow(run.ActionID, actions.Unknown): // it may just have been settled
			t.exec(`UPDATE runs SET status = $2 WHERE id = $1`, l.RunID, stop.Status)
		}
		t.exec(`UPDATE runs SET deaths = 0 WHERE id = $1 AND deaths > 0`, l.RunID)
	})
}

// end drops the journal and the forecast, which only a run that can go on has a use for.
func (t *tx) end(runID string, status Status, failure *Failure) {
	t.exec(`UPDATE runs SET status = $2, failure = $3, ended_at = $4 WHERE id = $1`, runID, status, asJSON{failure}, millis{&t.now})
	t.signal(runID)
	t.exec(`DELETE FROM journal WHERE run_id = $1`, runID)
	t.exec(`DELETE FROM forecasts WHERE action_id = (SELECT action_id FROM runs WHERE id = $1)`, runID)
}

// abandon ends a run's lease. A row that was being sent under it has an unknown outcome.
func (t *tx) abandon(run Run, why string) {
	t.exec(`UPDATE runs SET holder = '', fence = fence + 1 WHERE id = $1`, run.ID)
	t.signal(run.ID)
	if run.ActionID == "" {
		return
	}
	why = "the call may have been sent, but " + why
	record := audit.Record{Event: audit.Execution, Outcome: string(actions.Unknown), Error: why,
		Actor: run.Caller.Name, Tenant: run.Caller.Tenant, OSUser: run.OSUser, RunID: run.ID, ActionID: run.ActionID}
	var records []audit.Record
	t.each([]any{&record.Rows, &record.Tool, &record.Digest}, func() { records = append(records, record) },
		`UPDATE action_rows SET status = 'unknown', note = $2, finished_at = $3 WHERE action_id = $1 AND status = 'executing' RETURNING n, tool, digest`,
		run.ActionID, why, millis{&t.now})
	if t.audit(records...); records != nil {
		t.refresh(run.ActionID)
	}
}

// Cancel ends a run and its open rows. A row that is being sent still gets its outcome.
func (s *Store) Cancel(ctx context.Context, scope Scope, id string, by audit.Record) error {
	return s.write(ctx, true, func(t *tx) {
		t.lock("run", id)
		t.signal(TopicCancel + id)
		switch run := t.run(scope, id); run.Status {
		case Cancelled:
		case Completed, Failed:
			t.fail(actions.Errorf(actions.ErrConflict, "%s has already %s", id, run.Status))
		default:
			by.Event, by.Outcome, by.Tenant, by.RunID, by.ActionID = audit.Decision, string(Cancelled), run.Caller.Tenant, id, run.ActionID
			t.closeRows(run.ActionID, actions.Cancelled, by.Actor+" cancelled the run")
			t.end(id, Cancelled, nil)
			t.audit(by)
		}
	})
}
