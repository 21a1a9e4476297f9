package store

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

// A Ledger implements [bridge.Ledger] for one row, under a lease. Each change fails with [ErrRowChanged] unless the
// stored row is still as the ledger last saw it.
type Ledger struct {
	Lease  *Lease
	Action *actions.Action
	Number int
	// Row is the row as last read or written.
	Row Row
	// Journal is the part of the run's journal that is not stored yet. It is stored in the transaction that first
	// changes the row, and is then emptied.
	Journal Chunk
}

// Reload expires whatever is due, and then reads the row again. Call it after a change has given [ErrRowChanged].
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

// Claim implements [bridge.Ledger]. Once it returns, the claim is on disk. It also fails if storing the claim took
// over half the lease's time, as on a host that was suspended: another host may have declared the row unknown by then.
func (l *Ledger) Claim(ctx context.Context, call actions.Call) error {
	claimed := Row{State: l.Row.State}
	claimed.Status = actions.Executing
	claimed.Attempts++
	claimed.Note = ""
	claimed.FinishedAt = time.Time{}

	store := l.Lease.store
	lastMark := store.witness.recall()
	var newMark mark
	var renewedAt time.Time
	err := l.change(ctx, &claimed, func(t *tx) {
		l.Lease.checkpoint(t, l.Journal)
		renewedAt = t.now
		l.checkApproval(t)
		t.checkAuditable(audit.Record{
			Event:    audit.Execution,
			RunID:    l.Action.RunID,
			ActionID: l.Action.ID,
			Tool:     call.Tool,
		})
		if claimed.Attempts == 1 {
			claimed.StartedAt = t.now
		}
		l.updateFingerprint(t, call)
		newMark = t.witnessClaim(lastMark)
	})
	if err != nil {
		return err
	}

	store.witness.remember(newMark)
	if store.since(renewedAt) > store.leaseTime/2 {
		return unavailable("it was too slow to claim a row in time")
	}
	return nil
}

// checkApproval fails unless the action belongs to the leased run, is decided, still has the digest of the file that
// the row was read from, and has not expired.
func (l *Ledger) checkApproval(t *tx) {
	stands := t.exists(`
		FROM actions
		WHERE id = $1 AND run_id = $2 AND digest = $3 AND status = 'decided' AND expires_at > $4`,
		l.Action.ID, l.Lease.RunID, l.Action.Digest, millis{&t.now})
	if !stands {
		t.fail(ErrRowChanged)
	}
}

// updateFingerprint gives a row with references the fingerprint of the call that fills them in, so that a repeat of
// that call can be recognised.
func (l *Ledger) updateFingerprint(t *tx, call actions.Call) {
	if len(l.Action.Rows[l.Number-1].References) == 0 {
		return
	}
	t.exec(`
		UPDATE action_rows
		SET fingerprint = $3
		WHERE action_id = $1 AND n = $2`,
		l.Action.ID, l.Number, fingerprint(l.Action.Caller.Tenant, call))
}

// since returns the time that has passed by the monotonic clock or by the wall clock, whichever is more. The
// monotonic clock may stand still while a machine sleeps.
func (s *Store) since(then time.Time) time.Duration {
	now := s.db.now()
	wallNow := now.Round(0)
	return max(now.Sub(then), wallNow.Sub(then))
}

// NoteTask implements [bridge.Ledger].
func (l *Ledger) NoteTask(ctx context.Context, handle string) {
	l.Row.Task = handle
	_ = l.Lease.store.writeWithRetries(ctx, durable, func(t *tx) {
		t.exec(`
			UPDATE action_rows
			SET task = $3
			WHERE action_id = $1 AND n = $2`,
			l.Action.ID, l.Number, handle)
	})
}

// Record implements [bridge.Ledger]. The outcome of a claimed row is stored even if its run has been cancelled.
func (l *Ledger) Record(ctx context.Context, outcome bridge.Outcome, record audit.Record) error {
	done := Row{State: l.Row.State, Binary: outcome.Value.Binary, Envelope: outcome.Value.Envelope}
	done.Status = outcome.Status
	done.Result = outcome.Value.JSON
	done.Note = outcome.Omitted
	done.SettledBy = outcome.SettledBy
	if outcome.Err != nil {
		done.ErrorKind = outcome.Err.Kind
		done.Note = outcome.Err.Message
	}

	wasClaimed := l.Row.Status == actions.Executing
	err := l.change(ctx, &done, func(t *tx) {
		if wasClaimed {
			done.FinishedAt = t.now
		} else {
			l.Lease.checkpoint(t, l.Journal)
		}
		t.auditOutcome(record, done.State)
	})
	if err != nil && wasClaimed {
		// The row is unknown already, or will be. Whoever settles it should have the answer.
		record.Event = audit.LateAnswer
		_ = l.Lease.store.Audit(ctx, record) // err already says that the store is at fault
	}
	return err
}

// Release implements [bridge.Ledger]. It also resets the row's count of attempts, so that the row counts as never
// sent, and the reads that led to it are made again.
func (l *Ledger) Release(ctx context.Context, record audit.Record, turnedAway bool) error {
	released := Row{State: l.Row.State}
	released.Status = actions.Approved
	released.Attempts = 0
	released.StartedAt = time.Time{}
	released.TurnedAway = released.TurnedAway || turnedAway

	return l.change(ctx, &released, func(t *tx) {
		// Another host's later claim would leave the row looking the same, so only the lease's fencing number shows that
		// the claim is still this host's. A row that has been sent before was once unknown, and is never approved again.
		wasSentBefore := l.Row.Attempts != 1
		if !l.Lease.isHeld(t) || wasSentBefore {
			t.fail(ErrLeaseLost)
		}
		if t.run(Scope{}, l.Lease.RunID).Status == run.Cancelled {
			released.Status = actions.Cancelled
			released.Note = "the run was cancelled"
		}
		t.audit(record)
	})
}

// Settle stores what a query found out about an unknown row.
func (l *Ledger) Settle(ctx context.Context, settled actions.State, record audit.Record) error {
	return l.change(ctx, &Row{State: settled}, func(t *tx) {
		l.Lease.checkpoint(t, l.Journal)
		t.auditOutcome(record, settled)
	})
}

// change moves the row to a new state. It first calls prepare in the same transaction, under the run's lock. prepare
// may fail the transaction, or amend the new state.
func (l *Ledger) change(ctx context.Context, to *Row, prepare func(*tx)) error {
	l.Lease.hasChangedRows = true

	// Only a claim must be on disk at once. If a power cut loses an outcome, the row just becomes unknown.
	// The next claim, or the end of the attempt, flushes the outcome to disk.
	durability := durableIf(to.Status == actions.Executing)
	write := l.Lease.store.write
	if l.Row.Status == actions.Executing { // a person would have to settle the row if its outcome were lost
		write = l.Lease.store.writeWithRetries
	}

	err := write(ctx, durability, func(t *tx) {
		t.lock("run", l.Lease.RunID)
		prepare(t)
		t.moveRow(l.Action.ID, l.Number, l.Row.State, *to)

		// Counting the action's rows after every one of them would make a plan quadratic.
		wasLastApproved := to.Status != actions.Executing && !t.hasRow(l.Action.ID, actions.Approved)
		if wasLastApproved || to.Status == actions.Unknown {
			t.updateActionStatus(l.Action.ID)
		}
	})
	if err != nil {
		return err
	}
	l.Row = *to
	l.Journal = Chunk{}
	return nil
}
