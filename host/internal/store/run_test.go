package store

import (
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

func (f *fixture) cancel(runID string) {
	f.Helper()
	f.must(f.other.Cancel(f.Context(), Scope{}, runID, audit.Record{Actor: "reviewer"}))
}

func TestACancelledRunCannotBeApproved(t *testing.T) {
	f := newFixture(t)
	a := f.submit(agent, 2)
	f.cancel(a.RunID)
	f.cancel(a.RunID) // which changes nothing

	_, err := f.approve(Scope{}, a)
	f.wantError(err, actions.ErrConflict)
	f.wantRows(a.ID, actions.Cancelled, actions.Cancelled)
	if n := f.countRecords(Scope{}, Filter{Actor: "reviewer"}); n != 1 {
		t.Fatalf("%d cancellations were recorded", n)
	}
}

func TestCancelLetsOnlyTheClaimedRowFinish(t *testing.T) {
	f := newFixture(t)
	a := f.approved(2)
	lease := f.take(f.store, a.RunID)
	first := ledgerOf(lease, a, 1)
	f.must(f.claim(first))
	f.cancel(a.RunID)

	f.wantError(lease.Keep(t.Context()), ErrLeaseLost)
	f.must(f.succeed(first))
	f.wantError(f.claim(ledgerOf(lease, a, 2)), ErrLeaseLost)
	f.must(lease.Stop(t.Context(), Stop{Status: run.Completed}))

	f.wantRows(a.ID, actions.Succeeded, actions.Cancelled)
	if f.wantPhase(f.store, a.RunID, run.Phase(run.Cancelled)).HasHost {
		t.Fatal("the run is still held")
	}
}

func TestACancelledRunIsFreedFromALostHost(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)
	f.must(f.claim(ledgerOf(f.take(f.other, a.RunID), a, 1)))
	f.cancel(a.RunID)
	f.outliveLease(a.RunID)

	if f.wantPhase(f.store, a.RunID, run.Phase(run.Cancelled)).HasHost {
		t.Fatal("the run is still held")
	}
	f.wantRows(a.ID, actions.Unknown)
}

func (f *fixture) keyedRun(caller actions.Caller, requestDigest string) Run {
	r := f.newRun(caller)
	r.IdempotencyKey = "key"
	r.RequestDigest = requestDigest
	return r
}

func TestAnIdempotencyKeyStartsOneRun(t *testing.T) {
	f := newFixture(t)
	start := func(s *Store, r Run) (string, *Lease, error) {
		return s.Start(t.Context(), r, Script{Code: "pass"}, f.config.Threads)
	}

	winners := f.race(func(s *Store) bool {
		id, lease, err := start(s, f.keyedRun(agent, "same"))
		if id == "" || err != nil {
			t.Errorf("got the run %q and the error %v", id, err)
		}
		return lease != nil
	})
	if winners != 1 {
		t.Fatalf("%d runs were started", winners)
	}

	_, _, err := start(f.store, f.keyedRun(agent, "different"))
	f.wantError(err, actions.ErrConflict)
	_, _, err = start(f.store, f.keyedRun(actions.Caller{Name: agent.Name, Tenant: "elsewhere"}, "same"))
	f.wantError(err, actions.ErrConflict)

	_, lease, err := start(f.store, f.keyedRun(actions.Caller{Name: "another"}, "same"))
	f.must(err)
	if lease == nil {
		t.Fatal("one caller's key kept another's run from starting")
	}
}

func TestAnIdempotencyKeySubmitsOneAction(t *testing.T) {
	f := newFixture(t)
	winners := f.race(func(s *Store) bool {
		r := f.keyedRun(agent, "same")
		a := newAction(r, 1)
		id, err := s.Submit(t.Context(), r, a)
		if id == "" || err != nil {
			t.Errorf("got the action %q and the error %v", id, err)
		}
		return id == a.File.ID
	})
	if winners != 1 {
		t.Fatalf("%d actions were stored", winners)
	}
}

func TestAScopeHidesWhatIsOutsideIt(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	a := f.submit(actions.Caller{Name: "ann", Tenant: "north"}, 1)

	for _, test := range []struct {
		scope Scope
		sees  bool
	}{
		{Scope{}, true},
		{Scope{OneTenant: true, Tenant: "north"}, true},
		{Scope{OneTenant: true, Tenant: "north", Caller: "ann"}, true},
		{Scope{OneTenant: true, Tenant: "north", Caller: "bob"}, false},
		{Scope{OneTenant: true, Tenant: "south"}, false},
		{Scope{OneTenant: true, Tenant: ""}, false},
	} {
		t.Logf("in the scope %+v", test.scope)
		scope := test.scope
		wantCount := 1
		var wantErr error
		if !test.sees {
			wantCount = 0
			wantErr = ErrNotFound
			_, err := f.approve(scope, a)
			f.wantError(err, ErrNotFound)
			f.wantError(f.store.Cancel(ctx, scope, a.RunID, audit.Record{}), ErrNotFound)
		}

		_, err := f.store.Run(ctx, scope, a.RunID)
		f.wantError(err, wantErr)
		_, err = f.store.Snapshot(ctx, scope, a.RunID, "")
		f.wantError(err, wantErr)
		_, err = f.store.Action(ctx, scope, a.ID, false)
		f.wantError(err, wantErr)
		_, err = f.store.Export(ctx, scope, a.ID)
		f.wantError(err, wantErr)
		_, err = f.store.Stamp(ctx, scope, a.ID)
		f.wantError(err, wantErr)

		runs, err := f.store.Runs(ctx, scope, Filter{})
		f.must(err)
		summaries, err := f.store.Actions(ctx, scope, Filter{}, nil)
		f.must(err)
		records := f.countRecords(scope, Filter{})
		if len(runs) != wantCount || len(summaries) != wantCount || records != wantCount {
			t.Fatalf("it lists %d runs, %d actions and %d records", len(runs), len(summaries), records)
		}
	}
	f.wantRows(a.ID, actions.Pending)
}
