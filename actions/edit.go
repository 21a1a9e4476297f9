package actions

import (
	"encoding/json"
	"slices"
	"time"
)

// Edited returns row n with other arguments. They may be in the form of [Call.Editable].
func (a *Action) Edited(n int, arguments json.RawMessage, by string) (Row, error) {
	if err := a.checkStatus(n, Pending); err != nil {
		return Row{}, err
	}
	if err := a.checkEligible(n, by); err != nil {
		return Row{}, err
	}
	if err := CheckArguments(arguments); err != nil {
		return Row{}, Errorf(ErrInvalid, "%w", err)
	}

	row := a.Rows[n-1]
	call, err := row.withEdited(arguments)
	row.Edit = &Edit{By: by, Original: row.asked()}
	row.Call = call
	return row, err
}

// Revise makes the next revision, with row in place of row n of the revision
// that has the given digest. It returns the new Arrow file. Pending rows lose their votes.
func (a *Action) Revise(n int, row Row, digest string, now time.Time) ([]byte, error) {
	if digest == "" {
		return nil, Errorf(ErrInvalid, "an edit must name the digest of the rows that were reviewed")
	}
	if err := a.checkDecidable(RowSet{n}, digest, now); err != nil {
		return nil, err
	}
	for _, approved := range a.RowsWith(Approved) {
		if slices.Contains(a.Rows[approved-1].ReferencedRows(), n) {
			return nil, Errorf(ErrConflict,
				"row %d is already approved and uses the result of row %d, which therefore cannot change", approved, n)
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
