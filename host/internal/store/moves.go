package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
)

// A moveStep is how far a database has come in a [Move].
type moveStep string

// A destination is arriving, then has its copy, and then has arrived. A source has stayed until it is leaving, and then
// has left or stayed again. SQLite skips the step of leaving, since the lock on its folder keeps hosts out.
const (
	arriving moveStep = "arriving"
	copied   moveStep = "copied"
	arrived  moveStep = "arrived"
	leaving  moveStep = "leaving"
	left     moveStep = "left"
	stayed   moveStep = "stayed"
	// reclaimed is the end of either, by [Reclaim].
	reclaimed moveStep = "reclaimed"
)

func (s moveStep) isUndecidedCopy() bool { return s == arriving || s == copied }

// A moveEntry is a row of the table moves. The zero value is that of a database which has been in no move.
type moveEntry struct {
	id   string
	step moveStep
	peer string
}

func (t *tx) latestMove() (m moveEntry) {
	t.query(`SELECT id, step, peer FROM moves ORDER BY n DESC LIMIT 1`).scan(&m.id, &m.step, &m.peer)
	return m
}

func (t *tx) noteMove(m moveEntry) {
	t.exec(`
		INSERT INTO moves (n, id, step, peer)
		VALUES ((SELECT COALESCE(max(n), 0) + 1 FROM moves), $1, $2, $3)`,
		m.id, m.step, m.peer)
}

// checkInUse says why a database with this latest entry may not be used, or returns nil.
func (m moveEntry) checkInUse() error {
	switch m.step {
	case left:
		return actions.Errorf(actions.ErrConflict,
			"this state has moved to %s, and is retired here; set state in the config to its new place", m.peer)
	case arriving:
		return actions.Errorf(actions.ErrConflict,
			"this is the copy of an unfinished move from %s; run the same `drawbridge state move` again", m.peer)
	case copied:
		return actions.Errorf(actions.ErrConflict, "this is the whole copy of an unfinished move from %s; run the same "+
			"`drawbridge state move` again. If that place is lost for good, run `drawbridge state reclaim`", m.peer)
	case leaving:
		return actions.Errorf(actions.ErrConflict, "this state is being moved to %s. If that move has stopped, run it "+
			"again on the machine that has that folder. If the folder is lost for good, run `drawbridge state reclaim`",
			m.peer)
	}
	return nil
}

func (s *Store) checkInUse(ctx context.Context) error {
	return s.query(ctx, func(t *tx) { t.fail(t.latestMove().checkInUse()) })
}

// settleMove marks a PostgreSQL database in mid-move as the move's SQLite file has decided. It does nothing while the
// move goes on, or if that file is not on this machine.
func (s *Store) settleMove(ctx context.Context) error {
	var m moveEntry
	if err := s.query(ctx, func(t *tx) { m = t.latestMove() }); err != nil {
		return err
	}
	_, isServer := s.db.(*postgres)
	if !isServer || m.step != copied && m.step != leaving {
		return nil
	}
	decision, err := decisionIn(ctx, m.peer, m.id)
	if err != nil {
		return err
	}

	settled := m
	switch {
	case m.step == copied && decision == left:
		settled.step = arrived
	case m.step == leaving && decision == arrived:
		settled.step = left
	case m.step == leaving && decision.isUndecidedCopy():
		settled.step = stayed
	default:
		return nil
	}
	return s.write(ctx, durable, func(t *tx) {
		t.lock("move")
		if t.latestMove() != m { // another process was first
			return
		}
		t.noteMove(settled)
		if settled.step == stayed {
			thaw(t)
		}
	})
}

const lastStepQuery = `SELECT step FROM moves WHERE id = $1 ORDER BY n DESC LIMIT 1`

// Reclaim ends a move whose other database is lost, in favour of the config's. The lost one may have been used
// meanwhile, so the state counts as a restored copy from then on.
func Reclaim(ctx context.Context, cfg config.Config, log *slog.Logger) (err error) {
	s, err := connect(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.db.close()) }()
	if err := s.settleMove(ctx); err != nil {
		return err
	}

	return s.write(ctx, durable, func(t *tx) {
		t.lock("move")
		m := t.latestMove()
		_, peerErr := os.Stat(filepath.Join(m.peer, sqliteFile))
		switch {
		case m.step != copied && m.step != leaving:
			t.fail(cmp.Or(m.checkInUse(), actions.Errorf(actions.ErrConflict, "this state is in no unfinished move")))
		case peerErr == nil:
			t.fail(actions.Errorf(actions.ErrConflict, "%s is not lost; run the same `drawbridge state move` again", m.peer))
		case m.step == leaving:
			thaw(t)
		}
		t.noteMove(moveEntry{id: m.id, step: reclaimed, peer: m.peer})
		t.exec(`UPDATE origin SET mark = 'reclaimed'`)
	})
}

// decisionIn returns the last step that a folder's database has of a move. That step is final, since it is read while
// no move holds the folder. It is "" if there is none, or if the folder is in use or not there.
func decisionIn(ctx context.Context, dir, moveID string) (step moveStep, _ error) {
	path := filepath.Join(dir, sqliteFile)
	if _, err := os.Stat(path); err != nil {
		return "", nil
	}
	waiting, cancel := context.WithTimeout(ctx, time.Second) // long enough for a host that is only opening the folder
	defer cancel()
	unlock, err := lockFolder(waiting, dir)
	if err != nil {
		return "", nil
	}
	defer unlock()

	file, err := openFile(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	err = file.QueryRowContext(ctx, lastStepQuery, moveID).Scan(&step)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return step, err
}

// freeze makes PostgreSQL refuse every write to the state, once those under way have ended. That also stops a host
// which was cut off when the move began, and so could not be seen. A retired state stays frozen.
func freeze(t *tx) {
	t.exec(`
		CREATE FUNCTION refuse_write() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN
			RAISE object_not_in_prerequisite_state USING MESSAGE = 'the state has moved, or is being moved';
		END $$`)
	for _, table := range append([]string{"audit_queue"}, movedTables...) {
		t.exec(`CREATE TRIGGER frozen BEFORE INSERT OR UPDATE OR DELETE ON ` + table + ` EXECUTE FUNCTION refuse_write()`)
	}
}

func thaw(t *tx) { t.exec(`DROP FUNCTION IF EXISTS refuse_write CASCADE`) }
