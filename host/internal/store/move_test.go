package store

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

var quiet = slog.New(slog.DiscardHandler)

func moveOptions(beforeDecision error) MoveOptions {
	return MoveOptions{
		Log:            quiet,
		Progress:       func(MoveProgress) {},
		BeforeDecision: func(string, string) error { return beforeDecision },
	}
}

// decideOnly is a move that is killed before it can tell PostgreSQL what was decided.
func (f *fixture) decideOnly(from, to config.Config, beforeDecision error) {
	f.Helper()
	m := &move{id: NewID("move"), opts: moveOptions(beforeDecision)}
	var err error
	m.source, err = connect(f.Context(), from, quiet)
	f.must(err)
	defer m.source.db.close()
	m.destination, err = connect(f.Context(), to, quiet)
	f.must(err)
	defer m.destination.db.close()
	m.local, m.server = m.source, m.destination
	if from.OnPostgres() {
		m.local, m.server = m.server, m.local
	}
	_, err = m.decide(f.Context())
	f.wantError(err, beforeDecision)
}

func (f *fixture) wantRefusal(cfg config.Config, part string) {
	f.Helper()
	if _, err := Open(f.Context(), cfg, quiet); err == nil || !strings.Contains(err.Error(), part) {
		f.Fatalf("got the error %v, want %q", err, part)
	}
}

func TestAMoveIsDecidedByOneWrite(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out moves")
	}
	t.Setenv(programs.PostgresVariable, "")
	f := newFixture(t)
	approved := f.approved(1)
	f.must(errors.Join(f.store.Close(), f.other.Close()))
	folder, server := f.config, f.config
	server.State = programs.StartPostgres(t).URL
	wantState := func(cfg config.Config) {
		t.Helper()
		f.config = cfg
		f.store = f.openHost()
		f.wantRows(approved.ID, actions.Approved)
		f.must(f.store.Audit(t.Context(), audit.Record{Event: audit.Call}))
		f.must(errors.Join(f.store.Check(t.Context()), f.store.Close()))
	}
	killed := errors.New("killed")

	f.decideOnly(folder, server, killed)
	f.wantRefusal(server, "unfinished move")
	wantState(folder)

	f.decideOnly(folder, server, nil)
	f.wantRefusal(folder, "has moved to postgres://127.0.0.1")
	wantState(server)

	f.decideOnly(server, folder, killed)
	f.wantRefusal(folder, "unfinished move")
	// A machine that lacks the folder cannot know what was decided.
	f.must(os.Rename(folder.State, folder.State+".away"))
	f.wantRefusal(server, "is being moved")
	f.must(os.Rename(folder.State+".away", folder.State))
	wantState(server)

	f.decideOnly(server, folder, nil)
	if err := programs.SQL(server.State, `UPDATE action_rows SET status = 'executing'`); err == nil {
		t.Error("a host that was cut off could still claim a row in the retired state")
	}
	f.wantRefusal(server, "has moved to "+folder.State)
	wantState(folder)

	// Another state takes neither a place that is in use nor one that has this state's retired copy.
	other := folder
	other.State = filepath.Join(t.TempDir(), "other")
	f.wantNoMove(other, server, "has no state to move")
	f.use(other)
	f.wantNoMove(other, server, "part of another state's move")
	server.State = programs.NewDatabase(t, server.State)
	f.use(server)
	f.wantNoMove(server, folder, "is not empty")
	wantState(folder)

	// A new state in the place of a lost source must not replace the copy, which can be reclaimed.
	server.State = programs.NewDatabase(t, server.State)
	f.decideOnly(folder, server, nil)
	f.must(os.RemoveAll(folder.State))
	f.use(folder)
	f.wantNoMove(folder, server, "part of another state's move")
	f.wantError(Reclaim(t.Context(), server, quiet), actions.ErrConflict)
	f.must(os.RemoveAll(folder.State))
	reclaim := func() {
		t.Helper()
		f.wantRefusal(server, "state reclaim")
		f.must(Reclaim(t.Context(), server, quiet))
		f.config = server
		reclaimed := f.openHost()
		f.wantError(reclaimed.Check(t.Context()), errRestored)
		_, err := reclaimed.AcceptRestored(t.Context(), true, audit.Record{Event: audit.Restoration})
		f.must(errors.Join(err, reclaimed.Close()))
		wantState(server)
	}
	reclaim()

	// So can a source whose destination is lost.
	f.decideOnly(server, folder, killed)
	f.must(os.RemoveAll(folder.State))
	reclaim()
}

// use gives a state a record.
func (f *fixture) use(cfg config.Config) {
	f.Helper()
	s, err := Open(f.Context(), cfg, quiet)
	f.must(err)
	f.must(errors.Join(s.Audit(f.Context(), audit.Record{Event: audit.Call}), s.Close()))
}

func (f *fixture) wantNoMove(from, to config.Config, part string) {
	f.Helper()
	if _, err := Move(f.Context(), from, to, moveOptions(nil)); err == nil || !strings.Contains(err.Error(), part) {
		f.Fatalf("got the error %v, want %q", err, part)
	}
}

func TestAMoveKnowsEveryTable(t *testing.T) {
	t.Setenv(programs.PostgresVariable, "")
	f := newFixture(t)
	leftBehind := []string{"origin", "probe", "inboxes", "moves", "audit_indexed", "goose_db_version", "sqlite_sequence"}
	f.must(f.store.query(t.Context(), func(tx *tx) {
		const tables = `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'audit_terms%'`
		for _, table := range tx.query(tables).strings() {
			if slices.Contains(movedTables, table) == slices.Contains(leftBehind, table) {
				t.Errorf("a move neither copies %s nor leaves it on purpose", table)
			}
		}
	}))
}
