package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

// auditFormat is the version of the record's JSON, and of how a [Link] is hashed.
const auditFormat = 1

func (t *tx) audit(records ...audit.Record) {
	for _, r := range records {
		if t.head == nil {
			t.head = &Link{}
			t.get([]any{&t.head.Seq, &t.head.Hash}, `SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1`)
		}
		if r.Time.IsZero() {
			r.Time = t.now.UTC()
		}
		text, err := json.Marshal(r)
		if t.fail(err) || t.fail(json.Unmarshal(text, &r)) { // the columns must be as the text has them
			return
		}
		link := Link{Seq: t.head.Seq + 1, Prev: t.head.Hash, Record: string(text)}
		link.Hash, t.head = link.sum(), &link
		t.exec(`INSERT INTO audit (seq, prev, hash, format, record, at, tenant, actor, run_id, action_id, event, tool) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
			link.Seq, link.Prev, link.Hash, auditFormat, link.Record, millis{&r.Time}, r.Tenant, r.Actor, r.RunID, r.ActionID, r.Event, r.Tool)
		t.audited = append(t.audited, r)
	}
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
	q := scoped(`SELECT seq, prev, hash, record FROM audit WHERE `, scope, "actor")
	for _, is := range [][2]string{{"run_id", filter.RunID}, {"action_id", filter.ActionID}, {"actor", filter.Actor}, {"event", filter.Event}, {"tool", filter.Tool}} {
		q.and(is[1] != "", is[0]+" = ?", is[1])
	}
	before, _ := strconv.ParseInt(filter.Before, 10, 64) // anything else is before the first
	q.and(filter.Before != "", "seq < ?", before)
	q.and(filter.Direct, "action_id = ''", nil)
	q.and(filter.Unheld, "action_id = '' OR event <> 'call'", nil)
	q.and(!filter.Since.IsZero(), "at >= ?", millis{&filter.Since})
	q.and(!filter.Until.IsZero(), "at < ?", millis{&filter.Until})
	q.and(filter.After != nil, "seq > ?", filter.After)
	if filter.Limit > 0 && filter.After == nil {
		q.text = fmt.Sprintf(`SELECT * FROM (%s ORDER BY seq DESC LIMIT %d) AS newest`, q.text, filter.Limit)
	}
	return s.read(ctx, func(t *tx) {
		var link Link
		t.each([]any{&link.Seq, &link.Prev, &link.Hash, &link.Record}, func() { t.fail(visit(link)) }, fmt.Sprintf(`%s ORDER BY seq LIMIT %d`, q.text, filter.limit()), q.args...)
	})
}
