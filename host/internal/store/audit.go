package store

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

// Audit implements [audit.Log].
func (s *Store) Audit(ctx context.Context, record audit.Record) error {
	return s.write(ctx, relaxed, func(t *tx) { t.audit(record) })
}

// Refuse stores the records of held calls that will not become rows. It returns why, unless it fails.
func (s *Store) Refuse(ctx context.Context, records []audit.Record, why error) error {
	err := s.write(context.WithoutCancel(ctx), relaxed, func(t *tx) {
		for _, record := range records {
			record.Outcome = audit.Refused
			record.Error = cmp.Or(record.Error, why.Error())
			t.audit(record)
		}
	})
	return cmp.Or(err, why)
}

// auditBatch bounds the records that are encoded at once, since a large plan has megabytes of them.
const auditBatch = 200

// audit stores records with the transaction. In a database whose writers work side by side, the records only join a
// queue, so that no writer waits for the head of the chain. [Store.Seal] chains them later.
func (t *tx) audit(records ...audit.Record) {
	for batch := range slices.Chunk(records, auditBatch) {
		texts := t.encodeRecords(batch)
		if t.db.queuesAudit() {
			t.insert("audit_queue (record)", len(texts), func(i int) []any { return []any{texts[i]} })
		} else {
			t.chain(texts)
		}
	}
}

// encodeRecords returns the records as JSON, and notes them for [Store.OnAudit]. One without a time gets the
// transaction's.
func (t *tx) encodeRecords(records []audit.Record) (texts []string) {
	for _, record := range records {
		if record.Time.IsZero() {
			record.Time = t.now.UTC()
		}
		text, err := json.Marshal(record)
		t.fail(err)
		texts = append(texts, string(text))
		t.audited = append(t.audited, record)
	}
	return texts
}

// checkAuditable fails the transaction if a record could not be stored, and stores none.
func (t *tx) checkAuditable(record audit.Record) {
	head := t.auditHead
	audited := t.audited

	t.exec(`SAVEPOINT probe`)
	t.audit(record)
	t.exec(`ROLLBACK TO SAVEPOINT probe`)

	t.auditHead = head
	t.audited = audited
}

// Links visits records, oldest first, until visit fails.
func (s *Store) Links(ctx context.Context, scope Scope, filter Filter, visit func(Link) error) error {
	if err := cmp.Or(filter.check(), s.sweep(ctx)); err != nil {
		return err
	}
	if err := s.Seal(ctx, waitIfBusy); err != nil {
		return err
	}

	if filter.Text != "" || filter.Tool != "" {
		return s.searchLinks(ctx, scope, filter, visit)
	}

	q := linksQuery(scope, filter)
	if filter.keepsNewest() {
		q.text = `SELECT * FROM (` + q.orderBy("seq DESC", filter.Limit) + `) AS newest`
	}
	return s.queryUntimed(ctx, func(t *tx) {
		var link Link
		t.query(q.orderBy("seq", filter.limit()), q.args...).each(link.columns(), func() { t.fail(visit(link)) })
	})
}

// linksQuery has all of a filter's conditions but Text and Tool, which need the index.
func linksQuery(scope Scope, filter Filter) *listQuery {
	q := newListQuery(`SELECT `+linkColumns+` FROM audit`, scope, "actor")
	if scope.NoOwnersActs {
		q.require("tenant <> '' OR event NOT IN ('credential', 'acceptance')")
	}

	q.whereEqual("run_id", filter.RunID)
	if filter.ActionID != "" {
		q.where("action_id = ? AND action_id <> ''", filter.ActionID) // the second lets SQLite use its partial index
	}
	q.whereEqual("actor", filter.Actor)
	q.whereEqual("event", filter.Event)
	if filter.Direct {
		q.require("action_id = ''")
	}
	if filter.Unheld {
		q.require("action_id = '' OR event <> 'call'")
	}

	if filter.Before != "" {
		q.where("seq < ?", filter.beforeSeq())
	}
	if filter.After != nil {
		q.where("seq > ?", filter.After)
	}
	q.whereDuring("at", filter)
	return q
}
