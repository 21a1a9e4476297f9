package store

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
)

// A Scope is what someone may see. The zero Scope is everything.
type Scope struct {
	// OneTenant narrows the scope to Tenant. It is needed because "" is a tenant too.
	OneTenant bool
	Tenant    string
	// Caller, if set, narrows the scope to what that identity asked for.
	Caller string
	// NoOwnersActs leaves the changes to secrets and pins out of the audit log. They belong to no tenant, but may
	// name one.
	NoOwnersActs bool
}

// inScope is a condition on a table with tenant and caller columns. It takes $1 to $3, from [Scope.args].
const inScope = "(NOT $1 OR tenant = $2) AND ($3 = '' OR caller = $3)"

// args returns the arguments of a statement that uses [inScope]: the scope's, and then the others from $4 on.
func (s Scope) args(others ...any) []any {
	return append([]any{s.OneTenant, s.Tenant, s.Caller}, others...)
}

// Waiting is the Status of a filter that lists the actions that a person must act on: those with a pending or an
// unknown row.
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

	// The rest apply to audit records.
	ActionID, Actor, Event, Tool string
	Since, Until                 time.Time
	// After is a record's number. Only newer ones are listed, and Limit keeps the oldest of those.
	After *int64
	// Direct leaves out all the records of actions. Unheld leaves out only those of the calls that became rows.
	Direct, Unheld bool
}

func (f Filter) limit() int { return cmp.Or(f.Limit, math.MaxInt32) }

// A listQuery is a statement that has only the conditions that apply, so that the database can use an index for each.
type listQuery struct {
	text string
	args []any
}

// newListQuery starts a query from its SELECT and FROM clauses. callerColumn is the column that has the identity.
func newListQuery(selectFrom string, scope Scope, callerColumn string) *listQuery {
	q := &listQuery{text: selectFrom + " WHERE TRUE"}
	if scope.OneTenant {
		q.where("tenant = ?", scope.Tenant)
	}
	q.whereEqual(callerColumn, scope.Caller)
	return q
}

// require adds a condition that has no argument.
func (q *listQuery) require(condition string) { q.text += " AND (" + condition + ")" }

// where adds a condition in which each ? stands for value.
func (q *listQuery) where(condition string, value any) {
	q.args = append(q.args, value)
	q.require(strings.ReplaceAll(condition, "?", fmt.Sprint("$", len(q.args))))
}

// whereEqual requires a column to have a value, unless that value is empty.
func (q *listQuery) whereEqual(column, value string) {
	if value != "" {
		q.where(column+" = ?", value)
	}
}

// likeText completes a condition of [listQuery.whereContains]. What comes before it must be in lower case.
const likeText = ` LIKE lower(?) ESCAPE '!'`

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// whereContains requires one of the conditions, each of which looks for text with [likeText], unless text is empty.
func (q *listQuery) whereContains(text string, conditions ...string) {
	if text != "" {
		q.where(strings.Join(conditions, " OR "), "%"+likeEscaper.Replace(text)+"%")
	}
}

// orderBy returns the whole statement, with its order and its limit.
func (q *listQuery) orderBy(order string, limit int) string {
	return fmt.Sprintf("%s ORDER BY %s LIMIT %d", q.text, order, limit)
}
