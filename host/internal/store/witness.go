package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/drawbridge/drawbridge/actions"
)

// A witness remembers, outside the state, the last claim that was made from this account on this machine. A state
// that does not know of that claim has gone back in time, and would send its approved rows again.
//
// Each claim takes the next serial of its witness's row in the database, and the file gets that serial before the
// call is sent. So the database is never behind the file, unless it is a copy. A serial is at least the time in
// milliseconds, which lets one `state restored` satisfy the witnesses on all machines.
//
// The file is one line: its format, which is 1, then the witness's name and the serial.
type witness struct {
	dir string // empty if the account has no folder for it
	// stateID names the file. A state that is declared restored gets a new one, so that its original can go on.
	stateID atomic.Pointer[string]
	// name is what the witness is called until there is a file. After that, the file has the name.
	name string
	log  *slog.Logger

	mu   sync.Mutex // keeps this process's writers of the file apart, as a file lock does for other processes
	warn sync.Once
}

const witnessLine = "1 %s %d\n"

func newWitness(log *slog.Logger) *witness {
	w := &witness{name: NewID("wit"), log: log}
	if dir, err := os.UserConfigDir(); err == nil {
		w.dir = filepath.Join(dir, "drawbridge", "marks")
	}
	return w
}

// identify tells the witness which state this is.
func (s *Store) identify(ctx context.Context) error {
	var stateID string
	err := s.query(ctx, func(t *tx) { t.query(`SELECT id FROM origin`).scan(&stateID) })
	if err != nil {
		return err
	}
	s.witness.stateID.Store(&stateID)
	return nil
}

func (w *witness) path() string {
	return filepath.Join(w.dir, actions.Digest([]byte(*w.stateID.Load()))[:32])
}

// A mark is what a witness remembers.
type mark struct {
	name   string
	serial int64
}

// recall returns the mark of the last claim. Its serial is zero if the witness has seen none.
func (w *witness) recall() mark {
	if w.dir == "" {
		return mark{name: w.name}
	}
	data, _ := os.ReadFile(w.path()) // without the file, the witness has seen nothing
	var m mark
	if _, err := fmt.Sscanf(string(data), witnessLine, &m.name, &m.serial); err != nil {
		return mark{name: w.name}
	}
	return m
}

// remember keeps a mark, unless a later one is kept already. It only warns of a failure, so that a host whose account
// has nowhere to write still works, without this defence.
func (w *witness) remember(m mark) {
	if err := w.write(m); err != nil {
		w.warn.Do(func() {
			w.log.Warn("this host could not tell if its state were put back from a copy, since it cannot keep a mark "+
				"in its account's config folder", "error", err)
		})
	}
}

func (w *witness) write(m mark) error {
	if w.dir == "" {
		return errors.New("the account has no home")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(w.dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if w.recall().serial >= m.serial {
		return nil
	}
	draft := w.path() + ".new"
	if err := os.WriteFile(draft, fmt.Appendf(nil, witnessLine, m.name, m.serial), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, w.path())
}

// knows reports whether the state has the claim that a witness remembers, or has been declared restored since.
// The mark must have been recalled before the transaction began.
func (t *tx) knows(m mark) bool {
	return t.exists(`
		FROM origin
		WHERE restored_at >= $2 OR EXISTS (SELECT 1 FROM witnesses WHERE name = $1 AND serial >= $2)`,
		m.name, m.serial)
}

// witnessClaim returns the mark for a claim, and fails if the state has gone back in time.
func (t *tx) witnessClaim(last mark) mark {
	if !t.knows(last) {
		t.fail(errRestored)
	}
	next := mark{name: last.name}
	t.query(`
		INSERT INTO witnesses (name, serial)
		VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE
		SET serial = CASE WHEN witnesses.serial < $2 THEN $2 ELSE witnesses.serial + 1 END
		RETURNING serial`,
		last.name, max(t.now.UnixMilli(), last.serial+1),
	).scan(&next.serial)
	return next
}
