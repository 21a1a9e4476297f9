package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

const (
	// runBatch bounds the runs that one transaction removes or cancels, and so its locks.
	runBatch = 200
	// maxPrune bounds the audit records that one transaction removes.
	maxPrune = 20_000
)

// PruneRuns removes the runs that ended longer ago than age, with their actions. It keeps a run that has a row whose
// outcome is still unknown. If another host is removing runs, it leaves them to that one.
func (s *Store) PruneRuns(ctx context.Context, age time.Duration) (removed int, err error) {
	for {
		var ids []string
		err := s.write(ctx, relaxed, func(t *tx) {
			if !t.tryLock("retention") {
				return
			}
			ids = t.query(`
				SELECT id
				FROM runs
				WHERE ended_at > 0 AND ended_at < $1 AND holder = ''
					AND NOT EXISTS (SELECT 1 FROM actions a WHERE a.run_id = runs.id AND a.status = 'decided')
				LIMIT $2`,
				t.now.Add(-age).UnixMilli(), runBatch,
			).strings()
			for _, id := range ids {
				t.deleteRun(id)
			}
		})
		if err != nil {
			return removed, err
		}
		removed += len(ids)
		if len(ids) < runBatch {
			return removed, nil
		}
	}
}

// These are the tables that refer to an action, and those that refer to a run.
var (
	tablesOfActions = []string{
		"action_rows", "action_files", "action_chunks", "action_views", "action_effects", "forecasts", "notices",
	}
	tablesOfRuns = []string{"actions", "journal", "outputs", "scripts"}
)

func (t *tx) deleteRun(id string) {
	for _, table := range tablesOfActions {
		t.exec(`DELETE FROM `+table+` WHERE action_id IN (SELECT id FROM actions WHERE run_id = $1)`, id)
	}
	for _, table := range tablesOfRuns {
		t.exec(`DELETE FROM `+table+` WHERE run_id = $1`, id)
	}
	t.exec(`DELETE FROM runs WHERE id = $1`, id)
}

// Prune removes records from the start of the audit log that are older than a given age,
// and appends one that names the last of them. It reports whether there may be more.
func (s *Store) Prune(ctx context.Context, age time.Duration) (more bool, err error) {
	err = s.write(ctx, relaxed, func(t *tx) {
		t.lock("audit")
		old := t.oldRecords(age)
		more = old.count == maxPrune
		if !old.isWorthRemoving {
			return
		}
		record := audit.Record{Event: audit.Retention, Outcome: "removed", Actor: "retention", Digest: old.last.Head()}
		t.chain(t.encodeRecords([]audit.Record{record}))
		t.exec(`DELETE FROM audit WHERE seq <= $1`, old.last.Seq)
		t.db.removeTerms(t, keyOf(old.last.Seq))
	})
	return more, err
}

// A logPrefix is the records from the start of the audit log up to last.
type logPrefix struct {
	last  Link
	count int
	// isWorthRemoving is false if all are records of retention, whose removal would only add another.
	isWorthRemoving bool
}

// oldRecords returns the start of the log, up to the first record that is not older than age or cannot be read.
func (t *tx) oldRecords(age time.Duration) (old logPrefix) {
	var link Link
	hasEnded := false
	t.query(`
		SELECT seq, hash, record
		FROM audit
		ORDER BY seq
		LIMIT $1`,
		maxPrune,
	).each([]any{&link.Seq, &link.Hash, &link.Record}, func() {
		if hasEnded {
			return
		}
		var record audit.Record
		err := json.Unmarshal([]byte(link.Record), &record)
		if err != nil || t.now.Sub(record.Time) <= age {
			hasEnded = true
			return
		}
		old.last = link
		old.count++
		if record.Event != audit.Retention {
			old.isWorthRemoving = true
		}
	})
	return old
}
