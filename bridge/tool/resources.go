package tool

import (
	"bytes"
	"encoding/json"
)

// An MCP server that has resources gets these two tools besides its own, so that its resources pass the same gate.
// They are pinned like any tool, so a change to their words gates them until each owner accepts it.
var (
	ReadResource = Definition{
		Name:        "resources/read",
		Description: "Read one of this server's resources.",
		InputSchema: json.RawMessage(`{"$comment":"drawbridge","type":"object",` +
			`"properties":{"uri":{"type":"string","minLength":1}},"required":["uri"],"additionalProperties":false}`),
		Annotations: readOnlyHint,
	}
	ListResources = Definition{
		Name:        "resources/list",
		Description: "List this server's resources, or the templates of their URIs.",
		InputSchema: json.RawMessage(`{"$comment":"drawbridge","type":"object",` +
			`"properties":{"templates":{"type":"boolean"}},"additionalProperties":false}`),
		Annotations: readOnlyHint,
	}

	readOnlyHint = json.RawMessage(`{"readOnlyHint":true}`)
)

// IsForResources tells [ReadResource] and [ListResources] from a server's own tools, which may have the same names.
func (d Definition) IsForResources() bool {
	is := func(other Definition) bool {
		return d.Name == other.Name && bytes.Equal(d.InputSchema, other.InputSchema)
	}
	return is(ReadResource) || is(ListResources)
}
