package store

import (
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

func TestOneHostTakesALease(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)

	winners := f.race(func(s *Store) bool {
		lease, err := s.Take(t.Context(), a.RunID)
		if err != nil {
			t.Error(err)
		}
		return lease != nil
	})
	if winners != 1 {
		t.Fatalf("%d leases were given", winners)
	}
	f.wantPhase(f.store, a.RunID, run.Leased)
	f.wantPhase(f.other, a.RunID, run.Leased)
}

func TestARunThatWaitsForApprovalCannotBeTaken(t *testing.T) {
	f := newFixture(t)
	lease, err := f.store.Take(t.Context(), f.submit(agent, 1).RunID)
	if lease != nil || err != nil {
		t.Fatalf("got the lease %v and the error %v", lease, err)
	}
}

func TestAStaleFenceCannotWrite(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	a := f.approved(1)
	stale := f.take(f.store, a.RunID)
	f.outliveLease(a.RunID)
	r := f.wantPhase(f.other, a.RunID, run.Ready)
	current := f.take(f.store, a.RunID) // the holder is the same, so only the fence tells the leases apart

	f.wantError(stale.Keep(ctx), ErrLeaseLost)
	f.wantError(f.claim(ledgerOf(stale, a, 1)), ErrLeaseLost)
	f.wantError(stale.Stop(ctx, Stop{Status: run.Completed}), ErrLeaseLost)
	_, err := stale.Extend(ctx, newAction(r, 1), Chunk{})
	f.wantError(err, ErrLeaseLost)
	_, err = stale.Reopen(ctx, a.ID, func([]actions.Vote) []actions.Vote { return nil })
	f.wantError(err, ErrLeaseLost)

	f.wantRows(a.ID, actions.Approved)
	f.must(f.claim(ledgerOf(current, a, 1)))
}

func TestKeepRenewsALease(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)
	lease := f.take(f.store, a.RunID)
	f.outliveLease(a.RunID)

	f.must(lease.Keep(t.Context()))
	f.wantPhase(f.other, a.RunID, run.Leased)
}

func TestAHostThatIsGoneLosesItsLeaseAtOnce(t *testing.T) {
	f := newFixture(t)
	if f.config.OnPostgres() {
		t.Skip("PostgreSQL notices a closed connection only after a delay")
	}
	a := f.approved(1)
	f.take(f.other, a.RunID)

	f.must(f.other.Close())
	f.wantPhase(f.store, a.RunID, run.Ready)
}

// loseHost has a host take a run and die with it, after it has done work if that is not nil.
func (f *fixture) loseHost(runID string, work func(*Lease)) {
	f.Helper()
	lease := f.take(f.other, runID)
	if work != nil {
		work(lease)
	}
	f.outliveLease(runID)
}

func TestARunStallsAfterThreeDeaths(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)

	for i, wantReady := range []int{1, 1, 0} {
		f.loseHost(a.RunID, nil)
		ready, err := f.store.Ready(t.Context())
		f.must(err)
		if len(ready) != wantReady {
			t.Fatalf("after %d deaths, %d runs are ready", i+1, len(ready))
		}
	}
	f.wantPhase(f.store, a.RunID, run.Stalled)
	f.take(f.store, a.RunID) // it can still be continued on request
}

func TestProgressForgivesEarlierDeaths(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)
	for range run.MaxDeaths - 1 {
		f.loseHost(a.RunID, nil)
		f.wantPhase(f.store, a.RunID, run.Ready)
	}

	f.loseHost(a.RunID, func(lease *Lease) {
		ledger := ledgerOf(lease, a, 1)
		ledger.Journal = Chunk{Data: []byte("a step")}
		f.must(f.claim(ledger))
	})
	if r := f.wantPhase(f.store, a.RunID, run.Ready); r.Deaths != 1 {
		t.Fatalf("the run has %d deaths", r.Deaths)
	}
}

func TestAnEndedRunLapsesItsUnreachedRows(t *testing.T) {
	f := newFixture(t)
	a := f.approved(2)
	lease := f.take(f.store, a.RunID)
	first := ledgerOf(lease, a, 1)
	f.must(f.claim(first))
	f.must(f.succeed(first))

	f.must(lease.Stop(t.Context(), Stop{Status: run.Completed}))
	f.wantRows(a.ID, actions.Succeeded, actions.Lapsed)
	f.wantError(f.claim(ledgerOf(lease, a, 2)), ErrLeaseLost)
	f.wantError(f.store.Cancel(t.Context(), Scope{}, a.RunID, audit.Record{}), actions.ErrConflict)
}
