package actions

import (
	"encoding/json"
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

// Decide applies a decision to all its rows or to none, and returns the rows that it changed.
// An approval that is not yet enough for a row leaves it pending.
func (a *Action) Decide(d Decision, vote Vote) (RowSet, error) {
	switch {
	case d.Approve && d.Digest == "":
		return nil, Errorf(ErrInvalid, "an approval must name the digest of the rows that were reviewed")
	case d.Approve && d.Skip:
		return nil, Errorf(ErrInvalid, "a decision cannot both approve and skip")
	case d.Skip && strings.TrimSpace(d.Reason) == "":
		return nil, Errorf(ErrInvalid, "skipping a row needs a reason, which the agent will see")
	case !d.Approve && strings.TrimSpace(d.Reason) == "":
		return nil, Errorf(ErrInvalid, "a rejection needs a reason, which the agent will see")
	}
	rows := d.Rows
	if rows == nil {
		pending := a.RowsWith(Pending)
		if rows = slices.DeleteFunc(slices.Clone(pending), func(n int) bool { return a.mayVote(n, vote, d.Approve) != nil }); len(rows) == 0 {
			rows = append(pending, 1)[:1] // for the explanation
		}
	}
	if err := a.mayDecide(rows, d.Digest, vote.At); err != nil {
		return nil, err
	}
	for _, n := range rows {
		if err := a.mayVote(n, vote, d.Approve); err != nil {
			return nil, err
		}
	}
	if d.Skip {
		return a.skip(rows, a.decided(rows[0], d, vote)), nil
	}
	for _, n := range rows {
		a.States[n-1] = a.decided(n, d, vote)
	}
	return rows, nil
}

func (a *Action) decided(n int, d Decision, vote Vote) State {
	if !d.Approve {
		return State{Status: d.Outcome(), Note: d.Reason, DecidedBy: vote.By, DecidedAt: vote.At, Digest: a.Digest}
	}
	before := a.States[n-1]
	isFirstVote := len(before.Votes) == 0
	s := State{
		Status: Pending,
		Votes:  append(slices.Clip(before.Votes), vote),
		// An option holds only if every voter chose it.
		KeepGoing: d.KeepGoing && (isFirstVote || before.KeepGoing),
		AsShown:   d.AsShown && (isFirstVote || before.AsShown),
	}
	if Unmet(a.Rows[n-1].Needs, s.Votes) == "" {
		var names []string
		for _, v := range s.Votes {
			names = append(names, v.By)
		}
		s.Status, s.DecidedBy, s.DecidedAt, s.Digest = Approved, strings.Join(names, ", "), vote.At, a.Digest
	}
	return s
}

func (a *Action) mayDecide(rows RowSet, digest string, now time.Time) error {
	if len(rows) == 0 {
		return Errorf(ErrInvalid, "no rows were chosen")
	}
	if digest != "" && digest != a.Digest {
		return Errorf(ErrConflict, "that is not the digest of %s as it stands (revision %d%s); review it again", a.ID, a.Revision, a.editors())
	}
	for _, n := range rows {
		if err := a.expect(n, Pending); err != nil {
			return err
		}
	}
	if !now.Before(a.ExpiresAt) {
		return Errorf(ErrConflict, "%s expired at %s", a.ID, a.ExpiresAt.Format(time.RFC3339))
	}
	return nil
}

func (a *Action) editors() (text string) {
	for _, row := range a.Rows {
		if row.Edit != nil && !strings.Contains(text+",", " "+row.Edit.By+",") {
			text += ", edited by " + row.Edit.By
		}
	}
	return text
}

// expect explains a row that is not in the wanted state, and who put it there.
func (a *Action) expect(n int, want RowStatus) error {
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

// Edited returns row n with other arguments. A reference stays wherever the new
// arguments keep its null.
func (a *Action) Edited(n int, arguments json.RawMessage, by string) (Row, error) {
	if err := a.expect(n, Pending); err != nil {
		return Row{}, err
	}
	if err := a.eligible(n, by); err != nil {
		return Row{}, err
	}
	if err := CheckArguments(arguments); err != nil {
		return Row{}, Errorf(ErrInvalid, "%w", err)
	}
	row := a.Rows[n-1]
	row.Edit = &Edit{By: by, Original: row.asked()}
	row.Arguments, row.References = arguments, nil
	nulls := map[string]bool{}
	err := eachNull(arguments, func(pointer string, _ int64) error {
		nulls[pointer] = true
		return nil
	})
	for _, ref := range a.Rows[n-1].References {
		if nulls[ref.At] {
			row.References = append(row.References, ref)
		}
	}
	return row, err
}

// Revise makes the next revision, with row in place of row n of the revision
// that has the given digest. It returns the new Arrow file. Pending rows lose their votes.
func (a *Action) Revise(n int, row Row, digest string, now time.Time) ([]byte, error) {
	if digest == "" {
		return nil, Errorf(ErrInvalid, "an edit must name the digest of the rows that were reviewed")
	}
	if err := a.mayDecide(RowSet{n}, digest, now); err != nil {
		return nil, err
	}
	for _, approved := range a.RowsWith(Approved) {
		if slices.Contains(a.Rows[approved-1].Sources(), n) {
			return nil, Errorf(ErrConflict, "row %d is already approved and uses the result of row %d, which therefore cannot change", approved, n)
		}
	}
	for _, pending := range a.RowsWith(Pending) {
		a.States[pending-1] = State{Status: Pending}
	}
	a.Rows[n-1] = row
	a.Revision++
	data, err := a.Encode()
	a.Digest = Digest(data)
	return data, err
}

// Sources returns the rows that a call refers to.
func (c Call) Sources() (rows []int) {
	for _, ref := range c.References {
		for _, part := range ref.Parts {
			if part.Row != 0 {
				rows = append(rows, part.Row)
			}
		}
	}
	return rows
}

// A Settlement says what really became of a row whose outcome is unknown.
type Settlement struct {
	Row       int
	Succeeded bool
	// Result is the JSON that the script's call returns if it succeeded. Nil is None.
	Result json.RawMessage
	// Note goes into the script's ToolError if it failed.
	Note string
	// ByQuery says that the tool's own server answered, and no person.
	ByQuery bool
}

// Settle applies a settlement.
func (a *Action) Settle(s Settlement, by string) error {
	if err := a.expect(s.Row, Unknown); err != nil {
		return err
	}
	switch err := a.eligible(s.Row, by); {
	case err != nil && !s.ByQuery:
		return err
	case s.Result != nil && !s.Succeeded:
		return Errorf(ErrInvalid, "a row that failed has no result")
	case s.Result != nil && !json.Valid(s.Result):
		return Errorf(ErrInvalid, "the result must be JSON; put a string in double quotes")
	}
	state := &a.States[s.Row-1]
	state.SettledBy = by
	if s.Succeeded {
		state.Status, state.Note, state.Result = Succeeded, s.Note, s.Result
		if s.Result == nil {
			state.Result = json.RawMessage("null")
		}
	} else {
		state.Status = Failed
		state.Note = strings.TrimSuffix(fmt.Sprintf("the outcome was unknown, and %s found that the call did not take effect: %s", by, s.Note), ": ")
	}
	return nil
}

// Caution says what the rejections and skips so far put at risk. It is empty if they risk nothing.
func (a *Action) Caution() string {
	caution := a.Warning(nil)
	if skipped := a.RowsWith(Skipped); skipped != nil && a.Status() == StatusPending {
		caution += " " + a.SkipWarning(skipped)
	}
	return strings.TrimSpace(caution)
}

// Warning says what rejections put at risk, supposing that the given rows are
// rejected too. It is empty if they risk nothing.
func (a *Action) Warning(rejecting RowSet) string {
	if a.Plan == nil {
		return "" // with no script, a rejected row is simply passed over
	}
	first, atRisk := 0, RowSet(nil)
	for i, state := range a.States {
		switch {
		case rejecting.Has(i+1) || state.Status == Rejected:
			if first == 0 {
				first = i + 1
			}
		case first > 0 && (state.Status == Pending || state.Status == Approved) && a.Rows[i].Batch != a.Rows[first-1].Batch:
			atRisk = append(atRisk, i+1)
		}
	}
	if atRisk == nil {
		return ""
	}
	return fmt.Sprintf("Rejecting row %d raises ActionRejected at line %d. Unless the script catches it, the script ends there and %s will not run, even if approved.",
		first, a.Rows[first-1].Line, atRisk.Phrase())
}
