package store

import (
	"context"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

var errRestored = actions.Errorf(ErrUnavailable, "the database is a restored copy, whose approvals may have been "+
	"used since; its owner must run `drawbridge state restored`")

// restoredNote is the note of a row that was open in a restored copy.
const restoredNote = "the state was restored from a backup, " +
	"so it is not known whether this row ran after that was taken"

// BackUp writes a consistent copy of a SQLite state, while hosts go on using it.
func (s *Store) BackUp(ctx context.Context, path string) error { return s.db.backUp(ctx, path) }

// AcceptRestored puts a restored copy into use. Unless the copy is complete, which means known to have lost nothing,
// every run that it has open is cancelled, since its rows may have been approved and sent after the copy was made.
func (s *Store) AcceptRestored(ctx context.Context, complete bool, by audit.Record) (cancelled []string, err error) {
	lastMark := s.witness.recall()
	for {
		var ids []string
		err := s.write(ctx, durable, func(t *tx) {
			if !complete {
				ids = t.discardOpenWork(by)
			}
			if len(ids) == runBatch {
				return // the state stays unusable until the last batch
			}
			if !complete {
				// The copy is left with none of the original's approvals, so under a new id both may be used.
				t.exec(`UPDATE origin SET id = $1`, NewID("state"))
			}
			freshMark, _ := s.db.originMark()
			t.exec(`UPDATE origin SET restored_at = $1, mark = `+freshMark, max(t.now.UnixMilli(), lastMark.serial))
			t.audit(by)
		})
		if err != nil {
			return nil, err
		}
		cancelled = append(cancelled, ids...)
		if len(ids) < runBatch {
			return cancelled, s.inspect(ctx)
		}
	}
}

// discardOpenWork removes all passes and notices, and cancels one batch of open runs. It returns their ids.
func (t *tx) discardOpenWork(by audit.Record) (runIDs []string) {
	runIDs = t.query(`
		SELECT id
		FROM runs
		WHERE `+isOpenRun+` OR holder <> ''
		ORDER BY id
		LIMIT $1`,
		runBatch,
	).strings()
	t.exec(`DELETE FROM passes`)
	t.exec(`DELETE FROM notices`)
	for _, id := range runIDs {
		t.cancelRestored(id, by)
	}
	return runIDs
}

func (t *tx) cancelRestored(id string, by audit.Record) {
	t.lock("run", id)
	r := t.run(Scope{}, id)
	if !r.Allows(run.Restore) { // it has ended since it was listed
		return
	}
	t.abandonClaims(r, "the state was restored from a backup")
	t.closeRows(r.ActionID, actions.Cancelled, restoredNote)
	t.end(&r, run.Restore, &Failure{
		Kind: "crash",
		Message: "the state was restored from a backup. This run's writes may have been made since that was taken, " +
			"so check before you ask for any again",
	})
	t.audit(audit.Record{
		Event:    audit.Decision,
		Outcome:  string(run.Cancelled),
		Reason:   restoredNote,
		Actor:    by.Actor,
		OSUser:   by.OSUser,
		Tenant:   r.Caller.Tenant,
		RunID:    id,
		ActionID: r.ActionID,
	})
}
