package store

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

// auditFormat is the version of the JSON in the record column: an [audit.Record].
const auditFormat = 1

func (t *tx) audit(records ...audit.Record) {
	for _, r := range records {
		if r.Time.IsZero() {
			r.Time = t.now.UTC()
		}
		t.exec(`INSERT INTO audit (tenant, actor, run_id, action_id, format, record) VALUES ($1, $2, $3, $4, $5, $6)`,
			r.Tenant, r.Actor, r.RunID, r.ActionID, auditFormat, asJSON{r})
	}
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
}

func (f Filter) limit() int { return cmp.Or(f.Limit, math.MaxInt32) }

// AuditRecords lists records, oldest first.
func (s *Store) AuditRecords(ctx context.Context, scope Scope, filter Filter) ([]audit.Record, error) {
	records := []audit.Record{}
	query := `SELECT seq, record FROM (SELECT *, actor AS caller FROM audit) AS a WHERE ` + inScope
	args := scope.and(filter.limit())
	if filter.RunID != "" {
		query, args = query+` AND run_id = $5`, append(args, filter.RunID)
	}
	err := s.read(ctx, func(t *tx) {
		var record audit.Record
		t.each([]any{&record.Seq, asJSON{&record}}, func() { records, record = append(records, record), audit.Record{} },
			query+` ORDER BY seq DESC LIMIT $4`, args...)
	})
	slices.Reverse(records)
	return records, err
}
