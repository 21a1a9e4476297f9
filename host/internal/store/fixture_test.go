package store

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

var agent = actions.Caller{Name: "agent"}

// A fixture is two hosts that share a new state. Tests make time pass by moving the times that are stored.
type fixture struct {
	*testing.T
	config       config.Config
	store, other *Store
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	home := t.TempDir() // for the witness's file
	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(variable, home)
	}
	cfg, err := config.Config{Dir: t.TempDir(), State: programs.State(t), Runs: config.Runs{Lease: time.Hour}}.Checked()

	f := &fixture{T: t, config: cfg}
	f.must(err)
	f.store = f.openHost()
	f.other = f.openHost()
	return f
}

func (f *fixture) openHost() *Store {
	f.Helper()
	s, err := Open(f.Context(), f.config, slog.New(slog.DiscardHandler))
	f.must(err)
	f.Cleanup(func() { s.Close() })
	return s
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wantError(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got the error %v, want %v", err, want)
	}
}

// exec changes the database behind the store's back.
func (f *fixture) exec(statement string, args ...any) {
	f.Helper()
	f.must(f.store.write(f.Context(), relaxed, func(t *tx) { t.exec(statement, args...) }))
}

func (f *fixture) outliveLease(runID string) {
	f.Helper()
	f.exec(`UPDATE runs SET lease_until = 1 WHERE id = $1`, runID)
}

func (f *fixture) outliveAction(actionID string) {
	f.Helper()
	f.exec(`UPDATE actions SET expires_at = 1 WHERE id = $1`, actionID)
}

func (f *fixture) newRun(caller actions.Caller) Run {
	return Run{ID: NewID("run"), Caller: caller, Limits: f.config.Limits}
}

func newAction(r Run, rows int) *NewAction {
	a := &NewAction{
		File:       actions.File{ID: NewID("act"), RunID: r.ID, Caller: r.Caller, Revision: 1},
		MaxPending: 100,
	}
	for n := 1; n <= rows; n++ {
		call := actions.Call{Tool: "mcp:mail:send", Arguments: fmt.Appendf(nil, `{"n":%d}`, n)}
		a.File.Rows = append(a.File.Rows, actions.Row{Call: call, Batch: n})
		a.Records = append(a.Records, audit.Record{Event: audit.Call, Actor: r.Caller.Name, Tenant: r.Caller.Tenant})
	}
	return a
}

// submit stores a run of pending rows, and returns its action.
func (f *fixture) submit(caller actions.Caller, rows int) *actions.Action {
	f.Helper()
	r := f.newRun(caller)
	id, err := f.store.Submit(f.Context(), r, newAction(r, rows))
	f.must(err)
	return f.action(id)
}

func (f *fixture) action(id string) *actions.Action {
	f.Helper()
	a, err := f.store.Action(f.Context(), Scope{}, id, false)
	f.must(err)
	return a
}

// approve approves all of an action's pending rows under the digest that it has in seen.
func (f *fixture) approve(scope Scope, seen *actions.Action) (*actions.Action, error) {
	return f.store.Change(f.Context(), scope, seen.ID, func(a *actions.Action, now time.Time) (Change, error) {
		vote := actions.Vote{By: "reviewer", Person: "reviewer", At: now}
		rows, err := a.Decide(actions.Decision{Approve: true, Digest: seen.Digest}, vote)
		return Change{Rows: rows, Record: audit.Record{Event: audit.Decision}}, err
	})
}

// approved returns the action of a new run that is ready for a host.
func (f *fixture) approved(rows int) *actions.Action {
	f.Helper()
	a, err := f.approve(Scope{}, f.submit(agent, rows))
	f.must(err)
	return a
}

func (f *fixture) take(s *Store, runID string) *Lease {
	f.Helper()
	lease, err := s.Take(f.Context(), runID)
	f.must(err)
	if lease == nil {
		f.Fatalf("%s could not be taken", runID)
	}
	return lease
}

// ledgerOf returns a ledger that takes row n to be as it is in a.
func ledgerOf(lease *Lease, a *actions.Action, n int) *Ledger {
	return &Ledger{Lease: lease, Action: a, Number: n, Row: Row{State: a.States[n-1]}}
}

func (f *fixture) claim(ledger *Ledger) error {
	return ledger.Claim(f.Context(), ledger.Action.Rows[ledger.Number-1].Call)
}

func (f *fixture) succeed(ledger *Ledger) error {
	return ledger.Record(f.Context(), bridge.Outcome{Status: actions.Succeeded}, audit.Record{Event: audit.Execution})
}

// wantRows checks the stored statuses of an action's rows. It does not sweep.
func (f *fixture) wantRows(actionID string, want ...actions.RowStatus) {
	f.Helper()
	var got []actions.RowStatus
	for i := range want {
		row, err := f.store.Row(f.Context(), actionID, i+1)
		f.must(err)
		got = append(got, row.Status)
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the rows are %v, want %v", got, want)
	}
}

// wantPhase checks a run's phase as the host s reports it, and returns the run.
func (f *fixture) wantPhase(s *Store, runID string, want run.Phase) Run {
	f.Helper()
	r, err := s.Run(f.Context(), Scope{}, runID)
	f.must(err)
	if r.Phase() != want {
		f.Fatalf("the run is %s, want %s", r.Phase(), want)
	}
	return r
}

func (f *fixture) countRecords(scope Scope, filter Filter) (count int) {
	f.Helper()
	f.must(f.store.Links(f.Context(), scope, filter, func(Link) error {
		count++
		return nil
	}))
	return count
}

// race calls try from several goroutines at once, on both hosts, and returns how many of the calls reported true.
func (f *fixture) race(try func(*Store) bool) (winners int) {
	won := make([]bool, 8)
	hosts := []*Store{f.store, f.other}
	start := make(chan struct{})
	var racers sync.WaitGroup
	for i := range won {
		racers.Go(func() {
			<-start
			won[i] = try(hosts[i%len(hosts)])
		})
	}
	close(start)
	racers.Wait()

	for _, hasWon := range won {
		if hasWon {
			winners++
		}
	}
	return winners
}
