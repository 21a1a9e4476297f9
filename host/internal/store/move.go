package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/config"
)

// A move is between one SQLite folder and one PostgreSQL database, in either direction. It has these steps:
//
//  1. The folder is locked, the destination is marked as arriving, and a source in PostgreSQL is frozen.
//  2. The tables are copied, and the copy is compared with them.
//  3. One write to the SQLite file decides the move: as a source it has left, or as a destination it has arrived.
//  4. PostgreSQL is marked to match.
//
// If the move is killed, the SQLite file therefore says by itself whether it may be used. PostgreSQL has the folder's
// path, and whoever opens it in mid-move reads the decision from there. So exactly one of the two can be opened.

// MoveProgress says how far a move has come with one table.
type MoveProgress struct {
	Table      string
	Rows, Of   int64
	IsChecking bool
}

// MoveOptions configure [Move].
type MoveOptions struct {
	Log *slog.Logger
	// Progress is called now and then.
	Progress func(MoveProgress)
	// By is the start of the audit record that the copy gets.
	By audit.Record
	// BeforeDecision is called once the copy is complete, with the places of both databases. An error stops the move.
	BeforeDecision func(from, to string) error
}

// Moved describes a move that has been made.
type Moved struct {
	// From and To have no credentials.
	From string `json:"from"`
	To   string `json:"to"`
	Rows int64  `json:"rows"`
	// WasMade says that an earlier command had made this very move, so that nothing was copied now.
	WasMade bool `json:"was_made,omitempty"`
}

// Move copies the state of one config to that of another, and retires it. No host may have either open.
func Move(ctx context.Context, from, to config.Config, opts MoveOptions) (_ Moved, err error) {
	if from.OnPostgres() == to.OnPostgres() {
		return Moved{}, actions.Errorf(actions.ErrInvalid, "a move is from a folder to a postgres:// URL, or back. "+
			"To move between two of a kind, stop every host, copy the state, and run `state restored --complete`")
	}
	m := &move{id: NewID("move"), opts: opts}
	if _, err := os.Stat(filepath.Join(from.State, sqliteFile)); err != nil && !from.OnPostgres() {
		return Moved{}, nothingToMove(from.State)
	}
	if m.source, err = connect(ctx, from, opts.Log); err != nil {
		return Moved{}, err
	}
	defer func() { err = errors.Join(err, m.source.db.close()) }()
	if m.destination, err = connect(ctx, to, opts.Log); err != nil {
		return Moved{}, fmt.Errorf("the destination must be empty, and open to this account to make tables in: %w", err)
	}
	defer func() { err = errors.Join(err, m.destination.db.close()) }()

	m.local, m.server = m.source, m.destination
	if from.OnPostgres() {
		m.local, m.server = m.destination, m.source
	}
	if err := m.server.settleMove(ctx); err != nil { // an earlier move may have been killed
		return Moved{}, err
	}
	moved := Moved{From: m.source.Place(), To: m.destination.Place()}
	if moved.WasMade, err = m.wasMade(ctx); err != nil || moved.WasMade {
		return moved, err
	}

	moved.Rows, err = m.decide(ctx)
	settleErr := m.server.settleMove(context.WithoutCancel(ctx))
	if err != nil {
		return Moved{}, err
	}
	if isSettled, _ := m.wasMade(ctx); !isSettled {
		return Moved{}, errors.Join(fmt.Errorf("the move is decided, but PostgreSQL does not know that yet. "+
			"Keep %s as it is, and run the same command again", m.local.Place()), settleErr)
	}
	return moved, nil
}

func nothingToMove(place string) error {
	return actions.Errorf(actions.ErrConflict, "%s has no state to move; check state in the config", place)
}

type move struct {
	id                  string
	source, destination *Store
	// local is whichever of the two is SQLite, and server is the other.
	local, server *Store
	opts          MoveOptions
}

func (m *move) wasMade(ctx context.Context) (bool, error) {
	var ofSource, ofDestination moveEntry
	err := errors.Join(
		m.source.query(ctx, func(t *tx) { ofSource = t.latestMove() }),
		m.destination.query(ctx, func(t *tx) { ofDestination = t.latestMove() }))
	return ofSource.step == left && ofDestination.step == arrived && ofSource.id == ofDestination.id, err
}

// decide does all up to the write that decides the move, and returns how many rows it has copied.
func (m *move) decide(ctx context.Context) (rows int64, err error) {
	unlock, err := lockFolder(ctx, m.local.Place())
	if err != nil {
		return 0, err
	}
	defer unlock()

	if err := m.begin(ctx); err != nil {
		return 0, err
	}
	if rows, err = m.copyTables(ctx); err != nil {
		return 0, fmt.Errorf("nothing has moved, and the state is still in %s: %w", m.source.Place(), err)
	}
	if err := m.finishCopy(ctx); err != nil {
		return 0, err
	}

	decision := moveEntry{id: m.id, step: arrived, peer: m.server.Place()}
	if m.local == m.source {
		decision.step = left
	}
	return rows, m.local.write(ctx, durable, func(t *tx) { t.noteMove(decision) })
}

// begin checks both databases, and marks them.
func (m *move) begin(ctx context.Context) error {
	for _, s := range []*Store{m.source, m.destination} {
		others, err := s.db.otherHosts(ctx)
		if err != nil {
			return err
		}
		if others > 0 {
			return actions.Errorf(actions.ErrConflict,
				"another process has %s open; stop every host and command, and try again", s.Place())
		}
	}
	if err := cmp.Or(m.source.checkInUse(ctx), m.source.Check(ctx)); err != nil {
		return err
	}
	if err := m.source.Seal(ctx, waitIfBusy); err != nil {
		return err
	}

	// The source's own entry later proves that an unfinished copy was taken from it, and may be made again.
	err := m.source.write(ctx, durable, func(t *tx) {
		t.lock("move")
		t.fail(t.latestMove().checkInUse())
		if t.usedTable() == "" {
			t.fail(nothingToMove(m.source.Place()))
		}
		t.noteMove(moveEntry{id: m.id, step: stayed, peer: m.destination.Place()})
	})
	if err != nil {
		return err
	}

	err = m.destination.write(ctx, durable, func(t *tx) {
		t.lock("move")
		t.fail(m.checkDestination(ctx, t))
		t.noteMove(moveEntry{id: m.id, step: arriving, peer: m.source.Place()})
	})
	if err != nil || m.source == m.local {
		return err
	}
	return m.source.write(ctx, durable, func(t *tx) {
		t.lock("move")
		t.fail(t.latestMove().checkInUse())
		t.noteMove(moveEntry{id: m.id, step: leaving, peer: m.destination.Place()})
		freeze(t)
		if t.exists(`FROM audit_queue`) {
			t.fail(actions.Errorf(actions.ErrConflict, "a host has just written to the state; stop it, and try again"))
		}
	})
}

// checkDestination accepts a database that is empty, or that has only an earlier copy of the same state.
func (m *move) checkDestination(ctx context.Context, t *tx) error {
	latest := t.latestMove()
	var stepOfSource moveStep
	t.fail(m.source.query(ctx, func(source *tx) { source.query(lastStepQuery, latest.id).scan(&stepOfSource) }))
	isUnfinishedCopy := latest.step.isUndecidedCopy() && stepOfSource == stayed
	isRetiredCopy := latest.step == left && t.exists(`FROM origin WHERE id = $1`, *m.source.witness.stateID.Load())
	switch {
	case isUnfinishedCopy || isRetiredCopy:
		return nil
	case latest.checkInUse() != nil:
		return actions.Errorf(actions.ErrConflict,
			"%s is part of another state's move, with %s; name an empty database", m.destination.Place(), latest.peer)
	}
	if table := t.usedTable(); table != "" {
		return actions.Errorf(actions.ErrConflict,
			"%s is not empty, since its table %s has rows", m.destination.Place(), table)
	}
	return nil
}

// usedTable returns a table that shows the state to have been used, or "".
func (t *tx) usedTable() string {
	for _, table := range movedTables {
		if !slices.Contains(learntTables, table) && t.exists(`FROM `+table) {
			return table
		}
	}
	return ""
}

// finishCopy gives the copy the state's identity, and the audit record of the move.
func (m *move) finishCopy(ctx context.Context) error {
	var stateID string
	var restoredAt int64
	err := m.source.query(ctx, func(t *tx) { t.query(`SELECT id, restored_at FROM origin`).scan(&stateID, &restoredAt) })
	if err != nil {
		return err
	}

	record := m.opts.By
	record.Event = audit.Restoration
	record.Outcome = "moved"
	record.Reason = "from SQLite to PostgreSQL"
	if m.source == m.server {
		record.Reason = "from PostgreSQL to SQLite"
	}
	err = m.destination.write(ctx, durable, func(t *tx) {
		freshMark, _ := t.db.originMark()
		t.exec(`UPDATE origin SET id = $1, restored_at = $2, mark = `+freshMark, stateID, restoredAt)
		t.lock("audit")
		t.chain(t.encodeRecords([]audit.Record{record}))
		t.noteMove(moveEntry{id: m.id, step: copied, peer: m.source.Place()})
	})
	if err != nil {
		return err
	}
	return m.opts.BeforeDecision(m.source.Place(), m.destination.Place())
}
