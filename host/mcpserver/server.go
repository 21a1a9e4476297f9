// Package mcpserver offers a host to an agent as five MCP tools.
package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

// New returns a server whose tools act as the session's agent.
func New(session *host.Session, version string) (*mcp.Server, error) {
	agent, err := session.Agent()
	if err != nil {
		return nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "drawbridge", Version: version}, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	t := tools{agent, asker{agent, &sync.Map{}}}
	add(server, agent, knowledgeSearch, t.knowledgeSearch)
	add(server, agent, readDocument, t.readDocument)
	add(server, agent, executePythonWith(agent.Packages()), t.executePython)
	add(server, agent, executeAction, t.executeAction)
	add(server, agent, getRun, t.getRun)
	return server, nil
}

// add uses go-sdk's low-level handler, because its typed one rounds large integers.
func add[In any](server *mcp.Server, agent *host.Session, definition mcp.Tool, handle func(context.Context, In) (any, error)) {
	server.AddTool(&definition, func(ctx context.Context, request *mcp.CallToolRequest) (result *mcp.CallToolResult, _ error) {
		defer func() {
			if r := recover(); r != nil { // go-sdk recovers nothing
				result = resultOf(agent, nil, fmt.Errorf("panic: %v", r))
			}
		}()
		ctx, cancel := context.WithTimeout(context.WithValue(ctx, requestKey{}, request), host.MaxWait)
		defer cancel()
		var in In
		if err := decode(request.Params.Arguments, formOf(definition.InputSchema), &in); err != nil {
			return resultOf(agent, nil, actions.Errorf(host.ErrInvalid, "%s: %w", definition.Name, err)), nil
		}
		value, err := handle(ctx, in)
		return resultOf(agent, value, err), nil
	})
}

// resultOf makes every failure a tool result, which the model sees, and never a protocol error.
func resultOf(agent *host.Session, value any, err error) *mcp.CallToolResult {
	if result, ready := value.(*mcp.CallToolResult); ready && err == nil {
		return result
	} else if refused := host.Refused(err); refused != nil {
		value, err = refused, nil
	}
	var text bytes.Buffer
	if err == nil {
		enc := json.NewEncoder(&text)
		enc.SetEscapeHTML(false)
		err = enc.Encode(value)
	}
	if err != nil {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: agent.Message(err)}}}
	}
	data := bytes.TrimSpace(text.Bytes())
	report, _ := value.(*host.Report)
	return &mcp.CallToolResult{IsError: report != nil && report.Status == host.Failed,
		Content: []mcp.Content{&mcp.TextContent{Text: string(data)}}, StructuredContent: json.RawMessage(data)}
}
