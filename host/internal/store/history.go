package store

import (
	"context"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// A History is what the audit log says of one action.
type History struct {
	ActionID string
	// Records are oldest first.
	Records []audit.Record
	// byRow has, for each row, the indexes in Records of those that concern it.
	byRow map[int][]int
}

// History returns the records of an action that are in a scope.
func (s *Store) History(ctx context.Context, scope Scope, actionID string) (History, error) {
	var links []Link
	err := s.queryUntimed(ctx, func(t *tx) { links = t.linksOfAction(scope, actionID) })
	return newHistory(actionID, links), err
}

func (t *tx) linksOfAction(scope Scope, actionID string) (links []Link) {
	q := linksQuery(scope, Filter{ActionID: actionID})
	var link Link
	t.query(q.text+` ORDER BY seq`, q.args...).each(link.columns(), func() { links = append(links, link) })
	return links
}

func newHistory(actionID string, links []Link) History {
	h := History{ActionID: actionID, byRow: map[int][]int{}}
	for _, link := range links {
		record := link.Read()
		for _, n := range h.RowsOf(record) {
			h.byRow[n] = append(h.byRow[n], len(h.Records))
		}
		h.Records = append(h.Records, record)
	}
	return h
}

// RowsOf returns the rows that one of the action's records concerns. The cancellation of a run names none, and
// concerns each that had no outcome by then.
func (h History) RowsOf(record audit.Record) (rows actions.RowSet) {
	if record.Rows != "" {
		rows, _ = actions.ParseRowSet(record.Rows) // a record that has been changed concerns none
		return rows
	}
	if record.Outcome != string(actions.Cancelled) {
		return nil
	}
	for n := range h.byRow {
		endedBefore := func(r audit.Record) bool { return r.Seq < record.Seq && closesRow(r) }
		if !slices.ContainsFunc(h.Of(n), endedBefore) {
			rows = append(rows, n)
		}
	}
	slices.Sort(rows)
	return rows
}

func closesRow(r audit.Record) bool {
	return r.Event == audit.Execution || r.Outcome == string(actions.Rejected) || r.Outcome == string(actions.Skipped)
}

// isWhole reports whether the history starts with the action's first record, which retention would remove first.
func (h History) isWhole() bool {
	return len(h.Records) > 0 && h.Records[0].Event == audit.Call && h.Records[0].Rows == "1"
}

// Of returns the records that concern a row, oldest first.
func (h History) Of(n int) (records []audit.Record) {
	for _, i := range h.byRow[n] {
		records = append(records, h.Records[i])
	}
	return records
}

// CallsOf returns the earlier records that have the calls of a record's rows, as they were asked for and edited.
func (h History) CallsOf(record audit.Record) (calls []audit.Record) {
	for _, n := range h.RowsOf(record) {
		for _, other := range h.Of(n) {
			if other.Seq < record.Seq && other.Arguments != "" {
				calls = append(calls, other)
			}
		}
	}
	return calls
}
