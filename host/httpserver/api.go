package httpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

// A field without omitempty is required.

const defaultList, maxList = 100, 1000

func listed(limit int) int { return min(cmp.Or(max(limit, 0), defaultList), maxList) }

type searchQuery struct {
	Query  string `json:"query"`
	Limit  int    `json:"limit,omitempty"`
	Thread string `json:"thread,omitempty"`
}

func search(ctx context.Context, s *host.Session, _ string, in searchQuery) (bridge.Results, error) {
	return s.SearchInto(ctx, in.Thread, in.Query, in.Limit)
}

func listTools(ctx context.Context, s *host.Session, _ string, _ none) (bridge.Results, error) {
	return s.Tools(ctx)
}

func readDocument(ctx context.Context, s *host.Session, id string, _ none) (*bridge.Document, error) {
	return s.Document(ctx, id)
}

type script struct {
	Code           *string         `json:"code"`
	Reason         string          `json:"reason,omitempty"`
	IdempotencyKey string          `json:"idempotency_key,omitempty"`
	Thread         string          `json:"thread,omitempty"`
	Limits         json.RawMessage `json:"limits,omitempty"`
}

func startRun(ctx context.Context, s *host.Session, _ string, in script) (*host.Report, error) {
	limits, err := config.ParseLimits(in.Limits)
	if err != nil {
		return nil, actions.Errorf(host.ErrInvalid, "limits: %v", err)
	} else if in.Code == nil {
		return nil, actions.Errorf(host.ErrInvalid, "code is required")
	}
	return s.Run(ctx, host.Script{Code: *in.Code, Thread: in.Thread, Reason: in.Reason, IdempotencyKey: in.IdempotencyKey, Limits: limits})
}

type listQuery struct {
	Status string `json:"status,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

func listRuns(ctx context.Context, s *host.Session, _ string, in listQuery) ([]host.RunSummary, error) {
	return s.Runs(ctx, host.Filter{Status: in.Status, Limit: listed(in.Limit)})
}

type waitQuery struct {
	WaitSeconds float64 `json:"wait_seconds,omitempty"`
}

func getRun(ctx context.Context, s *host.Session, id string, in waitQuery) (*host.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, host.Wait(in.WaitSeconds))
	defer cancel()
	return s.Await(ctx, id)
}

type code struct {
	Code string `json:"code"`
}

func getCode(ctx context.Context, s *host.Session, id string, _ none) (code, error) {
	text, err := s.Source(ctx, id)
	return code{text}, err
}

func cancelRun(ctx context.Context, s *host.Session, id string, _ none) (*host.Report, error) {
	return s.Cancel(ctx, id)
}

type submission struct {
	Rows []struct {
		Tool      string `json:"tool_name"`
		Arguments string `json:"arguments_json"`
		Reason    string `json:"reason,omitempty"`
	} `json:"rows"`
	IdempotencyKey string  `json:"idempotency_key"`
	Target         string  `json:"target,omitempty"`
	WaitSeconds    float64 `json:"wait_seconds,omitempty"`
}

func submitRows(ctx context.Context, s *host.Session, _ string, in submission) (*host.Report, error) {
	request := actions.Request{Target: in.Target, IdempotencyKey: in.IdempotencyKey, Wait: host.Wait(in.WaitSeconds)}
	for _, row := range in.Rows {
		request.Rows = append(request.Rows, actions.Row{Call: actions.Call{Tool: row.Tool, Arguments: []byte(row.Arguments)}, Reason: row.Reason})
	}
	return s.ExecuteAction(ctx, request)
}

func listActions(ctx context.Context, s *host.Session, _ string, in listQuery) ([]host.ActionSummary, error) {
	return s.Actions(ctx, host.Filter{Status: in.Status, Limit: listed(in.Limit)})
}

func preview(ctx context.Context, s *host.Session) func(*actions.Action, error) (*actions.Preview, error) {
	return func(action *actions.Action, err error) (*actions.Preview, error) {
		if err != nil {
			return nil, err
		}
		return s.Preview(ctx, action), nil
	}
}

func getAction(ctx context.Context, s *host.Session, id string, _ none) (*actions.Preview, error) {
	return preview(ctx, s)(s.Action(ctx, id))
}

// rows is a list such as "1-3,7". Only one that is left out means every row.
type rows = *string

func decide(ctx context.Context, s *host.Session, id string, d actions.Decision, chosen rows) (_ *actions.Preview, err error) {
	if chosen != nil {
		if d.Rows, err = actions.ParseRowSet(*chosen); err != nil {
			return nil, err
		}
	}
	return preview(ctx, s)(s.Decide(ctx, id, d))
}

type approval struct {
	Digest    string `json:"digest"`
	Rows      rows   `json:"rows,omitempty" jsonschema:"such as 1-3,7; all by default"`
	KeepGoing bool   `json:"keep_going,omitempty"`
	AsShown   bool   `json:"as_shown,omitempty" jsonschema:"send the rows without making the script's reads again"`
}

func approve(ctx context.Context, s *host.Session, id string, in approval) (*actions.Preview, error) {
	d := actions.Decision{Approve: true, Digest: in.Digest, KeepGoing: in.KeepGoing, AsShown: in.AsShown}
	return decide(ctx, s, id, d, in.Rows)
}

type rejection struct {
	Reason string `json:"reason"`
	Digest string `json:"digest,omitempty"`
	Rows   rows   `json:"rows,omitempty" jsonschema:"such as 1-3,7; all by default"`
}

func reject(ctx context.Context, s *host.Session, id string, in rejection) (*actions.Preview, error) {
	return decide(ctx, s, id, actions.Decision{Digest: in.Digest, Reason: in.Reason}, in.Rows)
}

type omission struct {
	Rows   string `json:"rows" jsonschema:"such as 1-3,7"`
	Reason string `json:"reason"`
	Digest string `json:"digest,omitempty"`
	DryRun bool   `json:"dry_run,omitempty" jsonschema:"decide nothing, and give the consequences as the warning"`
}

func skip(ctx context.Context, s *host.Session, id string, in omission) (*actions.Preview, error) {
	chosen, err := actions.ParseRowSet(in.Rows)
	if err != nil {
		return nil, err
	}
	if !in.DryRun {
		d := actions.Decision{Skip: true, Rows: chosen, Digest: in.Digest, Reason: in.Reason}
		return preview(ctx, s)(s.Decide(ctx, id, d))
	}
	action, err := s.Action(ctx, id)
	if err != nil {
		return nil, err
	}
	unchanged := s.Preview(ctx, action)
	unchanged.Warning = action.SkipWarning(chosen)
	return unchanged, nil
}

type revision struct {
	Row       int             `json:"row"`
	Digest    string          `json:"digest"`
	Arguments json.RawMessage `json:"arguments"`
}

func edit(ctx context.Context, s *host.Session, id string, in revision) (*actions.Preview, error) {
	return preview(ctx, s)(s.Edit(ctx, id, host.Edit(in)))
}

type settlement struct {
	Row       int             `json:"row"`
	Succeeded *bool           `json:"succeeded"`
	Result    json.RawMessage `json:"result,omitempty"`
	Reason    string          `json:"reason,omitempty"`
}

func resolve(ctx context.Context, s *host.Session, id string, in settlement) (*actions.Preview, error) {
	if in.Succeeded == nil {
		return nil, actions.Errorf(host.ErrInvalid, "succeeded is required")
	}
	return preview(ctx, s)(s.Settle(ctx, id, actions.Settlement{Row: in.Row, Succeeded: *in.Succeeded, Result: in.Result, Note: in.Reason}))
}

type auditQuery struct {
	RunID    string    `json:"run_id,omitempty"`
	ActionID string    `json:"action_id,omitempty"`
	Actor    string    `json:"actor,omitempty"`
	Event    string    `json:"event,omitempty"`
	Tool     string    `json:"tool_name,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	After    *int64    `json:"after,omitempty" jsonschema:"the seq of the last record already read, or 0 for the start; without it, the newest are listed"`
	Limit    int       `json:"limit,omitempty"`
}

func listAudit(ctx context.Context, s *host.Session, _ string, in auditQuery) ([]audit.Record, error) {
	return s.Audit(ctx, host.Filter{RunID: in.RunID, ActionID: in.ActionID, Actor: in.Actor, Event: in.Event, Tool: in.Tool,
		Since: in.Since, Until: in.Until, After: in.After, Limit: listed(in.Limit)})
}
