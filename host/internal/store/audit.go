package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

// auditFormat is the version of the record's JSON, and of how a [Link] is hashed.
const auditFormat = 1

// maxSeal bounds the records that one transaction chains.
const maxSeal = 1000

// audit stores records with the transaction. Where writers work side by side, they only join a queue, so that none waits for the chain's head.
func (t *tx) audit(records ...audit.Record) {
	const batch = 200 // a large plan has megabytes of them
	for some := range slices.Chunk(records, batch) {
		texts := t.encode(some)
		if t.db.queues() {
			t.insert("audit_queue (record)", len(texts), func(i int) []any { return []any{texts[i]} })
		} else {
			t.chain(texts)
		}
	}
}

func (t *tx) encode(records []audit.Record) (texts []string) {
	for _, r := range records {
		if r.Time.IsZero() {
			r.Time = t.now.UTC()
		}
		text, err := json.Marshal(r)
		t.fail(err)
		texts, t.audited = append(texts, string(text)), append(t.audited, r)
	}
	return texts
}

// chain needs the lock "audit", where there is a queue.
func (t *tx) chain(texts []string) {
	if t.head == nil && texts != nil {
		t.head = &Link{}
		t.get([]any{&t.head.Seq, &t.head.Hash}, `SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1`)
	}
	t.insert("audit (seq, prev, hash, format, record, at, tenant, actor, run_id, action_id, event, tool)", len(texts), func(i int) []any {
		var r audit.Record
		t.fail(json.Unmarshal([]byte(texts[i]), &r)) // the columns must be as the text has them
		link := Link{Seq: t.head.Seq + 1, Prev: t.head.Hash, Record: texts[i]}
		link.Hash, t.head = link.sum(), &link
		return []any{link.Seq, link.Prev, link.Hash, auditFormat, link.Record, r.Time.UnixMilli(), r.Tenant, r.Actor, r.RunID, r.ActionID, string(r.Event), r.Tool}
	})
}

// Seal moves queued records into the chain. If another host is doing so, it waits for that one or else leaves them to it.
func (s *Store) Seal(ctx context.Context, wait bool) (err error) {
	var last int64 // what is queued after this is for the next call
	if s.db.queues() {
		err = s.query(ctx, func(t *tx) { t.get([]any{&last}, `SELECT COALESCE(max(id), 0) FROM audit_queue`) })
	}
	for more := last > 0; more && err == nil; {
		err = s.write(ctx, false, func(t *tx) {
			var texts []string
			if s.db.lock(t, wait, []string{"audit"}) {
				texts = t.strings(`WITH taken AS (DELETE FROM audit_queue WHERE id IN (SELECT id FROM audit_queue WHERE id <= $1 ORDER BY id LIMIT $2) RETURNING id, record)
					SELECT record FROM taken ORDER BY id`, last, maxSeal)
			}
			t.chain(texts)
			more = len(texts) == maxSeal
		})
	}
	return err
}

// proveAuditable fails the transaction if a record could not be stored, and stores none.
func (t *tx) proveAuditable(record audit.Record) {
	head, audited := t.head, t.audited
	t.exec(`SAVEPOINT probe`)
	t.audit(record)
	t.exec(`ROLLBACK TO SAVEPOINT probe`)
	t.head, t.audited = head, audited
}

// Audit implements [audit.Log].
func (s *Store) Audit(ctx context.Context, record audit.Record) error {
	return s.write(ctx, false, func(t *tx) { t.audit(record) })
}

// Refuse stores the records of held calls that will not become rows. It returns why, unless it fails.
func (s *Store) Refuse(ctx context.Context, records []audit.Record, why error) error {
	return cmp.Or(s.write(context.WithoutCancel(ctx), false, func(t *tx) {
		for _, record := range records {
			record.Outcome, record.Error = audit.Refused, cmp.Or(record.Error, why.Error())
			t.audit(record)
		}
	}), why)
}

// Links visits records, oldest first, until visit fails.
func (s *Store) Links(ctx context.Context, scope Scope, filter Filter, visit func(Link) error) error {
	if err := s.sweep(ctx); err != nil {
		return err
	}
	if err := s.Seal(ctx, true); err != nil {
		return err
	}
	q := scoped(`SELECT seq, prev, hash, record FROM audit WHERE `, scope, "actor")
	for _, is := range [][2]string{{"run_id", filter.RunID}, {"action_id", filter.ActionID}, {"actor", filter.Actor}, {"event", filter.Event}, {"tool", filter.Tool}} {
		q.and(is[1] != "", is[0]+" = ?", is[1])
	}
	before, _ := strconv.ParseInt(filter.Before, 10, 64) // anything else is before the first
	q.and(filter.Before != "", "seq < ?", before)
	q.and(scope.NoOwnersActs, "tenant <> '' OR event NOT IN ('credential', 'acceptance')", nil)
	q.and(filter.Direct, "action_id = ''", nil)
	q.and(filter.Unheld, "action_id = '' OR event <> 'call'", nil)
	q.and(!filter.Since.IsZero(), "at >= ?", millis{&filter.Since})
	q.and(!filter.Until.IsZero(), "at < ?", millis{&filter.Until})
	q.and(filter.After != nil, "seq > ?", filter.After)
	if filter.Limit > 0 && filter.After == nil {
		q.text = fmt.Sprintf(`SELECT * FROM (%s ORDER BY seq DESC LIMIT %d) AS newest`, q.text, filter.Limit)
	}
	return s.scan(ctx, func(t *tx) {
		var link Link
		t.each([]any{&link.Seq, &link.Prev, &link.Hash, &link.Record}, func() { t.fail(visit(link)) }, fmt.Sprintf(`%s ORDER BY seq LIMIT %d`, q.text, filter.limit()), q.args...)
	})
}
