package main

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// serve is a child process: an MCP server on stdio, built on go-sdk as most are.
func serve([]string) {
	type arguments struct{ N, MS, Size int }
	var lists sync.Map
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	for name, answer := range map[string]func(arguments) []byte{
		"get": func(a arguments) []byte {
			time.Sleep(time.Duration(a.MS) * time.Millisecond)
			return must(json.Marshal(map[string]any{"id": a.N, "status": "open"}))
		},
		"rows": func(a arguments) []byte {
			list, _ := lists.LoadOrStore(a.Size, sync.OnceValue(func() []byte { return rows(a.Size) }))
			return list.(func() []byte)()
		},
		"put": func(arguments) []byte { return []byte(`{"done": true}`) },
	} {
		definition := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name != "put"},
			InputSchema: json.RawMessage(`{"type": "object", "properties": {"n": {"type": "integer"}, "ms": {"type": "integer"}, "size": {"type": "integer"}}}`)}
		server.AddTool(definition, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var a arguments
			err := json.Unmarshal(request.Params.Arguments, &a)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(answer(a))}}}, err
		})
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{}) // its client has gone
}
