package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// auditFormat is the version of the record's JSON, and of how a [Link] is hashed.
const auditFormat = 1

// A Link is an audit record as it is stored and hashed.
type Link struct {
	Seq int64 `json:"seq"`
	// Prev is the hash of the record before, or "" for the first that there ever was.
	Prev string `json:"prev"`
	// Hash is the SHA-256 of Prev, Seq and Record, each of the first two followed by a newline.
	Hash string `json:"hash"`
	// Record is the exact JSON text of an [audit.Record].
	Record string `json:"record"`
}

const linkColumns = `seq, prev, hash, record`

func (l *Link) columns() []any { return []any{&l.Seq, &l.Prev, &l.Hash, &l.Record} }

// Read returns the link's record. If that cannot be read, it returns one whose event is [audit.Damaged].
func (l Link) Read() audit.Record {
	var record audit.Record
	if json.Unmarshal([]byte(l.Record), &record) != nil || record.Event == "" {
		record = audit.Record{
			Event: audit.Damaged,
			Error: fmt.Sprintf("record %d has been changed, and cannot be read", l.Seq),
		}
	}
	record.Seq = l.Seq
	return record
}

// sum returns the hash that the link should have.
func (l Link) sum() string {
	return actions.Digest(fmt.Appendf(nil, "%s\n%d\n%s", l.Prev, l.Seq, l.Record))
}

// Head names a record and, through its hash, all before it.
func (l Link) Head() string { return fmt.Sprint(l.Seq, ":", l.Hash) }

// chain appends encoded records to the audit log. If the database queues records, the caller holds the lock "audit".
func (t *tx) chain(texts []string) {
	if len(texts) == 0 {
		return
	}
	if t.auditHead == nil {
		t.auditHead = &Link{}
		t.query(`SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1`).scan(&t.auditHead.Seq, &t.auditHead.Hash)
	}

	const into = "audit (seq, prev, hash, format, record, at, tenant, actor, run_id, action_id, event, tool)"
	t.insert(into, len(texts), func(i int) []any {
		link := Link{Seq: t.auditHead.Seq + 1, Prev: t.auditHead.Hash, Record: texts[i]}
		link.Hash = link.sum()
		t.auditHead = &link

		// The columns for filters are read back from the text, since a verification compares them with it.
		var r audit.Record
		t.fail(json.Unmarshal([]byte(link.Record), &r))
		return []any{
			link.Seq, link.Prev, link.Hash, auditFormat, link.Record,
			r.Time.UnixMilli(), r.Tenant, r.Actor, r.RunID, r.ActionID, string(r.Event), r.Tool,
		}
	})
}

// maxSeal bounds the records that one transaction chains.
const maxSeal = 1000

// These are the values of [Store.Seal]'s wait.
const (
	waitIfBusy = true
	skipIfBusy = false
)

// Seal moves the records that are queued when it is called into the chain. If another host is doing so, wait says
// whether to wait for that host or to leave the records to it.
func (s *Store) Seal(ctx context.Context, wait bool) error {
	if !s.db.queuesAudit() {
		return nil
	}
	var lastID int64
	err := s.query(ctx, func(t *tx) { t.query(`SELECT COALESCE(max(id), 0) FROM audit_queue`).scan(&lastID) })
	if err != nil || lastID == 0 {
		return err
	}

	for {
		var sealed int
		err := s.write(ctx, relaxed, func(t *tx) {
			if wait {
				t.lock("audit")
			} else if !t.tryLock("audit") {
				return
			}
			texts := t.dequeueRecords(lastID)
			t.chain(texts)
			sealed = len(texts)
		})
		if err != nil || sealed < maxSeal {
			return err
		}
	}
}

// dequeueRecords removes the oldest records from the queue, up to the one with lastID, and returns them in order.
func (t *tx) dequeueRecords(lastID int64) []string {
	return t.query(`
		WITH taken AS (
			DELETE FROM audit_queue
			WHERE id IN (SELECT id FROM audit_queue WHERE id <= $1 ORDER BY id LIMIT $2)
			RETURNING id, record)
		SELECT record
		FROM taken
		ORDER BY id`,
		lastID, maxSeal,
	).strings()
}
