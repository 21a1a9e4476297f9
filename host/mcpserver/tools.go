package mcpserver

import (
	"cmp"
	"context"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/api"
)

// tools has the handlers of the five tools. Each returns a value to be sent as JSON, or a whole result.
type tools struct {
	agent *host.Session
	asker *asker
}

func (t tools) knowledgeSearch(ctx context.Context, in api.SearchRequest) (any, error) {
	return t.agent.SearchInto(ctx, in.Thread, in.Query, in.Limit)
}

type documentArguments struct {
	ID string `json:"id"`
}

func (t tools) readDocument(ctx context.Context, in documentArguments) (any, error) {
	if id, isThread := strings.CutPrefix(in.ID, "thread:"); isThread {
		return t.readThread(ctx, id)
	}
	return t.agent.Document(ctx, in.ID)
}

func awaitsApproval(report *host.Report) bool {
	return report.Status == host.AwaitingApproval && report.Action != nil
}

func (t tools) executePython(ctx context.Context, in api.RunRequest) (any, error) {
	script, err := in.Script()
	if err != nil {
		return nil, err
	}
	report, err := t.agent.Run(ctx, script)
	if err != nil {
		return nil, err
	}
	if awaitsApproval(report) && t.asker.canAsk(ctx) {
		report.Next = "Call execute_action with this action's id, which asks the user to decide; the script goes on " +
			"by itself once they do, so do not send it again." + report.Action.Plan.Remedy()
	}
	return report, nil
}

type actionArguments struct {
	ActionID string `json:"action_id"`
	api.RowsRequest
}

func (t tools) executeAction(ctx context.Context, in actionArguments) (any, error) {
	request := in.Request()
	request.ActionID = in.ActionID
	if t.asker.canAsk(ctx) {
		return t.executeByAsking(ctx, request)
	}
	return t.agent.ExecuteAction(ctx, request)
}

// executeByAsking puts an action to the person at the client, before it waits for a decision.
func (t tools) executeByAsking(ctx context.Context, request actions.Request) (any, error) {
	wait := request.Wait
	request.Wait = 0
	report, err := t.agent.ExecuteAction(ctx, request)
	if err != nil || !awaitsApproval(report) {
		return report, err
	}
	question, isAnswerComing, err := t.asker.ask(ctx, report.Action.ID)
	if question != nil || err != nil {
		return question, err
	}
	if isAnswerComing {
		wait = cmp.Or(wait, api.MaxWait)
	}
	return t.agent.ExecuteAction(ctx, actions.Request{ActionID: report.Action.ID, Wait: wait})
}

type runArguments struct {
	RunID       string      `json:"run_id"`
	WaitSeconds api.Seconds `json:"wait_seconds"`
	Cancel      bool        `json:"cancel"`
}

func (t tools) getRun(ctx context.Context, in runArguments) (any, error) {
	if in.Cancel {
		return t.agent.Withdraw(ctx, in.RunID)
	}
	ctx, cancel := context.WithTimeout(ctx, in.WaitSeconds.Duration())
	defer cancel()
	return t.agent.Await(ctx, in.RunID)
}
