package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/review"
)

const (
	// firstRoundTrip is the first version of MCP in which a server asks by ending the call, and the client answers by
	// repeating it. In older versions, the server sends a request of its own.
	firstRoundTrip = "2026-07-28"
	answerKey      = "decision"
)

// decisionForm has no default, so a client that accepts forms by itself decides nothing.
var decisionForm = json.RawMessage(`{"type": "object", "required": ["decision"], "properties": {
	"decision": {"type": "string", "title": "Decision", "enum": ["reject", "approve"]},
	"reason": {"type": "string", "title": "Why, if you reject"}}}`)

// requestKey holds a tool's request in its context.
type requestKey struct{}

func requestOf(ctx context.Context) *mcp.CallToolRequest {
	return ctx.Value(requestKey{}).(*mcp.CallToolRequest)
}

// An asker puts actions to the person at the client.
type asker struct {
	agent *host.Session
	// showing has the id of each action for which an older client is showing a prompt.
	showing sync.Map
}

// canAsk reports whether the client can show a form, and the owner lets it.
func (a *asker) canAsk(ctx context.Context) bool {
	client := requestOf(ctx).ClientCapabilities()
	if client == nil || client.Elicitation == nil {
		return false
	}
	showsForms := client.Elicitation.Form != nil || client.Elicitation.URL == nil // to name no mode means forms
	return showsForms && a.agent.Prompts()
}

// ask prompts for an action, or takes the answer that the request brings. If the call must end for the client to show
// the prompt, ask returns the result to end it with.
func (a *asker) ask(ctx context.Context, actionID string) (result *mcp.CallToolResult, isAnswerComing bool, err error) {
	request := requestOf(ctx)
	if ticket := request.Params.RequestState; ticket != "" {
		answer, _ := request.Params.InputResponses[answerKey].(*mcp.ElicitResult)
		return nil, false, a.agent.Answer(ctx, ticket, decisionOf(answer))
	}
	if request.ProtocolVersion() < firstRoundTrip {
		isAnswerComing, err = a.askInBackground(ctx, actionID)
		return nil, isAnswerComing, err
	}
	form, ticket, err := a.form(ctx, actionID)
	if form == nil {
		return nil, false, err
	}
	return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{answerKey: form}, RequestState: ticket}, false, nil
}

// form returns the prompt for an action, or nil if the action cannot be decided in one.
func (a *asker) form(ctx context.Context, actionID string) (form *mcp.ElicitParams, ticket string, err error) {
	prompt, err := a.agent.Prompt(ctx, actionID)
	if prompt == nil {
		return nil, "", err
	}
	message := question(prompt.View)
	if message == "" {
		return nil, "", nil
	}
	return &mcp.ElicitParams{Mode: "form", Message: message, RequestedSchema: decisionForm}, prompt.Ticket, nil
}

// askInBackground has an older client show a prompt, unless it is showing one. A person may take longer than a call
// can, so the prompt outlives the call. It ends with the client's session.
func (a *asker) askInBackground(ctx context.Context, actionID string) (isShowing bool, err error) {
	if _, isShowing := a.showing.LoadOrStore(actionID, true); isShowing {
		return true, nil
	}
	form, ticket, err := a.form(ctx, actionID)
	if form == nil {
		a.showing.Delete(actionID)
		return false, err
	}
	go func() {
		defer a.showing.Delete(actionID)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), review.PromptLife)
		defer cancel()
		// After any failure the action stays as it is, which the agent sees.
		answer, _ := requestOf(ctx).Session.Elicit(ctx, form)
		_ = a.agent.Answer(ctx, ticket, decisionOf(answer))
	}()
	return true, nil
}

// decisionOf returns nil for a prompt that was dismissed, which is no refusal.
func decisionOf(answer *mcp.ElicitResult) *actions.Decision {
	if answer == nil || answer.Action != "accept" {
		return nil
	}
	switch answer.Content["decision"] {
	case "approve":
		return &actions.Decision{Approve: true}
	case "reject":
		reason, _ := answer.Content["reason"].(string)
		return &actions.Decision{Reason: cmp.Or(strings.TrimSpace(reason), "the user rejected it")}
	}
	return nil
}
