package review

import (
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
)

// A Summary is an action's rows by tool, and what stands out among them.
type Summary struct {
	// Headline counts the rows of each tool.
	Headline string
	// Reason is the agent's, if all rows have the same.
	Reason string
	Tables []*Table
	// Odd are the rows that are unlike the rest, Noted those that are remarkable, Repeated those that repeat a row of
	// another action, and Referring those that take values from earlier rows.
	Odd, Noted, Repeated, Referring actions.RowSet
	// Destructive and Restricted count the rows of such tools.
	Destructive, Restricted int
	// Batched says that the script asked for some rows together.
	Batched bool
	// Counts has the rows of each status, with those first that need a person most.
	Counts []StatusRows
	// Finished counts the rows that are not waiting to be sent, or being sent.
	Finished  int
	Decisions []*Decision
}

// StatusRows are the rows that have one status.
type StatusRows struct {
	Status actions.RowStatus
	Rows   actions.RowSet
}

// StatusesByUrgency has those first that need a person most.
var StatusesByUrgency = []actions.RowStatus{
	actions.Unknown, actions.Failed, actions.Pending, actions.Executing, actions.Approved, actions.Succeeded,
	actions.Skipped, actions.Rejected, actions.Lapsed, actions.Expired, actions.Cancelled,
}

// Summarise compares all the rows. Its time grows with their number.
func (v *View) Summarise() *Summary {
	s := &Summary{
		Reason:    v.Rows[0].Reason,
		Tables:    v.tables(),
		Finished:  len(v.Rows) - len(v.RowsWith(actions.Approved)) - len(v.RowsWith(actions.Executing)),
		Decisions: v.decisions(),
	}
	rowsByTool := map[string]int{}
	for _, t := range s.Tables {
		rowsByTool[t.Tool] = len(t.All)
		s.addTable(t)
	}
	s.Headline = display.Tools(rowsByTool)
	for _, rows := range []actions.RowSet{s.Odd, s.Noted, s.Repeated, s.Referring} {
		slices.Sort(rows)
	}
	for _, status := range StatusesByUrgency {
		if rows := v.RowsWith(status); rows != nil {
			s.Counts = append(s.Counts, StatusRows{Status: status, Rows: rows})
		}
	}
	return s
}

func (s *Summary) addTable(t *Table) {
	if t.ReasonsDiffer || t.Reason != s.Reason {
		s.Reason = ""
	}
	if t.Destructive {
		s.Destructive += len(t.All)
	}
	if t.Restricted {
		s.Restricted += len(t.All)
	}
	for _, r := range t.All {
		if r.Odd {
			s.Odd = append(s.Odd, r.N)
		}
		if r.Remarkable() {
			s.Noted = append(s.Noted, r.N)
		}
		if r.Repeats != nil {
			s.Repeated = append(s.Repeated, r.N)
		}
		if r.References != nil {
			s.Referring = append(s.Referring, r.N)
		}
		s.Batched = s.Batched || r.Batch != r.N
	}
}

// A Decision is what someone has done to some rows, or what a quorum on them still lacks.
type Decision struct {
	What, By, Why string
	// At is zero if the time is not kept.
	At   time.Time
	Rows actions.RowSet
}

// decisions returns all that has been done to the rows, with the rows together that were treated alike.
func (v *View) decisions() (all []*Decision) {
	byKind := map[[3]string]*Decision{}
	for i, state := range v.States {
		for _, d := range decisionsOn(v.Rows[i], state) {
			kind := [3]string{d.What, d.By, d.Why}
			if byKind[kind] == nil {
				byKind[kind] = &d
				all = append(all, &d)
			}
			byKind[kind].Rows = append(byKind[kind].Rows, i+1)
		}
	}
	return all
}

func decisionsOn(row actions.Row, state actions.State) (decisions []Decision) {
	if row.Edit != nil {
		decisions = append(decisions, Decision{What: "Edited", By: row.Edit.By})
	}
	switch {
	case state.Status == actions.Rejected || state.Status == actions.Skipped:
		decisions = append(decisions, Decision{What: verdict(state), By: state.DecidedBy, At: state.DecidedAt, Why: state.Note})
	case state.DecidedBy != "":
		decisions = append(decisions, Decision{What: verdict(state), By: state.DecidedBy, At: state.DecidedAt})
	case state.Status == actions.Pending && row.Needs != nil:
		var voters []string
		for _, vote := range state.Votes {
			voters = append(voters, vote.By)
		}
		unmet := actions.Unmet(row.Needs, state.Votes)
		decisions = append(decisions, Decision{What: "Quorum", By: strings.Join(voters, ", "), Why: unmet})
	}
	if state.SettledBy != "" {
		decisions = append(decisions, Decision{What: "Settled", By: state.SettledBy})
	}
	return decisions
}

// Verdict says what a reviewer did to a row that has been decided.
func (r *Row) Verdict() string { return verdict(*r.State) }

func verdict(state actions.State) string {
	switch {
	case state.Status == actions.Rejected:
		return "Rejected"
	case state.Status == actions.Skipped:
		return "Skipped"
	case state.AsShown:
		return "Approved as shown"
	}
	return "Approved"
}
