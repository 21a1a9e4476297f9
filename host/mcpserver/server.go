// Package mcpserver offers a host to an agent as five MCP tools.
//
// No tool can approve anything. Only the person at the client can, through a prompt, and only where the owner has
// turned that on. Every failure is a tool result, which the model sees, and never a protocol error. Calls may run
// concurrently.
package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/api"
)

// New returns a server whose tools act as the session's agent.
func New(session *host.Session, version string) (*mcp.Server, error) {
	agent, err := session.Agent()
	if err != nil {
		return nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "drawbridge", Version: version}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	t := tools{agent: agent, asker: &asker{agent: agent}}
	add(server, agent, knowledgeSearch, t.knowledgeSearch)
	add(server, agent, readDocument, t.readDocument)
	add(server, agent, executePythonWith(agent.Packages()), t.executePython)
	add(server, agent, executeAction, t.executeAction)
	add(server, agent, getRun, t.getRun)
	return server, nil
}

// A handler answers a tool whose arguments are an In.
type handler[In any] func(context.Context, In) (any, error)

// add uses go-sdk's low-level handler, because its typed one rounds large integers.
func add[In any](server *mcp.Server, agent *host.Session, definition mcp.Tool, handle handler[In]) {
	server.AddTool(&definition, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result, err := handle.call(ctx, definition, request)
		if err != nil {
			return &mcp.CallToolResult{IsError: true, Content: textContent(agent.Message(err))}, nil
		}
		return result, nil
	})
}

func (handle handler[In]) call(
	ctx context.Context, definition mcp.Tool, request *mcp.CallToolRequest,
) (result *mcp.CallToolResult, err error) {
	defer func() {
		if cause := recover(); cause != nil { // go-sdk recovers nothing
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	var in In
	if err := decode(request.Params.Arguments, formOf(definition.InputSchema), &in); err != nil {
		return nil, actions.Errorf(host.ErrInvalid, "%s: %w", definition.Name, err)
	}

	ctx, cancel := context.WithTimeout(context.WithValue(ctx, requestKey{}, request), api.MaxWait)
	defer cancel()
	value, err := handle(ctx, in)
	if refused := host.Refused(err); refused != nil {
		return resultOf(refused)
	}
	if err != nil {
		return nil, err
	}
	return resultOf(value)
}

// resultOf gives a value both as text and as structured content, unless it is a result already.
func resultOf(value any) (*mcp.CallToolResult, error) {
	if result, isResult := value.(*mcp.CallToolResult); isResult {
		return result, nil
	}
	var images []mcp.Content
	report, isReport := value.(*host.Report)
	if isReport {
		value, images = separateImages(*report)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	data := bytes.TrimSpace(text.Bytes())
	return &mcp.CallToolResult{
		IsError:           isReport && report.Status == host.Failed,
		Content:           append(textContent(string(data)), images...),
		StructuredContent: json.RawMessage(data),
	}, nil
}

// separateImages moves the bytes of a report's images into blocks of their own, in the same order.
func separateImages(report host.Report) (_ *host.Report, blocks []mcp.Content) {
	report.Images = slices.Clone(report.Images)
	for i, image := range report.Images {
		blocks = append(blocks, &mcp.ImageContent{Data: image.PNG, MIMEType: "image/png"})
		report.Images[i].PNG = nil
	}
	return &report, blocks
}

func textContent(text string) []mcp.Content { return []mcp.Content{&mcp.TextContent{Text: text}} }
