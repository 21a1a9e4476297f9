package store

import (
	"errors"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

func TestAClaimSucceedsOnce(t *testing.T) {
	f := newFixture(t)
	a := f.approved(2)
	lease := f.take(f.store, a.RunID)

	winners := f.race(func(s *Store) bool {
		// Even a valid lease in several hands must not let a row be claimed twice.
		shared := &Lease{store: s, RunID: lease.RunID, fence: lease.fence}
		err := f.claim(ledgerOf(shared, a, 1))
		if err != nil && !errors.Is(err, ErrRowChanged) {
			t.Error(err)
		}
		return err == nil
	})
	if winners != 1 {
		t.Fatalf("the row was claimed %d times", winners)
	}
	f.wantRows(a.ID, actions.Executing, actions.Approved)
}

func TestARowThatHasRunCannotBeClaimedAgain(t *testing.T) {
	f := newFixture(t)
	a := f.approved(2)
	lease := f.take(f.store, a.RunID)
	ledger := ledgerOf(lease, a, 1)
	f.must(f.claim(ledger))
	f.must(f.succeed(ledger))

	f.wantError(f.claim(ledgerOf(lease, a, 1)), ErrRowChanged)
	if f.claim(ledger) == nil {
		t.Fatal("a row went from succeeded to executing")
	}
	f.wantRows(a.ID, actions.Succeeded, actions.Approved)
}

func TestAClaimNeedsTheApprovedDigest(t *testing.T) {
	f := newFixture(t)
	original := f.submit(agent, 1)
	edit := func(a *actions.Action, now time.Time) (Change, error) {
		row, err := a.Edited(1, []byte(`{"n":100}`), "reviewer")
		if err != nil {
			return Change{}, err
		}
		file, err := a.Revise(1, row, a.Digest, now)
		return Change{Rows: actions.RowSet{1}, File: file}, err
	}
	edited, err := f.store.Change(t.Context(), Scope{}, original.ID, edit)
	f.must(err)

	_, err = f.approve(Scope{}, original)
	f.wantError(err, actions.ErrConflict)
	edited, err = f.approve(Scope{}, edited)
	f.must(err)

	lease := f.take(f.store, edited.RunID)
	original.States = edited.States
	f.wantError(f.claim(ledgerOf(lease, original, 1)), ErrRowChanged)
	f.must(f.claim(ledgerOf(lease, edited, 1)))
}

func TestAClaimNeedsTheLeaseOfTheRowsOwnRun(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)
	foreign := f.take(f.store, f.approved(1).RunID)

	f.wantError(f.claim(ledgerOf(foreign, a, 1)), ErrRowChanged)
	f.wantRows(a.ID, actions.Approved)
}

func TestARejectedRowCannotBeClaimed(t *testing.T) {
	f := newFixture(t)
	a := f.approved(2)
	lease := f.take(f.store, a.RunID)
	f.exec(`UPDATE action_rows SET status = 'rejected' WHERE action_id = $1 AND n = 1`, a.ID)

	f.wantError(f.claim(ledgerOf(lease, a, 1)), ErrRowChanged)
	if f.claim(ledgerOf(lease, f.action(a.ID), 1)) == nil {
		t.Fatal("a row went from rejected to executing")
	}
	f.wantRows(a.ID, actions.Rejected, actions.Approved)
}

func TestALostHostsClaimBecomesUnknown(t *testing.T) {
	f := newFixture(t)
	a := f.approved(2)
	lost := ledgerOf(f.take(f.other, a.RunID), a, 1)
	f.must(f.claim(lost))
	f.outliveLease(a.RunID)

	f.wantPhase(f.store, a.RunID, run.Ready)
	f.wantRows(a.ID, actions.Unknown, actions.Approved)
	f.wantError(f.claim(ledgerOf(f.take(f.store, a.RunID), a, 1)), ErrRowChanged)

	// The lost host wakes. It can neither undo its claim nor settle the row, but its answer is kept.
	f.wantError(lost.Release(t.Context(), audit.Record{}, false), ErrLeaseLost)
	f.wantError(f.succeed(lost), ErrRowChanged)
	f.wantRows(a.ID, actions.Unknown, actions.Approved)
	if n := f.countRecords(Scope{}, Filter{Event: string(audit.LateAnswer)}); n != 1 {
		t.Fatalf("%d late answers were recorded", n)
	}
}

func TestAReleasedClaimCanBeMadeAgain(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)
	ledger := ledgerOf(f.take(f.store, a.RunID), a, 1)
	f.must(f.claim(ledger))

	f.must(ledger.Release(t.Context(), audit.Record{Event: audit.Execution}, false))
	f.wantRows(a.ID, actions.Approved)
	f.must(f.claim(ledger))
}

func TestAStateThatHasLostAClaimSendsNothing(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)
	lease := f.take(f.store, a.RunID)
	f.must(f.claim(ledgerOf(lease, a, 1)))

	// This is what putting back a copy from before the claim would do.
	f.exec(`UPDATE action_rows SET status = 'approved', attempts = 0`)
	f.exec(`DELETE FROM witnesses`)

	f.wantError(f.claim(ledgerOf(lease, a, 1)), errRestored)
	f.wantError(f.other.Check(t.Context()), errRestored)
}
