package main

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// arguments are those of all the server's tools.
type arguments struct{ N, MS, Size int }

const argumentsSchema = `{"type": "object", "properties": ` +
	`{"n": {"type": "integer"}, "ms": {"type": "integer"}, "size": {"type": "integer"}}}`

// serve is a child process: an MCP server on stdio, built on go-sdk as most are.
func serve([]string) {
	var lists sync.Map // by size, so that making a list is not timed
	answers := map[string]func(arguments) []byte{
		"get": func(a arguments) []byte {
			time.Sleep(time.Duration(a.MS) * time.Millisecond)
			return must(json.Marshal(map[string]any{"id": a.N, "status": "open"}))
		},
		"rows": func(a arguments) []byte {
			list, _ := lists.LoadOrStore(a.Size, sync.OnceValue(func() []byte { return rows(a.Size) }))
			return list.(func() []byte)()
		},
		"put": func(arguments) []byte { return []byte(`{"done": true}`) },
	}

	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	for name, answer := range answers {
		definition := &mcp.Tool{
			Name:        name,
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name != "put"},
			InputSchema: json.RawMessage(argumentsSchema),
		}
		server.AddTool(definition, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var a arguments
			if err := json.Unmarshal(request.Params.Arguments, &a); err != nil {
				return nil, err
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(answer(a))}}}, nil
		})
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{}) // an error means that the client has gone
}
