package httpserver

import (
	"cmp"
	"context"
	"time"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/api"
)

// The OpenAPI document is made from the types that handlers take. In it, a field without omitempty is required.

const (
	defaultListSize = 100
	maxListSize     = 1000
)

func listSize(asked int) int { return min(cmp.Or(max(asked, 0), defaultListSize), maxListSize) }

type listQuery struct {
	Status string `json:"status,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

func (q listQuery) filter() host.Filter {
	return host.Filter{Status: q.Status, Limit: listSize(q.Limit)}
}

func search(ctx context.Context, s *host.Session, _ string, in api.SearchRequest) (bridge.Results, error) {
	return s.SearchInto(ctx, in.Thread, in.Query, in.Limit)
}

func listTools(ctx context.Context, s *host.Session, _ string, _ none) (bridge.Results, error) {
	return s.Tools(ctx)
}

func readDocument(ctx context.Context, s *host.Session, id string, _ none) (*bridge.Document, error) {
	return s.Document(ctx, id)
}

func startRun(ctx context.Context, s *host.Session, _ string, in api.RunRequest) (*host.Report, error) {
	script, err := in.Script()
	if err != nil {
		return nil, err
	}
	return s.Run(ctx, script)
}

type runsQuery struct {
	Status string    `json:"status,omitempty"`
	Search string    `json:"search,omitempty" jsonschema:"part of a caller, reason, id, error or tool name"`
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	Limit  int       `json:"limit,omitempty"`
}

func listRuns(ctx context.Context, s *host.Session, _ string, in runsQuery) ([]host.RunSummary, error) {
	return s.Runs(ctx, host.Filter{
		Status: in.Status,
		Text:   in.Search,
		Since:  in.Since,
		Until:  in.Until,
		Limit:  listSize(in.Limit),
	})
}

type waitQuery struct {
	WaitSeconds api.Seconds `json:"wait_seconds,omitempty"`
}

func getRun(ctx context.Context, s *host.Session, id string, in waitQuery) (*host.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, in.WaitSeconds.Duration())
	defer cancel()
	return s.Await(ctx, id)
}

type sourceCode struct {
	Code string `json:"code"`
}

func getCode(ctx context.Context, s *host.Session, id string, _ none) (sourceCode, error) {
	code, err := s.Source(ctx, id)
	return sourceCode{Code: code}, err
}

func cancelRun(ctx context.Context, s *host.Session, id string, _ none) (*host.Report, error) {
	return s.Cancel(ctx, id)
}

type auditQuery struct {
	Search   string    `json:"search,omitempty" jsonschema:"words that a record must all have, such as refund 5047"`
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

func listAudit(ctx context.Context, s *host.Session, _ string, in auditQuery) ([]host.AuditMatch, error) {
	return s.SearchAudit(ctx, host.Filter{
		Text:     in.Search,
		RunID:    in.RunID,
		ActionID: in.ActionID,
		Actor:    in.Actor,
		Event:    in.Event,
		Tool:     in.Tool,
		Since:    in.Since,
		Until:    in.Until,
		After:    in.After,
		Limit:    listSize(in.Limit),
	})
}
