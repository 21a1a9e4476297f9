package mcpserver

import (
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Formats are those that [Export] takes.
var Formats = []string{"openai", "openai-responses", "anthropic", "gemini"}

// Export returns the five tools as the "tools" parameter of a model provider's API takes them.
// "openai" is for Chat Completions.
func Export(format string) ([]any, error) {
	type object = map[string]any
	var tools []any
	for _, t := range []mcp.Tool{knowledgeSearch, readDocument, executePython, executeAction, getRun} {
		declaration := object{"name": t.Name, "description": t.Description}
		switch format {
		case "openai":
			declaration["parameters"] = t.InputSchema
			declaration = object{"type": "function", "function": declaration}
		case "openai-responses": // strict is on unless it is turned off, and allows no optional argument
			declaration["type"] = "function"
			declaration["parameters"] = t.InputSchema
			declaration["strict"] = false
		case "anthropic":
			declaration["input_schema"] = t.InputSchema
		case "gemini": // "parameters" takes only a subset of OpenAPI's schemas
			declaration["parametersJsonSchema"] = t.InputSchema
		default:
			return nil, fmt.Errorf("the format must be one of %s", strings.Join(Formats, ", "))
		}
		tools = append(tools, declaration)
	}
	if format == "gemini" {
		tools = []any{object{"functionDeclarations": tools}}
	}
	return tools, nil
}
