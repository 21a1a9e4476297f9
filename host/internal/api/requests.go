package api

import (
	"encoding/json"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
)

// MaxWait is how long a server lets a request take, since clients give up at 60 seconds.
const MaxWait = 44 * time.Second

// Seconds is how long a request asks to wait.
type Seconds float64

// Duration returns a time between zero and [MaxWait].
func (s Seconds) Duration() time.Duration {
	seconds := min(max(float64(s), 0), MaxWait.Seconds())
	return time.Duration(seconds * float64(time.Second))
}

// A Script is Python to run.
type Script struct {
	Code string
	// Reason is shown to the reviewer for each write that gives none of its own.
	Reason string
	// Thread, if set, names the variables and files that the script shares with the identity's other scripts.
	Thread string
	// IdempotencyKey, if set, makes a repeat of the request return the original run.
	IdempotencyKey string
	// Limits lower the config's. A zero field leaves that limit as it is.
	Limits config.Limits
}

// The OpenAPI document is made from the types below. In it, a field without omitempty is required.

// A SearchRequest is that of knowledge_search, and of GET /v1/search.
type SearchRequest struct {
	Query  string `json:"query"`
	Limit  int    `json:"limit,omitempty"`
	Thread string `json:"thread,omitempty"`
}

// A RunRequest is that of execute_python, and of POST /v1/runs.
type RunRequest struct {
	Code           *string         `json:"code"`
	Reason         string          `json:"reason,omitempty"`
	IdempotencyKey string          `json:"idempotency_key,omitempty"`
	Thread         string          `json:"thread,omitempty"`
	Limits         json.RawMessage `json:"limits,omitempty"`
}

// Script checks the request, and returns what it asks to run.
func (r RunRequest) Script() (Script, error) {
	if r.Code == nil {
		return Script{}, actions.Errorf(actions.ErrInvalid, "the request needs `code`")
	}
	limits, err := config.ParseLimits(r.Limits)
	if err != nil {
		return Script{}, actions.Errorf(actions.ErrInvalid, "limits: %v", err)
	}
	return Script{Code: *r.Code, Reason: r.Reason, Thread: r.Thread, IdempotencyKey: r.IdempotencyKey, Limits: limits}, nil
}

// A RowsRequest asks for writes with no script. It is that of execute_action, and of POST /v1/actions.
type RowsRequest struct {
	Rows           []RowRequest `json:"rows"`
	IdempotencyKey string       `json:"idempotency_key"`
	Target         string       `json:"target,omitempty"`
	WaitSeconds    Seconds      `json:"wait_seconds,omitempty"`
}

// A RowRequest is one write of a [RowsRequest].
type RowRequest struct {
	Tool      string   `json:"tool_name"`
	Arguments JSONText `json:"arguments_json"`
	Reason    string   `json:"reason,omitempty"`
}

// Request returns the request as package actions takes it.
func (r RowsRequest) Request() actions.Request {
	request := actions.Request{Target: r.Target, IdempotencyKey: r.IdempotencyKey, Wait: r.WaitSeconds.Duration()}
	for _, row := range r.Rows {
		call := actions.Call{Tool: row.Tool, Arguments: []byte(row.Arguments)}
		request.Rows = append(request.Rows, actions.Row{Call: call, Reason: row.Reason})
	}
	return request
}

// JSONText is JSON that is sent inside a string, so that no client rounds its numbers.
type JSONText string

// UnmarshalJSON also takes the value itself in place of its text, as models often give it.
func (t *JSONText) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	*t = JSONText(text)
	return nil
}
