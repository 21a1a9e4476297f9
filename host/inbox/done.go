package inbox

import (
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/review"
)

// An address can say anything, so a page tells of the request before it only while the state bears that out.

// doneMessages has what the page of an action may say, by the parameter "did".
var doneMessages = map[string]string{
	"approve": "Your approval is recorded.",
	"reject":  "Your rejection is recorded.",
	"skip":    "Those rows are left out.",
	"settle":  "The row is settled.",
	"edit":    "The row is edited, and still needs approval.",
}

// doneOn returns what the viewer has just done to an action, if that still holds of some row.
func doneOn(view *review.View, did string) string {
	for n := 1; n <= len(view.Rows); n++ {
		if hasDone(view, n, did) {
			return doneMessages[did]
		}
	}
	return ""
}

// hasDone reports whether the state shows that the viewer has done something to row n.
func hasDone(view *review.View, n int, did string) bool {
	row, state, viewer := view.Rows[n-1], view.States[n-1], view.Reviewer
	switch did {
	case "approve":
		return slices.ContainsFunc(state.Votes, func(vote actions.Vote) bool { return vote.By == viewer })
	case "reject":
		return state.Status == actions.Rejected && state.DecidedBy == viewer
	case "skip":
		return state.Status == actions.Skipped && state.DecidedBy == viewer
	case "settle":
		return state.SettledBy != "" && state.SettledBy == viewer
	case "edit":
		return state.Status == actions.Pending && row.Edit != nil && row.Edit.By == viewer
	}
	return false
}

// isRepeat reports whether the viewer has already made this very decision, as with the second request of a double click.
func isRepeat(view *review.View, verb string, d actions.Decision) bool {
	isNotDone := func(n int) bool { return n > len(view.Rows) || !hasDone(view, n, verb) }
	return d.Digest == view.Digest && len(d.Rows) > 0 && !slices.ContainsFunc(d.Rows, isNotDone)
}
