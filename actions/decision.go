package actions

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Decision approves, skips or rejects rows. It is a rejection unless Approve or Skip is set.
type Decision struct {
	Approve bool
	// Skip leaves the rows out, with those that need their results. The script goes on without them.
	Skip bool
	// Digest is that of the revision the reviewer saw. An approval must have it.
	Digest string
	// Rows is nil for all that are pending and that this reviewer has a say on. Rows left out stay pending.
	Rows RowSet
	// Reason is given to the agent. A rejection or a skip must have one.
	Reason string
	// KeepGoing lets the plan go on after one of these rows fails. Without it,
	// any later write is reviewed again.
	KeepGoing bool
	// AsShown approves the rows on the reads that the plan was made from. Without it, those reads are made again
	// before anything is sent, and writes that come out differently are reviewed again.
	AsShown bool
}

// Outcome is the status that the decision gives a row.
func (d Decision) Outcome() RowStatus {
	switch {
	case d.Approve:
		return Approved
	case d.Skip:
		return Skipped
	}
	return Rejected
}

// check accepts a decision that is complete, and does not contradict itself.
func (d Decision) check() error {
	hasReason := strings.TrimSpace(d.Reason) != ""
	switch {
	case d.Approve && d.Digest == "":
		return Errorf(ErrInvalid, "an approval must name the digest of the rows that were reviewed")
	case d.Approve && d.Skip:
		return Errorf(ErrInvalid, "a decision cannot both approve and skip")
	case d.Skip && !hasReason:
		return Errorf(ErrInvalid, "skipping a row needs a reason, which the agent will see")
	case !d.Approve && !hasReason:
		return Errorf(ErrInvalid, "a rejection needs a reason, which the agent will see")
	}
	return nil
}

// Decide applies a decision to all its rows or to none, and returns the rows that it changed.
// An approval that is not yet enough for a row leaves it pending.
func (a *Action) Decide(d Decision, vote Vote) (RowSet, error) {
	if err := d.check(); err != nil {
		return nil, err
	}
	rows := d.Rows
	if rows == nil {
		rows = a.defaultRows(vote, d.Approve)
	}
	if err := a.checkDecidable(rows, d.Digest, vote.At); err != nil {
		return nil, err
	}
	for _, n := range rows {
		if err := a.checkVote(n, vote, d.Approve); err != nil {
			return nil, err
		}
	}

	if d.Skip {
		return a.skip(rows, a.stateAfterRefusal(d, vote)), nil
	}
	for _, n := range rows {
		if d.Approve {
			a.States[n-1] = a.stateAfterApproval(n, d, vote)
		} else {
			a.States[n-1] = a.stateAfterRefusal(d, vote)
		}
	}
	return rows, nil
}

// defaultRows returns the pending rows that a voter has a say on. If there are none, it returns a row that will be
// refused, so that the error can say why.
func (a *Action) defaultRows(vote Vote, approving bool) RowSet {
	if rows := a.votableRows(vote, approving); len(rows) > 0 {
		return rows
	}
	if pending := a.RowsWith(Pending); len(pending) > 0 {
		return pending[:1]
	}
	return RowSet{1}
}

// stateAfterRefusal returns the state of a row that is rejected or skipped.
func (a *Action) stateAfterRefusal(d Decision, vote Vote) State {
	return State{Status: d.Outcome(), Note: d.Reason, DecidedBy: vote.By, DecidedAt: vote.At, Digest: a.Digest}
}

// stateAfterApproval returns the state of row n with one more vote.
func (a *Action) stateAfterApproval(n int, d Decision, vote Vote) State {
	before := a.States[n-1]
	isFirstVote := len(before.Votes) == 0
	state := State{
		Status: Pending,
		Votes:  append(slices.Clip(before.Votes), vote),
		// An option holds only if every voter chose it.
		KeepGoing: d.KeepGoing && (isFirstVote || before.KeepGoing),
		AsShown:   d.AsShown && (isFirstVote || before.AsShown),
	}
	if Unmet(a.Rows[n-1].Needs, state.Votes) != "" {
		return state
	}

	state.Status = Approved
	state.DecidedBy = strings.Join(voters(state.Votes), ", ")
	state.DecidedAt = vote.At
	state.Digest = a.Digest
	return state
}

// checkDecidable accepts rows that are pending, in an action that has not expired and has the digest, if one is given.
func (a *Action) checkDecidable(rows RowSet, digest string, now time.Time) error {
	if len(rows) == 0 {
		return Errorf(ErrInvalid, "no rows were chosen")
	}
	if digest != "" && digest != a.Digest {
		return Errorf(ErrConflict, "that is not the digest of %s as it stands (revision %d%s); review it again",
			a.ID, a.Revision, a.editors())
	}
	for _, n := range rows {
		if err := a.checkStatus(n, Pending); err != nil {
			return err
		}
	}
	if !now.Before(a.ExpiresAt) {
		return Errorf(ErrConflict, "%s expired at %s", a.ID, a.ExpiresAt.Format(time.RFC3339))
	}
	return nil
}

// editors returns a clause such as ", edited by ann" for each reviewer who has edited a row.
func (a *Action) editors() (clauses string) {
	for _, row := range a.Rows {
		if row.Edit == nil {
			continue
		}
		isNamed := strings.Contains(clauses+",", " "+row.Edit.By+",")
		if !isNamed {
			clauses += ", edited by " + row.Edit.By
		}
	}
	return clauses
}

// checkStatus accepts a row that has the wanted status. Otherwise it says which status the row has, and who gave it.
func (a *Action) checkStatus(n int, want RowStatus) error {
	if n < 1 || n > len(a.Rows) {
		return Errorf(ErrInvalid, "%s has no row %d; its last is row %d", a.ID, n, len(a.Rows))
	}
	state := a.States[n-1]
	if state.Status == want {
		return nil
	}
	message := fmt.Sprintf("row %d of %s is %s, not %s", n, a.ID, state.Status, want)
	if state.DecidedBy != "" {
		message += fmt.Sprintf("; %s decided it at %s", state.DecidedBy, state.DecidedAt.Format(time.RFC3339))
	}
	if state.SettledBy != "" {
		message += "; " + state.SettledBy + " settled it"
	}
	return Errorf(ErrConflict, "%s", message)
}
