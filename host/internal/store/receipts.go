package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// auditOutcome stores the record of an execution or a settlement, which leaves its row in the given state.
func (t *tx) auditOutcome(record audit.Record, state actions.State) {
	record.ReceiptDigest = receiptDigest(state)
	t.audit(record)
}

// receiptDigest hashes all that a receipt shows. Its text is part of the audit record's format.
func receiptDigest(s actions.State) string {
	text := fmt.Appendf(nil, "%s\n%q\n%d\n%s\n%d\n%d\n%d\n%t\n%q\n%s\n",
		s.Status, s.DecidedBy, s.DecidedAt.UnixMilli(), s.Digest, s.Attempts, s.StartedAt.UnixMilli(),
		s.FinishedAt.UnixMilli(), s.AsShown, s.SettledBy, actions.Digest(s.Result))
	for _, vote := range s.Votes {
		text = fmt.Appendf(text, "%q %d\n", vote.By, vote.At.UnixMilli())
	}
	return actions.Digest(text)
}

// AcceptedOutcome is that of the record by which the owner accepts a log, or an action that differs from it.
const AcceptedOutcome = "accepted"

// Receipts say what became of comparing each action with the audit log.
type Receipts struct {
	Agreed int `json:"agreed"`
	// Accepted counts the actions that the owner has accepted as differing, and TooOld those whose records retention has
	// removed. Removed counts the actions that only the log still has.
	Accepted int `json:"accepted,omitempty"`
	TooOld   int `json:"too_old,omitempty"`
	Removed  int `json:"removed,omitempty"`

	Differences []Difference `json:"-"`
}

// A Difference is the first way in which one action differs from its records.
type Difference struct{ ActionID, How string }

// Excuses say which actions need not agree with the log.
type Excuses struct {
	// PrunedBefore is that of the [Chain]. An action that was made before it may have lost its records.
	PrunedBefore time.Time
	// AcceptedBy is the latest acceptance that a checkpoint vouches for.
	AcceptedBy time.Time
}

// CompareReceipts compares each action's rows, votes and outcomes with the audit log.
func (s *Store) CompareReceipts(ctx context.Context, excuses Excuses) (receipts Receipts, err error) {
	err = s.queryUntimed(ctx, func(t *tx) {
		t.query(`
			SELECT count(DISTINCT action_id)
			FROM audit
			WHERE action_id <> '' AND NOT EXISTS (SELECT 1 FROM actions WHERE id = audit.action_id)`,
		).scan(&receipts.Removed)
	})
	for lastID := ""; err == nil; {
		var ids []string
		err = s.query(ctx, func(t *tx) {
			ids = t.query(`SELECT id FROM actions WHERE id > $1 ORDER BY id LIMIT $2`, lastID, runBatch).strings()
		})
		if ids == nil {
			break
		}
		for _, lastID = range ids {
			var stored storedAction
			if err := s.read(ctx, func(t *tx) { stored = t.storedWithRecords(lastID) }); err != nil {
				return receipts, err
			}
			receipts.add(stored, excuses)
		}
		err = cmp.Or(err, context.Cause(ctx))
	}
	return receipts, err
}

func (r *Receipts) add(a storedAction, excuses Excuses) {
	if !a.exists {
		return
	}
	history := newHistory(a.id, a.links)
	isAcceptance := func(r audit.Record) bool { return r.Event == audit.Restoration && !r.Time.After(excuses.AcceptedBy) }
	how := a.differenceFrom(history)
	switch {
	case how == "":
		r.Agreed++
	case !history.isWhole() && !a.createdAt.After(excuses.PrunedBefore):
		r.TooOld++
	case slices.ContainsFunc(history.Records, isAcceptance):
		r.Accepted++
	default:
		r.Differences = append(r.Differences, Difference{ActionID: a.id, How: how})
	}
}

// A storedAction is an action and its audit records, as they were at one moment.
type storedAction struct {
	id string
	// exists is false if retention has just removed the action.
	exists    bool
	createdAt time.Time
	digest    string
	file      []byte
	states    []actions.State
	// links include the records that are still queued, with no number.
	links []Link
}

func (t *tx) storedWithRecords(id string) (a storedAction) {
	var revision int
	a.id = id
	a.exists = t.query(`SELECT revision, digest, created_at FROM actions WHERE id = $1`, id).
		scan(&revision, &a.digest, millis{&a.createdAt})
	a.file = t.arrowFile(id, revision)
	a.states = t.rowStates(id, 0, true)
	a.links = t.linksOfAction(Scope{}, id)
	if t.db.queuesAudit() {
		queued := t.query(`SELECT record FROM audit_queue WHERE strpos(record, $1) > 0 ORDER BY id`,
			`"action_id":"`+id+`"`)
		for _, record := range queued.strings() {
			a.links = append(a.links, Link{Record: record})
		}
	}
	return a
}
