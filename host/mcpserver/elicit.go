package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

const (
	// maxPrompt bounds what a client is trusted to show whole. A longer plan is reviewed on its page.
	maxPrompt = 4000
	// firstRoundTrip is the first version of MCP in which a server asks by ending the call.
	firstRoundTrip = "2026-07-28"
	answerKey      = "decision"
)

// It has no default, so a client that accepts forms by itself decides nothing.
var decisionForm = json.RawMessage(`{"type": "object", "required": ["decision"], "properties": {
	"decision": {"type": "string", "title": "Decision", "enum": ["reject", "approve"]},
	"reason": {"type": "string", "title": "Why, if you reject"}}}`)

type requestKey struct{}

// An asker puts actions to the person at the client, where the owner has turned that on.
type asker struct {
	agent *host.Session
	open  *sync.Map // the actions for which an older client is showing a prompt
}

func (a asker) able(ctx context.Context) bool {
	client := ctx.Value(requestKey{}).(*mcp.CallToolRequest).ClientCapabilities()
	return client != nil && client.Elicitation != nil && (client.Elicitation.Form != nil || client.Elicitation.URL == nil) && a.agent.Prompts()
}

// question shows every row whole, or is empty if that takes too much room, or the action has a past that only its page tells.
func question(r *host.Review) string {
	if r.Replaces != nil || r.Revision > 1 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Approve %s?\n", display.Count(len(r.Mine), "write"))
	if r.Plan != nil && !r.Plan.Complete {
		text.WriteString("The script may ask for more afterwards.\n")
		display.Assumptions(&text, r.Plan, "")
	}
	if r.Plan != nil && r.Plan.Staleness() != "" {
		fmt.Fprintln(&text, r.Plan.Staleness())
	}
	if warning := r.Caution(); warning != "" {
		fmt.Fprintln(&text, warning)
	}
	for _, n := range r.Mine {
		row := r.Rows[n-1]
		fmt.Fprintf(&text, "\nRow %d: %s\n", n, display.Tool(row.Tool))
		if display.Arguments(&text, row.Call, "    "); row.Reason != "" {
			fmt.Fprintf(&text, "  The agent says: %s\n", display.Quoted(row.Reason))
		}
		if r.Tools[row.Tool].Destructive {
			text.WriteString("  Careful: its server marks this tool as destructive\n")
		}
		if row.Diff != "" {
			display.Block(&text, "  ", strings.TrimSuffix(row.Diff, "\n"), display.Line)
		}
		if repeat := r.States[n-1].Repeats; repeat != nil {
			fmt.Fprintf(&text, "  Careful: this repeats row %d of %s (%s)\n", repeat.Row, repeat.ActionID, repeat.Status)
		}
		if text.Len() > maxPrompt {
			return ""
		}
	}
	return text.String()
}

// ask prompts for an action. It returns a result if the call must end for that, and otherwise whether an answer is on its way.
func (a asker) ask(ctx context.Context, actionID string) (result *mcp.CallToolResult, asked bool, err error) {
	request := ctx.Value(requestKey{}).(*mcp.CallToolRequest)
	if ticket := request.Params.RequestState; ticket != "" {
		answer, _ := request.Params.InputResponses[answerKey].(*mcp.ElicitResult)
		return nil, false, a.agent.Answer(ctx, ticket, decisionOf(answer))
	}
	if _, showing := a.open.LoadOrStore(actionID, true); showing {
		return nil, true, nil
	}
	prompt, err := a.agent.Prompt(ctx, actionID)
	params := &mcp.ElicitParams{Mode: "form", RequestedSchema: decisionForm}
	if prompt != nil {
		params.Message = question(prompt.Review)
	}
	if params.Message == "" || request.ProtocolVersion() >= firstRoundTrip {
		if a.open.Delete(actionID); params.Message != "" {
			result = &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{answerKey: params}, RequestState: prompt.Ticket}
		}
		return result, false, err
	}
	// A person may take longer than a call can, so the prompt outlives it. It ends with the client's session.
	go func() {
		defer a.open.Delete(actionID)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), host.PromptLife)
		defer cancel()
		answer, _ := request.Session.Elicit(ctx, params)
		_ = a.agent.Answer(ctx, prompt.Ticket, decisionOf(answer)) // the action then stays as it is, which the agent sees
	}()
	return nil, true, nil
}

// decisionOf is nil for a prompt that was dismissed, which is no refusal.
func decisionOf(answer *mcp.ElicitResult) *actions.Decision {
	if answer == nil || answer.Action != "accept" {
		return nil
	}
	switch reason, _ := answer.Content["reason"].(string); answer.Content["decision"] {
	case "approve":
		return &actions.Decision{Approve: true}
	case "reject":
		return &actions.Decision{Reason: cmp.Or(strings.TrimSpace(reason), "the user rejected it")}
	}
	return nil
}
