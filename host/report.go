package host

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

type (
	// A Status is the state of a run.
	Status = run.Status
	// A Failure says why a run failed.
	Failure = store.Failure
	// Usage is what a run has used.
	Usage = store.Usage
	// Calls are a run's calls to one tool that ended alike.
	Calls = store.Calls
)

// The states of a run. One that is Running may be waiting for a host to continue it.
const (
	Running            = run.Running
	AwaitingApproval   = run.AwaitingApproval
	AwaitingResolution = run.AwaitingResolution
	Completed          = run.Completed
	Failed             = run.Failed
	Cancelled          = run.Cancelled
)

const (
	// maxCalls bounds the account of a run's calls. The latest are kept.
	maxCalls = 40
	// maxRowList and maxReason bound the text of one line of it.
	maxRowList, maxReason = 100, 300
)

// A Report is a run as every front door shows it.
type Report struct {
	RunID  string `json:"run_id,omitempty"`
	Status Status `json:"status"`
	// Stdout and Stderr are what the script had printed when it last stopped. Past the output limit, they have only
	// its start and its end.
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// Result is set once the run has completed.
	Result json.RawMessage `json:"result,omitempty"`
	Error  *Failure        `json:"error,omitempty"`
	// Action is the run's latest, in brief.
	Action *actions.Preview `json:"action,omitempty"`
	// Calls accounts for the calls made and the rows asked for, so that nobody repeats a write blindly.
	Calls        []Calls       `json:"calls,omitempty"`
	CallsOmitted int           `json:"calls_omitted,omitempty"`
	Usage        *Usage        `json:"usage,omitempty"`
	Thread       *ThreadReport `json:"thread,omitempty"`
	Warning      string        `json:"warning,omitempty"`
	// Redacted says that the script got markers in the place of secrets, if it did.
	Redacted string `json:"redacted,omitempty"`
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

// reportOf takes the address of the pages, or "".
func reportOf(s store.Snapshot, address string) *Report {
	r := &Report{RunID: s.ID, Status: s.Status, Stdout: string(s.Stdout), Stderr: string(s.Stderr), Result: s.Result, Error: s.Failure, Usage: s.Usage, Thread: s.Output.Thread}
	r.Calls = mergeCalls(s.Calls, s.ActionID)
	r.CallsOmitted = max(len(r.Calls)-maxCalls, 0)
	r.Calls = r.Calls[r.CallsOmitted:]
	if s.Status == Completed && len(r.Result) == 0 {
		r.Result = json.RawMessage("null")
	}
	if s.Action != nil {
		r.Action = s.Action.Brief()
		r.Action.ReviewURL = reviewURL(address, s.Action.ID)
	}
	if s.Usage != nil && s.Usage.OutputBytes > int64(s.Limits.Output) && s.Run.Thread == "" {
		r.Warning = fmt.Sprintf("What was printed, or the result, is over the output limit (%s), so its middle is left out. "+
			"Return a summary, or use a thread, which keeps all of it in a file.", s.Limits.Output)
	}
	if s.Usage != nil && s.Usage.Redactions > 0 {
		r.Redacted = fmt.Sprintf("Secrets in the calls' results were replaced with markers (%d in all), "+
			"so what the script computed from those parts may be wrong.", s.Usage.Redactions)
	}
	if s.Damage != nil {
		r.Warning = s.Damage.Error()
	}
	r.Next = next(s, address != "")
	return r
}

// mergeCalls makes one line of the like rows of all actions but the latest, so that reviews do not add to a report.
// A line that is merged from several actions names none.
func mergeCalls(calls []Calls, latestActionID string) (merged []Calls) {
	index := map[Calls]int{}
	for _, c := range calls {
		c.Rows, c.Reason = actions.Clip(c.Rows, maxRowList), actions.Clip(c.Reason, maxReason)
		if c.ActionID == "" || c.ActionID == latestActionID {
			merged = append(merged, c)
			continue
		}
		kind := Calls{Tool: c.Tool, Status: c.Status, EditedBy: c.EditedBy, Reason: c.Reason}
		i, seen := index[kind]
		if !seen {
			index[kind], merged = len(merged), append(merged, c)
			continue
		}
		kind.Count = merged[i].Count + c.Count
		merged[i] = kind
	}
	return merged
}
