package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
)

// Runs lists runs, newest first.
func (s *Store) Runs(ctx context.Context, scope Scope, filter Filter) (runs []Run, err error) {
	if err := cmp.Or(filter.check(), s.sweep(ctx)); err != nil {
		return nil, err
	}
	if filter.Text != "" { // a run's reads are found in the audit log
		if err := s.Seal(ctx, waitIfBusy); err != nil {
			return nil, err
		}
	}
	q := newListQuery(`SELECT `+runColumns+` FROM runs`, scope, "caller")
	q.whereEqual("status", filter.Status)
	q.whereEqual("id", filter.RunID)
	if filter.Before != "" {
		q.where("(created_at, id) < (SELECT created_at, id FROM runs WHERE id = ?)", filter.Before)
	}
	q.whereDuring("created_at", filter)
	q.whereContains(s.db, filter.Text,
		"caller CONTAINS ?",
		"reason CONTAINS ?",
		"id CONTAINS ?",
		"failure <> 'null' AND "+s.db.jsonText("failure", "message")+" CONTAINS ?",
		"EXISTS (SELECT 1 FROM audit WHERE audit.run_id = runs.id AND tool CONTAINS ?)",
		`EXISTS (
			SELECT 1
			FROM actions a JOIN action_rows r ON r.action_id = a.id
			WHERE a.run_id = runs.id AND tool CONTAINS ?)`)

	err = s.read(ctx, func(t *tx) {
		var r Run
		t.query(q.orderBy("created_at DESC, id DESC", filter.limit()), q.args...).each(r.columns(), func() {
			runs = append(runs, r)
			r = Run{} // or the next run's JSON columns would be read into this one's values
		})
	})
	return runs, err
}

// An ActionSummary is an action in a list.
type ActionSummary struct {
	ID        string                    `json:"id"`
	Status    actions.Status            `json:"status"`
	Digest    string                    `json:"digest"`
	RowCount  int                       `json:"row_count"`
	Tools     map[string]int            `json:"tools"`
	Counts    map[actions.RowStatus]int `json:"counts"`
	RunID     string                    `json:"run_id"`
	Caller    string                    `json:"caller"`
	Tenant    string                    `json:"tenant,omitempty"`
	Reason    string                    `json:"reason,omitempty"`
	CreatedAt time.Time                 `json:"created_at"`
	ExpiresAt time.Time                 `json:"expires_at"`

	// hasNeeds says that a rule names who must approve one of its rows.
	hasNeeds bool
}

const selectSummaries = `
	SELECT a.id, a.status, digest, run_id, caller, tenant, reason, a.created_at, expires_at, ruled
	FROM actions a JOIN runs ON runs.id = run_id`

func (a *ActionSummary) columns() []any {
	return []any{
		&a.ID, &a.Status, &a.Digest, &a.RunID, &a.Caller, &a.Tenant, &a.Reason,
		millis{&a.CreatedAt}, millis{&a.ExpiresAt}, &a.hasNeeds,
	}
}

// countRows fills in a summary's RowCount, Tools and Counts.
func (t *tx) countRows(a *ActionSummary) {
	a.Tools = map[string]int{}
	a.Counts = map[actions.RowStatus]int{}

	var tool string
	var status actions.RowStatus
	var count int
	t.query(`
		SELECT tool, status, count(*)
		FROM action_rows
		WHERE action_id = $1
		GROUP BY tool, status`,
		a.ID,
	).each([]any{&tool, &status, &count}, func() {
		a.Tools[tool] += count
		a.Counts[status] += count
		a.RowCount += count
	})
}

// A Sieve reports whether to list an action, whose rows have not been counted yet. outline loads the action's brief
// outline. It is nil if any reviewer of the caller may decide every row.
type Sieve func(a ActionSummary, outline func() (*actions.Action, error)) bool

// Actions lists actions, newest first. sieve may be nil.
func (s *Store) Actions(ctx context.Context, scope Scope, filter Filter, sieve Sieve) ([]ActionSummary, error) {
	if err := cmp.Or(filter.check(), s.sweep(ctx)); err != nil {
		return nil, err
	}
	list, err := s.siftedSummaries(ctx, scope, filter, sieve)
	if err != nil {
		return nil, err
	}
	err = s.read(ctx, func(t *tx) {
		for i := range list {
			t.countRows(&list[i])
		}
	})
	return list, err
}

// siftedSummaries reads page after page, until the sieve has let enough actions through or none are left.
func (s *Store) siftedSummaries(ctx context.Context, scope Scope, filter Filter, sieve Sieve) ([]ActionSummary, error) {
	passes := func(a ActionSummary) bool {
		switch {
		case sieve == nil:
			return true
		case !a.hasNeeds:
			return sieve(a, nil)
		}
		return sieve(a, func() (*actions.Action, error) { return s.storedAction(ctx, scope, a.ID, Brief) })
	}

	list := []ActionSummary{}
	for {
		page, err := s.summaries(ctx, scope, filter)
		if err != nil {
			return nil, err
		}
		for _, a := range page {
			if len(list) < filter.limit() && passes(a) {
				list = append(list, a)
			}
			filter.Before = a.ID
		}
		isLastPage := len(page) < filter.limit()
		if isLastPage || len(list) == filter.limit() {
			return list, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
}

// waitsForPerson is the condition that an action has a pending or an unknown row.
const waitsForPerson = `a.status IN ('pending', 'decided') AND (
	a.status = 'pending'
	OR EXISTS (SELECT 1 FROM action_rows r WHERE r.action_id = a.id AND r.status = 'unknown'))`

func (s *Store) summaries(ctx context.Context, scope Scope, filter Filter) (list []ActionSummary, err error) {
	q := newListQuery(selectSummaries, scope, "caller")
	if filter.Status == Waiting {
		q.require(waitsForPerson)
	} else {
		q.whereEqual("a.status", filter.Status)
	}
	q.whereEqual("run_id", filter.RunID)
	if filter.Before != "" {
		q.where("(a.created_at, a.id) < (SELECT created_at, id FROM actions WHERE id = ?)", filter.Before)
	}
	q.whereContains(s.db, filter.Text,
		"caller CONTAINS ?",
		"reason CONTAINS ?",
		"a.id CONTAINS ?",
		"EXISTS (SELECT 1 FROM action_rows r WHERE r.action_id = a.id AND tool CONTAINS ?)")

	err = s.read(ctx, func(t *tx) {
		var a ActionSummary
		t.query(q.orderBy("a.created_at DESC, a.id DESC", filter.limit()), q.args...).each(a.columns(), func() {
			list = append(list, a)
		})
	})
	return list, err
}

// Stamp returns a text that changes whenever a run does. id is that of the run, or of one of its actions. If id is
// empty, the text changes with the actions that are open.
func (s *Store) Stamp(ctx context.Context, scope Scope, id string) (stamp string, err error) {
	err = s.read(ctx, func(t *tx) {
		switch {
		case id == "":
			stamp = t.openActionsStamp(scope)
		case strings.HasPrefix(id, "act_"):
			stamp = t.runStamp(scope, t.actionHeader(scope, id).RunID)
		default:
			stamp = t.runStamp(scope, id)
		}
	})
	return stamp, err
}

func (t *tx) openActionsStamp(scope Scope) string {
	q := newListQuery(`
		SELECT count(*), COALESCE(sum(changes), 0), COALESCE(max(a.created_at), 0)
		FROM actions a JOIN runs ON runs.id = run_id`,
		scope, "caller")
	q.require(`a.status IN ('pending', 'decided')`)

	var count, changes, newest int64
	t.query(q.text, q.args...).scan(&count, &changes, &newest)
	return fmt.Sprintf("%d-%d-%d", count, changes, newest)
}

func (t *tx) runStamp(scope Scope, runID string) string {
	r := t.run(scope, runID)

	var count, changes int64
	t.query(`
		SELECT count(*), COALESCE(sum(changes), 0)
		FROM actions
		WHERE run_id = $1`,
		runID,
	).scan(&count, &changes)

	// An action's count of changes leaves out the progress of its approved rows.
	var unfinished int64
	t.query(`
		SELECT count(*)
		FROM action_rows
		WHERE action_id = $1 AND status IN ('approved', 'executing')`,
		r.ActionID,
	).scan(&unfinished)
	return fmt.Sprintf("%s%d-%d-%d", r.Status, count, changes, unfinished)
}
