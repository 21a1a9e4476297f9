package store

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/drawbridge/drawbridge/actions"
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
	// Text is part of the caller, the reason, the id or a tool's name of a run or an action, or of a run's error. For
	// audit records it is words, all of which a record must have. Its letter case does not count.
	Text string
	// Since and Until apply to the start of a run, and to audit records.
	Since, Until time.Time
	// Before is the id of a run or an action, or a record's number. Only older ones are listed.
	Before string

	// The rest apply to audit records.
	ActionID, Actor, Event string
	// Tool is a full name. A decision has the tools of its rows.
	Tool string
	// After is a record's number. Only newer ones are listed, and Limit keeps the oldest of those.
	After *int64
	// Direct leaves out all the records of actions. Unheld leaves out only those of the calls that became rows.
	Direct, Unheld bool
}

func (f Filter) limit() int { return cmp.Or(f.Limit, math.MaxInt32) }

// keepsNewest reports whether Limit keeps the newest audit records, and not the oldest.
func (f Filter) keepsNewest() bool { return f.Limit > 0 && f.After == nil }

// beforeSeq returns Before as a record's number. What is not a number comes before the first record.
func (f Filter) beforeSeq() int64 {
	seq, _ := strconv.ParseInt(f.Before, 10, 64)
	return seq
}

// maxFilterText bounds a filter's Text, in characters.
const maxFilterText = 300

func (f Filter) check() error {
	if utf8.RuneCountInString(f.Text) > maxFilterText {
		return actions.Errorf(actions.ErrInvalid, "a search may have at most %d characters", maxFilterText)
	}
	return nil
}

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

// whereDuring requires a column to have a time that is within a filter's.
func (q *listQuery) whereDuring(column string, filter Filter) {
	if !filter.Since.IsZero() {
		q.where(column+" >= ?", millis{&filter.Since})
	}
	if !filter.Until.IsZero() {
		q.where(column+" < ?", millis{&filter.Until})
	}
}

// whereContains requires one of the conditions, unless text is empty. In them, "CONTAINS ?" holds for a value that has
// the text in any letter case.
func (q *listQuery) whereContains(db database, text string, conditions ...string) {
	if text != "" {
		operator, pattern := db.containing(strings.ReplaceAll(text, "\x00", "\ufffd"))
		q.where(strings.ReplaceAll(strings.Join(conditions, " OR "), "CONTAINS", operator), pattern)
	}
}

// inAnyCase returns a pattern in which each letter is a class of its cases, such as [éÉ]. literal gives the pattern of
// any other character.
func inAnyCase(text string, literal func(rune) string) string {
	var pattern strings.Builder
	for _, r := range text {
		cases := string(r)
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			cases += string(other)
		}
		if cases == string(r) {
			pattern.WriteString(literal(r))
		} else {
			pattern.WriteString("[" + cases + "]")
		}
	}
	return pattern.String()
}

// orderBy returns the whole statement, with its order and its limit.
func (q *listQuery) orderBy(order string, limit int) string {
	return fmt.Sprintf("%s ORDER BY %s LIMIT %d", q.text, order, limit)
}
