package store

import (
	"context"
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

// A Row is a row's state, with the rest of what its call gives a script.
type Row struct {
	actions.State
	// ErrorKind, if set, is the exception that the call raises, with Note as its message.
	ErrorKind tool.Kind
	Binary    []int
	Envelope  tool.Envelope
}

const stateNames = `status, note, decided_by, decided_at, digest, keep_going, attempts,
	started_at, finished_at, settled_by, votes, as_shown, turned_away`

func stateColumns(s *actions.State) []any {
	return []any{&s.Status, &s.Note, &s.DecidedBy, millis{&s.DecidedAt}, &s.Digest, &s.KeepGoing,
		&s.Attempts, millis{&s.StartedAt}, millis{&s.FinishedAt}, &s.SettledBy, asJSON{&s.Votes}, &s.AsShown, &s.TurnedAway}
}

func (t *tx) row(actionID string, n int) (r Row) {
	if !t.get(append(stateColumns(&r.State), &r.ErrorKind, asJSON{&r.Binary}, asJSON{&r.Envelope}, (*[]byte)(&r.Result)),
		`SELECT `+stateNames+`, error_kind, binary_items, envelope, result
		FROM action_rows WHERE action_id = $1 AND n = $2`, actionID, n) {
		t.fail(actions.Errorf(actions.ErrDamaged, "%s has lost its row %d", actionID, n))
	}
	return r
}

// Row returns one row, with its result.
func (s *Store) Row(ctx context.Context, actionID string, n int) (r Row, err error) {
	err = s.query(ctx, func(t *tx) { r = t.row(actionID, n) })
	return r, err
}

// Results returns the first bytes of the results of an action's rows, by row.
func (s *Store) Results(ctx context.Context, scope Scope, actionID string, from, to, size int) (map[int][]byte, error) {
	results := map[int][]byte{}
	return results, s.read(ctx, func(t *tx) {
		var n int
		var result []byte
		t.each([]any{&n, &result}, func() { results[n] = result }, `SELECT n, substr(result, 1, $7) FROM action_rows r JOIN actions a ON a.id = r.action_id
			JOIN runs ON runs.id = run_id WHERE `+inScope+` AND a.id = $4 AND n BETWEEN $5 AND $6 AND result IS NOT NULL`, scope.and(actionID, from, to, size)...)
	})
}

// A rowUpdate is the rest of the statement that changes the status of rows. Its arguments are numbered from $4.
type rowUpdate struct {
	// set assigns the other columns. where, which may be empty, starts with AND and narrows the rows.
	set, where string
	args       []any
}

// transitionRows gives the status to to those rows of an action that have the status from, in one statement, if the
// rows' state machine allows that. Nothing else changes a row's status. The caller holds the run's lock.
func (t *tx) transitionRows(
	actionID string, from, to actions.RowStatus, update rowUpdate,
) (changed int64, allowed bool) {
	isVote := from == actions.Pending && to == actions.Pending // a vote that leaves a quorum unmet
	if !isVote && !from.MayBecome(to) {
		return 0, false
	}
	changed = t.exec(`
		UPDATE action_rows
		SET status = $3, `+update.set+`
		WHERE action_id = $1 AND status = $2 `+update.where,
		append([]any{actionID, from, to}, update.args...)...)
	return changed, true
}

// moveRow replaces the state of one row. It fails with [ErrRowChanged] unless the row still has the status and the
// attempts of from, which is why two claims of one row cannot both succeed.
func (t *tx) moveRow(actionID string, n int, from actions.State, to Row) {
	changed, allowed := t.transitionRows(actionID, from.Status, to.Status, rowUpdate{
		set: `note = $6, decided_by = $7, decided_at = $8, digest = $9, keep_going = $10, attempts = $11,
			started_at = $12, finished_at = $13, settled_by = $14, votes = $15, as_shown = $16, turned_away = $17,
			error_kind = $18, binary_items = $19, envelope = $20, result = $21`,
		where: `AND n = $4 AND attempts = $5`,
		args: []any{
			n, from.Attempts,
			to.Note, to.DecidedBy, millis{&to.DecidedAt}, to.Digest, to.KeepGoing, to.Attempts,
			millis{&to.StartedAt}, millis{&to.FinishedAt}, to.SettledBy, asJSON{to.Votes}, to.AsShown, to.TurnedAway,
			to.ErrorKind, asJSON{to.Binary}, asJSON{to.Envelope}, []byte(to.Result),
		},
	})
	switch {
	case !allowed:
		t.fail(fmt.Errorf("row %d of %s cannot go from %s to %s", n, actionID, from.Status, to.Status))
	case changed == 0:
		t.fail(ErrRowChanged)
	}
}

func (t *tx) hasRow(actionID string, status actions.RowStatus) bool {
	return t.exists(`action_rows WHERE action_id = $1 AND status = $2`, actionID, status)
}

// closeRows moves every row that can still get a final status to it. It does not need the Arrow file.
func (t *tx) closeRows(actionID string, status actions.RowStatus, note string) {
	if actionID == "" {
		return
	}
	for _, open := range []actions.RowStatus{actions.Pending, actions.Approved} {
		t.transitionRows(actionID, open, status, rowUpdate{set: `note = $4`, args: []any{note}})
	}
	t.refresh(actionID)
}

// refresh sets an action's status from its rows.
func (t *tx) refresh(actionID string) {
	var status actions.RowStatus
	var count int
	counts := map[actions.RowStatus]int{}
	t.each([]any{&status, &count}, func() { counts[status] = count }, `SELECT status, count(*) FROM action_rows WHERE action_id = $1 GROUP BY status`, actionID)
	t.exec(`UPDATE actions SET status = $2, changes = changes + 1 WHERE id = $1`, actionID, actions.StatusOf(counts))
	t.signal(TopicInbox)
}

// A Ledger implements [bridge.Ledger] for one row, under a lease.
type Ledger struct {
	Lease  *Lease
	Action *actions.Action
	Number int
	// Row is the row as last read or written.
	Row Row
	// Journal is what the run has done since it last stored any. It goes with the
	// row's first change, and is then emptied.
	Journal Chunk
}

// Reload reads the row again, with what time has done to it. It is for a row that has given [ErrRowChanged].
func (l *Ledger) Reload(ctx context.Context) error {
	store := l.Lease.store
	if err := store.sweep(ctx); err != nil {
		return err
	}
	row, err := store.Row(ctx, l.Action.ID, l.Number)
	if err != nil {
		return err
	}
	l.Row = row
	return nil
}

// Claim implements [bridge.Ledger]. Once it returns, the claim is on disk. It fails if it took so long,
// as on a host that was suspended, that another may by now have declared the row unknown.
func (l *Ledger) Claim(ctx context.Context, call actions.Call) error {
	claimed, a := Row{State: l.Row.State}, l.Action
	claimed.Status, claimed.Attempts, claimed.Note, claimed.FinishedAt = actions.Executing, claimed.Attempts+1, "", time.Time{}
	var renewed time.Time
	witness := l.Lease.store.witness
	seen := witness.recall()
	err := l.change(ctx, &claimed, func(t *tx) {
		renewed = t.now
		l.Lease.append(t, l.Journal)
		if !t.exists(`actions WHERE id = $1 AND run_id = $2 AND digest = $3 AND status = 'decided' AND expires_at > $4`, a.ID, l.Lease.RunID, a.Digest, millis{&t.now}) {
			t.fail(ErrRowChanged)
		}
		t.proveAuditable(audit.Record{Event: audit.Execution, RunID: a.RunID, ActionID: a.ID, Tool: call.Tool})
		if claimed.Attempts == 1 {
			claimed.StartedAt = t.now
		}
		if len(a.Rows[l.Number-1].References) > 0 {
			t.exec(`UPDATE action_rows SET fingerprint = $3 WHERE action_id = $1 AND n = $2`, a.ID, l.Number, fingerprint(a.Caller.Tenant, call))
		}
		seen = t.witnessClaim(seen)
	})
	if err == nil {
		witness.remember(seen)
	}
	if s := l.Lease.store; err == nil && max(s.db.now().Sub(renewed), s.db.now().Round(0).Sub(renewed)) > s.leaseTime/2 { // a machine's sleep stops one of the two clocks
		return unavailable("it was too slow to claim a row in time")
	}
	return err
}

// Record implements [bridge.Ledger]. The outcome of a claimed row is taken even if its run has been cancelled.
func (l *Ledger) Record(ctx context.Context, outcome bridge.Outcome, record audit.Record) error {
	done := Row{State: l.Row.State, Binary: outcome.Value.Binary, Envelope: outcome.Value.Envelope}
	done.Status, done.Result, done.Note = outcome.Status, outcome.Value.JSON, outcome.Omitted
	if outcome.Err != nil {
		done.ErrorKind, done.Note = outcome.Err.Kind, outcome.Err.Message
	}
	sent := l.Row.Status == actions.Executing
	err := l.change(ctx, &done, func(t *tx) {
		if sent {
			done.FinishedAt = t.now
		} else {
			l.Lease.append(t, l.Journal)
		}
		t.audit(record)
	})
	if err != nil && sent {
		// The row is unknown by now, or will be. Whoever settles it should have the answer.
		record.Event = audit.LateAnswer
		_ = l.Lease.store.Audit(ctx, record) // err already says that the store is at fault
	}
	return err
}

// Release implements [bridge.Ledger]. It takes back the attempt too, so that the row's reads are made again.
func (l *Ledger) Release(ctx context.Context, record audit.Record, turnedAway bool) error {
	released := Row{State: l.Row.State}
	released.TurnedAway = released.TurnedAway || turnedAway
	released.Status, released.Attempts, released.StartedAt = actions.Approved, 0, time.Time{}
	return l.change(ctx, &released, func(t *tx) {
		// A later claim looks the same as this one, so only the fence shows that the claim is still this host's.
		isOwn := t.exists(`runs WHERE id = $1 AND fence = $2`, l.Lease.RunID, l.Lease.fence)
		if !isOwn || l.Row.Attempts != 1 {
			t.fail(ErrLeaseLost)
		}
		if t.run(Scope{}, l.Lease.RunID).Status == run.Cancelled {
			released.Status, released.Note = actions.Cancelled, "the run was cancelled"
		}
		t.audit(record)
	})
}

// Settle stores what a query found out about an unknown row.
func (l *Ledger) Settle(ctx context.Context, settled actions.State, record audit.Record) error {
	return l.change(ctx, &Row{State: settled}, func(t *tx) {
		l.Lease.append(t, l.Journal)
		t.audit(record)
	})
}

func (l *Ledger) change(ctx context.Context, to *Row, prepare func(*tx)) error {
	// Only a claim must be on disk at once. An outcome that a power cut takes leaves
	// the row unknown, and the next claim or the run's stop makes it durable.
	l.Lease.hasRows = true
	write := l.Lease.store.write
	if l.Row.Status == actions.Executing {
		write = l.Lease.store.writeWithRetries
	}
	err := write(ctx, to.Status == actions.Executing, func(t *tx) {
		t.lock("run", l.Lease.RunID)
		prepare(t)
		t.moveRow(l.Action.ID, l.Number, l.Row.State, *to)
		if to.Status == actions.Unknown || to.Status != actions.Executing && !t.hasRow(l.Action.ID, actions.Approved) {
			t.refresh(l.Action.ID) // counting after every row would make a plan quadratic
		}
	})
	if err == nil {
		l.Row, l.Journal = *to, Chunk{}
	}
	return err
}
