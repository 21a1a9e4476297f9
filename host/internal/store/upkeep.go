package store

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

// upkeepBatch bounds the runs of one transaction, and so its locks.
const upkeepBatch = 200

// PruneRuns removes the runs that ended longer ago than age, with their actions. It keeps one whose outcome is still unknown.
func (s *Store) PruneRuns(ctx context.Context, age time.Duration) (removed int, err error) {
	for more := true; more && err == nil; {
		var ids []string
		err = s.write(ctx, false, func(t *tx) {
			if !t.tryLock("retention") {
				return
			}
			ids = t.strings(`SELECT id FROM runs WHERE ended_at > 0 AND ended_at < $1 AND holder = ''
				AND NOT EXISTS (SELECT 1 FROM actions a WHERE a.run_id = runs.id AND a.status = 'decided') LIMIT $2`, t.now.Add(-age).UnixMilli(), upkeepBatch)
			for _, id := range ids {
				for _, table := range []string{"action_rows", "action_files", "action_chunks", "action_views", "forecasts", "notices"} {
					t.exec(`DELETE FROM `+table+` WHERE action_id IN (SELECT id FROM actions WHERE run_id = $1)`, id)
				}
				for _, table := range []string{"actions", "journal", "outputs", "scripts"} {
					t.exec(`DELETE FROM `+table+` WHERE run_id = $1`, id)
				}
				t.exec(`DELETE FROM runs WHERE id = $1`, id)
			}
		})
		if more = len(ids) == upkeepBatch; err == nil {
			removed += len(ids)
		}
	}
	return removed, err
}

// BackUp writes a consistent copy of a SQLite state, while hosts go on using it.
func (s *Store) BackUp(ctx context.Context, path string) error { return s.db.backUp(ctx, path) }

// restoredNote is that of a row which was open in a restored copy.
const restoredNote = "the state was restored from a backup, so it is not known whether this row ran after that was taken"

// AcceptRestored puts a restored copy into use. Unless it is known to have lost nothing, every run that it has open
// is cancelled, since its rows may have been approved and sent after the copy was made.
func (s *Store) AcceptRestored(ctx context.Context, complete bool, by audit.Record) (cancelled []string, err error) {
	last := s.witness.recall()
	for more := true; more; {
		var ids []string
		err = s.write(ctx, true, func(t *tx) {
			if !complete {
				ids = t.strings(`SELECT id FROM runs WHERE status IN ('running', 'awaiting_approval', 'awaiting_resolution') OR holder <> '' ORDER BY id LIMIT $1`, upkeepBatch)
				t.exec(`DELETE FROM passes`)
				t.exec(`DELETE FROM notices`)
			}
			for _, id := range ids {
				t.cancelRestored(id, by)
			}
			if more = len(ids) == upkeepBatch; !more {
				fresh, _ := s.db.mark()
				if !complete { // it holds none of the original's approvals now, so the two may both be used
					t.exec(`UPDATE origin SET id = $1`, NewID("state"))
				}
				t.exec(`UPDATE origin SET restored_at = $1, mark = `+fresh, max(t.now.UnixMilli(), last.serial))
				t.audit(by)
			}
		})
		if err != nil {
			return nil, err
		}
		cancelled = append(cancelled, ids...)
	}
	return cancelled, s.inspect(ctx)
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
		Event: audit.Decision, Outcome: string(run.Cancelled), Reason: restoredNote,
		Actor: by.Actor, OSUser: by.OSUser, Tenant: r.Caller.Tenant, RunID: id, ActionID: r.ActionID,
	})
}
