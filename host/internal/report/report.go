// Package report makes what an agent is told of a run. It is a pure function of the store's snapshot of that run.
package report

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

const (
	// maxCalls bounds the lines in the account of a run's calls. The latest are kept.
	maxCalls = 40
	// maxRowList and maxReason bound the text of one such line.
	maxRowList = 100
	maxReason  = 300
)

// A Report is a run as MCP, the API, the command and the pages show it.
type Report struct {
	RunID  string     `json:"run_id,omitempty"`
	Status run.Status `json:"status"`
	// Stdout and Stderr are what the script had printed when it last stopped. Past the output limit, they have only
	// its start and its end.
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// Result is set once the run has completed.
	Result json.RawMessage `json:"result,omitempty"`
	Error  *store.Failure  `json:"error,omitempty"`
	// Images are the charts that the script saved or showed. They are set once it has returned or raised.
	Images []store.Image `json:"images,omitempty"`
	// Action is the run's latest, in brief.
	Action *actions.Preview `json:"action,omitempty"`
	// Calls accounts for the calls made and the rows asked for, so that nobody repeats a write blindly.
	Calls        []store.Calls       `json:"calls,omitempty"`
	CallsOmitted int                 `json:"calls_omitted,omitempty"`
	Usage        *store.Usage        `json:"usage,omitempty"`
	Thread       *store.ThreadReport `json:"thread,omitempty"`
	Warning      string              `json:"warning,omitempty"`
	// Redacted says that the script got markers in the place of secrets, if it did.
	Redacted string `json:"redacted,omitempty"`
	// Next tells an agent what to do now.
	Next string `json:"next"`
}

// Refused returns the report for a request that a limit kept from starting, or nil for any other error.
func Refused(err error) *Report {
	limit, isLimit := errors.AsType[*sandbox.LimitError](err)
	if !isLimit {
		return nil
	}
	return &Report{
		Status: run.Failed,
		Error:  &store.Failure{Kind: "limit", Limit: limit.Limit, Message: limit.Error()},
		Next:   "Nothing ran; do as the error says, and send the request again.",
	}
}

// Of returns the report of a run. address is where the pages are, or "".
func Of(s store.Snapshot, address string) *Report {
	calls := mergeCalls(s.Calls, s.ActionID)
	omitted := max(len(calls)-maxCalls, 0)
	r := &Report{
		RunID:        s.ID,
		Status:       s.Status,
		Stdout:       string(s.Stdout),
		Stderr:       string(s.Stderr),
		Result:       s.Result,
		Error:        s.Failure,
		Images:       s.Images,
		Calls:        calls[omitted:],
		CallsOmitted: omitted,
		Usage:        s.Usage,
		Thread:       s.Output.Thread,
		Warning:      warning(s),
		Next:         next(s, address != ""),
	}
	if s.Status == run.Completed && len(r.Result) == 0 {
		r.Result = json.RawMessage("null")
	}
	if s.Action != nil {
		r.Action = s.Action.Brief()
		r.Action.ReviewURL = api.ReviewURL(address, s.Action.ID)
	}
	if s.Usage != nil && s.Usage.Redactions > 0 {
		r.Redacted = fmt.Sprintf("Secrets in the calls' results were replaced with markers (%d in all), "+
			"so what the script computed from those parts may be wrong.", s.Usage.Redactions)
	}
	return r
}

func warning(s store.Snapshot) string {
	isOverOutputLimit := s.Usage != nil && s.Usage.OutputBytes > int64(s.Limits.Output)
	switch {
	case s.Damage != nil:
		return s.Damage.Error()
	case isOverOutputLimit && s.Run.Thread == "": // a thread's own notice says where the rest is
		return fmt.Sprintf("What was printed, or the result, is over the output limit (%s), so its middle is left out. "+
			"Return a summary, or use a thread, which keeps all of it in a file.", s.Limits.Output)
	}
	return ""
}

// mergeCalls makes one line of the like rows of all actions but the latest, so that reviews do not add to a report.
// A line that is merged from several actions names none.
func mergeCalls(calls []store.Calls, latestActionID string) (merged []store.Calls) {
	indexOfKind := map[store.Calls]int{}
	for _, line := range calls {
		line.Rows = actions.Clip(line.Rows, maxRowList)
		line.Reason = actions.Clip(line.Reason, maxReason)
		if line.ActionID == "" || line.ActionID == latestActionID {
			merged = append(merged, line)
			continue
		}

		kind := store.Calls{Tool: line.Tool, Status: line.Status, EditedBy: line.EditedBy, Reason: line.Reason}
		i, isSeen := indexOfKind[kind]
		if !isSeen {
			indexOfKind[kind] = len(merged)
			merged = append(merged, line)
			continue
		}
		kind.Count = merged[i].Count + line.Count
		merged[i] = kind
	}
	return merged
}
