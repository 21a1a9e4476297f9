package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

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

// A Filter narrows a list. Its zero value lists everything.
type Filter struct {
	// Status applies to runs and actions, and RunID to actions and audit records.
	Status, RunID string
	// Limit keeps only so many of the newest.
	Limit int

	// These apply to audit records. After is a record's number, and makes Limit keep the oldest.
	ActionID, Actor, Event, Tool string
	Since, Until                 time.Time
	After                        *int64
}

func (f Filter) limit() int { return cmp.Or(f.Limit, math.MaxInt32) }

// Links visits records, oldest first, until visit fails.
func (s *Store) Links(ctx context.Context, scope Scope, filter Filter, visit func(Link) error) error {
	query, args := `SELECT seq, prev, hash, record FROM (SELECT *, actor AS caller FROM audit) AS a WHERE `+inScope, scope.and()
	where := func(given bool, condition string, value any) {
		if given {
			args = append(args, value)
			query += fmt.Sprintf(" AND %s $%d", condition, len(args))
		}
	}
	for column, value := range map[string]string{"run_id": filter.RunID, "action_id": filter.ActionID, "actor": filter.Actor, "event": filter.Event, "tool": filter.Tool} {
		where(value != "", column+" =", value)
	}
	where(!filter.Since.IsZero(), "at >=", millis{&filter.Since})
	where(!filter.Until.IsZero(), "at <", millis{&filter.Until})
	where(filter.After != nil, "seq >", filter.After)
	if filter.Limit > 0 && filter.After == nil {
		query = fmt.Sprintf(`SELECT * FROM (%s ORDER BY seq DESC LIMIT %d) AS newest`, query, filter.Limit)
	}
	return s.read(ctx, func(t *tx) {
		var link Link
		t.each([]any{&link.Seq, &link.Prev, &link.Hash, &link.Record}, func() { t.fail(visit(link)) }, fmt.Sprintf(`%s ORDER BY seq LIMIT %d`, query, filter.limit()), args...)
	})
}
