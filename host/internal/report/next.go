package report

import (
	"fmt"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const thenWait = "then call get_run with wait_seconds; " +
	"the script goes on by itself once they decide, so do not send it again."

// AwaitSignIn is what to do about a run whose approved rows wait until someone signs in to their server.
const AwaitSignIn = "Tell the user how to sign in, as the warning says, then call get_run with wait_seconds; " +
	"the script goes on by itself, so do not send it again."

// next tells an agent what to do about a run. hasPage says that its action has a page.
func next(s store.Snapshot, hasPage bool) string {
	var remedy string
	if s.Action != nil {
		remedy = s.Action.Plan.Remedy()
	}
	switch {
	case s.Status == run.AwaitingApproval && hasPage:
		return "Give the user the review_url, since a person must review these writes, " + thenWait + remedy
	case s.Status == run.AwaitingApproval:
		return fmt.Sprintf("Tell the user that %s needs a person's review, %s%s", s.ActionID, thenWait, remedy)
	case s.Status == run.AwaitingResolution, s.Status.Ended() && anyRow(s, actions.Unknown, actions.Executing):
		return fmt.Sprintf("The outcome of a write in %s is unknown: do not repeat it, and tell the user that a person "+
			"must check whether it happened and settle that row.", s.ActionID)
	case s.Phase() == run.Stalled:
		return "Several hosts in a row have stopped while they had this run, so tell the user that the owner must " +
			"resume or cancel it."
	case s.Status == run.Running:
		return "The run is still going: call get_run with wait_seconds, and do not send the script again."
	case s.Status == run.Cancelled:
		return "The run was cancelled: tell the user which calls had already been made. If it was not you who " +
			"cancelled it, start again only if they ask."
	case anyRow(s, actions.Skipped):
		return afterEnd(s) + " A reviewer left some writes out: tell the user which and why (see calls), and do not " +
			"ask for them again."
	}
	return afterEnd(s)
}

// anyRow reports whether a row of any of the run's actions has one of the statuses.
func anyRow(s store.Snapshot, statuses ...actions.RowStatus) bool {
	return slices.ContainsFunc(s.Calls, func(c store.Calls) bool {
		return c.ActionID != "" && slices.Contains(statuses, actions.RowStatus(c.Status))
	})
}

// afterEnd tells an agent what to do about a run that has completed or failed.
func afterEnd(s store.Snapshot) string {
	edited := slices.ContainsFunc(s.Calls, func(c store.Calls) bool {
		return c.EditedBy != "" && c.Status == string(actions.Succeeded)
	})
	// The unreached rows of an earlier plan were taken up by the one that replaced it.
	unreached := slices.ContainsFunc(s.Calls, func(c store.Calls) bool {
		return c.ActionID == s.ActionID && (c.Status == string(actions.Lapsed) || c.Status == string(actions.Expired))
	})
	missed := unreached || anyRow(s, actions.Failed)
	switch {
	case anyRow(s, actions.Rejected):
		return "A reviewer rejected a write: tell the user the reason and which rows ran (see calls), and do not ask " +
			"for the same write again."
	case s.Status == run.Failed && anyRow(s, actions.Succeeded):
		return "Some writes ran before the failure (see calls), so leave those out of any new script."
	case s.Status == run.Failed && anyRow(s, actions.Failed):
		return "A write was sent and its server reported a failure, so read the error before you ask for it again."
	case s.Status == run.Failed:
		return "No write was sent, so it is safe to fix the cause and send a new script."
	case edited && missed:
		return "The run is complete, but a reviewer edited some arguments and not every write succeeded, so check " +
			"action and calls before you tell the user what was done."
	case edited:
		return "The run is complete, but a reviewer edited some arguments, so tell the user what was really sent " +
			"(see action and calls)."
	case missed:
		return "The run is complete, but not every planned write succeeded, so check calls before you tell the user " +
			"what was done."
	}
	return "The run is complete."
}
