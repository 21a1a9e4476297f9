package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

type (
	// A Status is the state of a run.
	Status = store.Status
	// A Failure says why a run failed.
	Failure = store.Failure
	// Usage is what a run has used.
	Usage = store.Usage
	// Calls are a run's calls to one tool that ended alike.
	Calls = store.Calls
)

// The states of a run. One that is Running may be waiting for a host to continue it.
const (
	Running            = store.Running
	AwaitingApproval   = store.AwaitingApproval
	AwaitingResolution = store.AwaitingResolution
	Completed          = store.Completed
	Failed             = store.Failed
	Cancelled          = store.Cancelled
)

// maxCalls bounds the account of a run's calls. The latest are kept.
const maxCalls = 60

// A Report is a run as every front door shows it.
type Report struct {
	RunID  string `json:"run_id,omitempty"`
	Status Status `json:"status"`
	// Stdout and Stderr are all that the script had printed when it last stopped.
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// Result is set once the run has completed.
	Result json.RawMessage `json:"result,omitempty"`
	Error  *Failure        `json:"error,omitempty"`
	// Action is the run's latest, with its first rows and the notable ones.
	Action *actions.Preview `json:"action,omitempty"`
	// Calls accounts for the calls made and the rows asked for, so that nobody repeats a write blindly.
	Calls        []Calls       `json:"calls,omitempty"`
	CallsOmitted int           `json:"calls_omitted,omitempty"`
	Usage        *Usage        `json:"usage,omitempty"`
	Thread       *ThreadReport `json:"thread,omitempty"`
	Warning      string        `json:"warning,omitempty"`
	// Next tells an agent what to do now.
	Next string `json:"next"`
}

// Refused returns the report for a request that a limit kept from starting, or nil for any other error.
func Refused(err error) *Report {
	limit, ok := errors.AsType[*sandbox.LimitError](err)
	if !ok {
		return nil
	}
	return &Report{Status: Failed, Error: &Failure{Kind: "limit", Limit: limit.Limit, Message: limit.Error()},
		Next: "Nothing ran; do as the error says, and send the request again."}
}

func reportOf(s store.Snapshot, reviewURL string) *Report {
	r := &Report{RunID: s.ID, Status: s.Status, Stdout: string(s.Stdout), Stderr: string(s.Stderr), Result: s.Result, Error: s.Failure, Usage: s.Usage, Thread: s.Output.Thread}
	r.CallsOmitted = max(len(s.Calls)-maxCalls, 0)
	r.Calls = s.Calls[r.CallsOmitted:]
	if s.Status == Completed && len(r.Result) == 0 {
		r.Result = json.RawMessage("null")
	}
	if s.Action != nil {
		r.Action = s.Action.Brief()
		r.Action.ReviewURL = reviewURL
	}
	if s.Damage != nil {
		r.Warning = s.Damage.Error()
	}
	r.Next = next(s, reviewURL != "")
	return r
}

func next(s store.Snapshot, linked bool) string {
	some := func(statuses ...actions.RowStatus) bool {
		return slices.ContainsFunc(s.Calls, func(c Calls) bool { return c.ActionID != "" && slices.Contains(statuses, actions.RowStatus(c.Status)) })
	}
	edited := slices.ContainsFunc(s.Calls, func(c Calls) bool { return c.EditedBy != "" && c.Status == string(actions.Succeeded) })
	// The unreached rows of an earlier plan were taken up by the one that replaced it.
	unreached := slices.ContainsFunc(s.Calls, func(c Calls) bool {
		return c.ActionID == s.ActionID && (c.Status == string(actions.Lapsed) || c.Status == string(actions.Expired))
	})
	missed := unreached || some(actions.Failed)
	switch {
	case s.Status == AwaitingApproval && linked:
		return "Give the user the review_url, since a person must review these writes, then call get_run with wait_seconds; the script goes on by itself once they decide, so do not send it again."
	case s.Status == AwaitingApproval:
		return fmt.Sprintf("Tell the user that %s needs a person's review, then call get_run with wait_seconds; the script goes on by itself once they decide, so do not send it again.", s.ActionID)
	case s.Status == AwaitingResolution, s.Status.Ended() && some(actions.Unknown, actions.Executing):
		return fmt.Sprintf("The outcome of a write in %s is unknown: do not repeat it, and tell the user that a person must check whether it happened and settle that row.", s.ActionID)
	case s.Status == Running && !s.Held && s.Deaths >= store.MaxDeaths:
		return "Several hosts in a row have stopped while they had this run, so tell the user that the owner must resume or cancel it."
	case s.Status == Running:
		return "The run is still going: call get_run with wait_seconds, and do not send the script again."
	case s.Status == Cancelled:
		return "The run was cancelled: tell the user which calls had already been made, and start again only if they ask."
	case some(actions.Rejected):
		return "A reviewer rejected a write: tell the user the reason and which rows ran (see calls), and do not ask for the same write again."
	case s.Status == Failed && some(actions.Succeeded):
		return "Some writes ran before the failure (see calls), so leave those out of any new script."
	case s.Status == Failed && some(actions.Failed):
		return "A write was sent and its server reported a failure, so read the error before you ask for it again."
	case s.Status == Failed:
		return "No write was sent, so it is safe to fix the cause and send a new script."
	case edited && missed:
		return "The run is complete, but a reviewer edited some arguments and not every write succeeded, so check action and calls before you tell the user what was done."
	case edited:
		return "The run is complete, but a reviewer edited some arguments, so tell the user what was really sent (see action and calls)."
	case missed:
		return "The run is complete, but not every planned write succeeded, so check calls before you tell the user what was done."
	}
	return "The run is complete."
}
