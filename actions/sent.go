package actions

import (
	"fmt"
	"math"
	"slices"
)

// SentCalls returns what was sent for each row that has references and has been claimed, by row. It needs the results
// of the rows that those refer to, and leaves out a row for which it lacks one.
func (a *Action) SentCalls() map[int]Call {
	opened := map[int]*Result{}
	results := func(n int) (*Result, error) {
		if a.States[n-1].Result == nil {
			return nil, fmt.Errorf("row %d has no result", n)
		}
		if opened[n] == nil {
			opened[n] = &Result{JSON: a.States[n-1].Result}
		}
		return opened[n], nil
	}
	sent := map[int]Call{}
	for i, row := range a.Rows {
		if row.References == nil || a.States[i].Attempts == 0 {
			continue
		}
		// The values were within the run's limit when the row was sent.
		if call, err := row.Fill(results, math.MaxInt32); err == nil {
			sent[i+1] = call
		}
	}
	return sent
}

// Needed returns the parts of row n's result that rows which may still be sent take values from, each once.
func (a *Action) Needed(n int) (parts []Part) {
	for i, row := range a.Rows {
		for _, ref := range row.References {
			for _, part := range ref.Parts {
				isSame := func(other Part) bool { return other.origin() == part.origin() }
				if part.Row == n && a.States[i].isOpen() && len(parts) < maxNeeded && !slices.ContainsFunc(parts, isSame) {
					parts = append(parts, Part{Row: n, Path: part.Path})
				}
			}
		}
	}
	return parts
}

// maxNeeded bounds the values that a person is asked for.
const maxNeeded = 10
