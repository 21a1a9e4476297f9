package store

import (
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

func TestEveryReaderAppliesAnExpiry(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	s := f.other
	var a *actions.Action
	readers := map[string]func() (any, error){
		"Run":     func() (any, error) { return s.Run(ctx, Scope{}, a.RunID) },
		"Runs":    func() (any, error) { return s.Runs(ctx, Scope{}, Filter{}) },
		"Action":  func() (any, error) { return s.Action(ctx, Scope{}, a.ID, false) },
		"Actions": func() (any, error) { return s.Actions(ctx, Scope{}, Filter{}, nil) },
		"Outline": func() (any, error) { return s.Outline(ctx, Scope{}, a.ID, Brief) },
		"Pending": func() (any, error) { return s.Pending(ctx, a.ID) },
		"Ready":   func() (any, error) { return s.Ready(ctx) },
		"Links": func() (any, error) {
			var last Link
			err := s.Links(ctx, Scope{}, Filter{}, func(link Link) error {
				last = link
				return nil
			})
			return last, err
		},
	}
	for name, read := range readers {
		t.Log("reading with", name)
		a = f.submit(agent, 2)
		f.outliveAction(a.ID)
		f.wantRows(a.ID, actions.Pending, actions.Pending)

		_, err := read()
		f.must(err)
		f.wantRows(a.ID, actions.Expired, actions.Expired)
	}
}

func TestAnExpiredActionFailsItsRun(t *testing.T) {
	f := newFixture(t)
	for _, a := range []*actions.Action{f.submit(agent, 1), f.approved(1)} {
		f.outliveAction(a.ID)
		r := f.wantPhase(f.store, a.RunID, run.Phase(run.Failed))
		if r.Failure.Limit != "approval_ttl" {
			t.Fatalf("the run failed with %+v", r.Failure)
		}
	}
}

func TestAnExpiredActionCannotBeApproved(t *testing.T) {
	f := newFixture(t)
	a := f.submit(agent, 1)
	f.outliveAction(a.ID)

	_, err := f.approve(Scope{}, a)
	f.wantError(err, actions.ErrConflict)
	f.wantRows(a.ID, actions.Expired)
}

func TestAnExpiredRowCannotBeClaimed(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)
	ledger := ledgerOf(f.take(f.store, a.RunID), a, 1)
	f.outliveAction(a.ID)

	f.wantError(f.claim(ledger), ErrRowChanged)
	f.must(ledger.Reload(t.Context()))
	if ledger.Row.Status != actions.Expired {
		t.Fatalf("the row is %s", ledger.Row.Status)
	}
	f.wantPhase(f.store, a.RunID, run.Leased) // its host is left to end it
}

func TestHotPathsDoNotSweep(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	waiting := f.submit(agent, 1)
	ended := f.approved(1)
	f.must(f.take(f.store, ended.RunID).Stop(ctx, Stop{Status: run.Completed}))
	leased := f.approved(1)
	lease := f.take(f.store, leased.RunID)
	overdue := f.submit(agent, 1)
	f.outliveAction(overdue.ID)

	f.wantPhase(f.store, waiting.RunID, run.Phase(run.AwaitingApproval))
	f.wantPhase(f.store, ended.RunID, run.Phase(run.Completed))
	f.wantPhase(f.store, leased.RunID, run.Leased)
	_, err := lease.Run(ctx)
	f.must(err)
	_, err = lease.Action(ctx, leased.ID, Whole)
	f.must(err)

	f.wantRows(overdue.ID, actions.Pending) // any sweep would have expired it
}
