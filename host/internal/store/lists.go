package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
)

// Waiting is the Status of a filter that lists the actions that a person must act on: those with a pending or an unknown row.
const Waiting = "waiting"

// A Filter narrows a list. Its zero value lists everything.
type Filter struct {
	// Status applies to runs and actions, and RunID to those and audit records.
	Status, RunID string
	// Limit keeps only so many of the newest.
	Limit int
	// Text is part of the caller, the reason or the id of a run or an action, or of the name of an action's tool.
	Text string
	// Before is the id of a run or an action, or a record's number. Only older ones are listed.
	Before string

	// These apply to audit records. After is a record's number, and makes Limit keep the oldest.
	ActionID, Actor, Event, Tool string
	Since, Until                 time.Time
	After                        *int64
	// Direct leaves out the records of actions, and Unheld only those of the calls that became their rows.
	Direct, Unheld bool
}

func (f Filter) limit() int { return cmp.Or(f.Limit, math.MaxInt32) }

// A query is a statement whose conditions are added only if they apply, so that the database can use an index for each.
type query struct {
	text string
	args []any
}

// scoped starts a query from a statement that ends in WHERE.
func scoped(statement string, scope Scope, caller string) *query {
	q := &query{text: statement + "TRUE"}
	q.and(scope.OneTenant, "tenant = ?", scope.Tenant)
	q.and(scope.Caller != "", caller+" = ?", scope.Caller)
	return q
}

// and adds a condition, in which each ? stands for value.
func (q *query) and(applies bool, condition string, value any) {
	if !applies {
		return
	}
	if strings.Contains(condition, "?") {
		q.args = append(q.args, value)
	}
	q.text += " AND (" + strings.ReplaceAll(condition, "?", fmt.Sprint("$", len(q.args))) + ")"
}

// contains adds a condition that holds if any of the comparisons does. In each, ~ stands for "has this text".
func (q *query) contains(text string, comparisons ...string) {
	pattern := "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text) + "%"
	q.and(text != "", strings.ReplaceAll(strings.Join(comparisons, " OR "), "~", "LIKE lower(?) ESCAPE '!'"), pattern)
}

// Runs lists runs, newest first.
func (s *Store) Runs(ctx context.Context, scope Scope, filter Filter) (runs []Run, err error) {
	if err := s.sweep(ctx); err != nil {
		return nil, err
	}
	q := scoped(`SELECT `+runColumns+` FROM runs WHERE `, scope, "caller")
	q.and(filter.Status != "", "status = ?", filter.Status)
	q.and(filter.RunID != "", "id = ?", filter.RunID)
	q.and(filter.Before != "", "(created_at, id) < (SELECT created_at, id FROM runs WHERE id = ?)", filter.Before)
	q.contains(filter.Text, "lower(caller) ~", "lower(reason) ~", "id ~")
	err = s.read(ctx, func(t *tx) {
		var r Run
		t.each(r.columns(), func() { runs, r = append(runs, r), Run{} }, fmt.Sprint(q.text, ` ORDER BY created_at DESC, id DESC LIMIT `, filter.limit()), q.args...)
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

	ruled bool
}

const summaryQuery = `SELECT a.id, a.status, digest, run_id, caller, tenant, reason, a.created_at, expires_at, ruled FROM actions a JOIN runs ON runs.id = run_id WHERE `

func (a *ActionSummary) columns() []any {
	return []any{&a.ID, &a.Status, &a.Digest, &a.RunID, &a.Caller, &a.Tenant, &a.Reason, millis{&a.CreatedAt}, millis{&a.ExpiresAt}, &a.ruled}
}

func (t *tx) count(a *ActionSummary) {
	var tool string
	var status actions.RowStatus
	var count int
	a.Tools, a.Counts = map[string]int{}, map[actions.RowStatus]int{}
	t.each([]any{&tool, &status, &count}, func() {
		a.Tools[tool] += count
		a.Counts[status] += count
		a.RowCount += count
	}, `SELECT tool, status, count(*) FROM action_rows WHERE action_id = $1 GROUP BY tool, status`, a.ID)
}

// A Sieve chooses actions. whole is nil if any reviewer of the caller may decide every row,
// and otherwise loads the action's outline.
type Sieve func(a ActionSummary, whole func() (*actions.Action, error)) bool

// Actions lists actions, newest first. sieve may be nil.
func (s *Store) Actions(ctx context.Context, scope Scope, filter Filter, sieve Sieve) ([]ActionSummary, error) {
	if err := s.sweep(ctx); err != nil {
		return nil, err
	}
	list := []ActionSummary{}
	for {
		some, err := s.summaries(ctx, scope, filter)
		for _, a := range some {
			var whole func() (*actions.Action, error)
			if a.ruled {
				whole = func() (*actions.Action, error) { return s.storedAction(ctx, scope, a.ID, Brief) }
			}
			if filter.Before = a.ID; len(list) < filter.limit() && (sieve == nil || sieve(a, whole)) {
				list = append(list, a)
			}
		}
		if err != nil {
			return nil, err
		} else if len(some) < filter.limit() || len(list) == filter.limit() {
			break
		} else if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	return list, s.read(ctx, func(t *tx) {
		for i := range list {
			t.count(&list[i])
		}
	})
}

func (s *Store) summaries(ctx context.Context, scope Scope, filter Filter) (list []ActionSummary, err error) {
	q := scoped(summaryQuery, scope, "caller")
	q.and(filter.Status == Waiting, `a.status IN ('pending', 'decided') AND (a.status = 'pending'
		OR EXISTS (SELECT 1 FROM action_rows r WHERE r.action_id = a.id AND r.status = 'unknown'))`, nil)
	q.and(filter.Status != Waiting && filter.Status != "", "a.status = ?", filter.Status)
	q.and(filter.RunID != "", "run_id = ?", filter.RunID)
	q.and(filter.Before != "", "(a.created_at, a.id) < (SELECT created_at, id FROM actions WHERE id = ?)", filter.Before)
	q.contains(filter.Text, "lower(caller) ~", "lower(reason) ~", "a.id ~", "EXISTS (SELECT 1 FROM action_rows r WHERE r.action_id = a.id AND lower(tool) ~)")
	err = s.read(ctx, func(t *tx) {
		var a ActionSummary
		t.each(a.columns(), func() { list = append(list, a) }, fmt.Sprint(q.text, ` ORDER BY a.created_at DESC, a.id DESC LIMIT `, filter.limit()), q.args...)
	})
	return list, err
}

// Stamp returns a text that changes with the run of an id, which may be an action's, or if that is empty with the actions that are open.
func (s *Store) Stamp(ctx context.Context, scope Scope, runID string) (stamp string, err error) {
	err = s.read(ctx, func(t *tx) {
		var count, changes, more int64
		if runID == "" {
			q := scoped(`SELECT count(*), COALESCE(sum(changes), 0), COALESCE(max(a.created_at), 0) FROM actions a JOIN runs ON runs.id = run_id WHERE `, scope, "caller")
			t.get([]any{&count, &changes, &more}, q.text+` AND a.status IN ('pending', 'decided')`, q.args...)
		} else {
			if strings.HasPrefix(runID, "act_") && !t.get([]any{&runID}, `SELECT run_id FROM actions a JOIN runs ON runs.id = run_id WHERE a.id = $4 AND `+inScope, scope.and(runID)...) {
				t.fail(actions.Errorf(ErrNotFound, "there is no action %.100q", runID))
			}
			run := t.run(scope, runID)
			t.get([]any{&count, &changes}, `SELECT count(*), COALESCE(sum(changes), 0) FROM actions WHERE run_id = $1`, runID)
			t.get([]any{&more}, `SELECT count(*) FROM action_rows WHERE action_id = $1 AND status IN ('approved', 'executing')`, run.ActionID)
			stamp = string(run.Status)
		}
		stamp = fmt.Sprint(stamp, count, "-", changes, "-", more)
	})
	return stamp, err
}
