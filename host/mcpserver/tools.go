package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

type tools struct {
	agent *host.Session
	asker asker
}

type searchArguments struct {
	Query, Thread string
	Limit         int
}

func (t tools) knowledgeSearch(ctx context.Context, in searchArguments) (any, error) {
	return t.agent.SearchInto(ctx, in.Thread, in.Query, in.Limit)
}

func (t tools) readDocument(ctx context.Context, in struct{ ID string }) (any, error) {
	if id, ok := strings.CutPrefix(in.ID, "thread:"); ok {
		return t.readThread(ctx, id)
	}
	return t.agent.Document(ctx, in.ID)
}

type pythonArguments struct {
	Code           *string
	Reason, Thread string
	IdempotencyKey string `json:"idempotency_key"`
	Limits         json.RawMessage
}

func (t tools) executePython(ctx context.Context, in pythonArguments) (any, error) {
	limits, err := config.ParseLimits(in.Limits)
	switch {
	case in.Code == nil:
		return nil, actions.Errorf(host.ErrInvalid, "execute_python needs `code`")
	case err != nil:
		return nil, actions.Errorf(host.ErrInvalid, "limits: %v", err)
	}
	report, err := t.agent.Run(ctx, host.Script{Code: *in.Code, Reason: in.Reason, Thread: in.Thread, IdempotencyKey: in.IdempotencyKey, Limits: limits})
	if err == nil && report.Status == host.AwaitingApproval && report.Action != nil && t.asker.able(ctx) {
		report.Next = "Call execute_action with this action's id, which asks the user to decide; the script goes on " +
			"by itself once they do, so do not send it again." + report.Action.Plan.Remedy()
	}
	return report, err
}

type actionArguments struct {
	ActionID string `json:"action_id"`
	Rows     []struct {
		Tool      string          `json:"tool_name"`
		Arguments json.RawMessage `json:"arguments_json"`
		Reason    string
	}
	Target         string
	IdempotencyKey string  `json:"idempotency_key"`
	WaitSeconds    float64 `json:"wait_seconds"`
}

func (t tools) executeAction(ctx context.Context, in actionArguments) (any, error) {
	request := actions.Request{ActionID: in.ActionID, Target: in.Target, IdempotencyKey: in.IdempotencyKey, Wait: host.Wait(in.WaitSeconds)}
	for _, row := range in.Rows {
		// Models often give the object itself, and not its text.
		if text := ""; json.Unmarshal(row.Arguments, &text) == nil {
			row.Arguments = json.RawMessage(text)
		}
		request.Rows = append(request.Rows, actions.Row{Call: actions.Call{Tool: row.Tool, Arguments: row.Arguments}, Reason: row.Reason})
	}
	if !t.asker.able(ctx) {
		return t.agent.ExecuteAction(ctx, request)
	}
	wait := request.Wait
	request.Wait = 0
	report, err := t.agent.ExecuteAction(ctx, request)
	if err != nil || report.Status != host.AwaitingApproval || report.Action == nil {
		return report, err
	}
	result, asked, err := t.asker.ask(ctx, report.Action.ID)
	if result != nil || err != nil {
		return result, err
	} else if asked {
		wait = cmp.Or(wait, host.MaxWait)
	}
	return t.agent.ExecuteAction(ctx, actions.Request{ActionID: report.Action.ID, Wait: wait})
}

type runArguments struct {
	RunID       string  `json:"run_id"`
	WaitSeconds float64 `json:"wait_seconds"`
	Cancel      bool
}

func (t tools) getRun(ctx context.Context, in runArguments) (any, error) {
	if in.Cancel {
		return t.agent.Withdraw(ctx, in.RunID)
	}
	ctx, cancel := context.WithTimeout(ctx, host.Wait(in.WaitSeconds))
	defer cancel()
	return t.agent.Await(ctx, in.RunID)
}
