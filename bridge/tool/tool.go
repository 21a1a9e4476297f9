// Package tool is the vocabulary that the bridge shares with its sources and callers.
package tool

import (
	"context"
	"encoding/json"
)

// A Definition is a tool as its source describes it. All of it is untrusted.
type Definition struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  json.RawMessage `json:"annotations,omitempty"`
}

// A Request is one call to a source.
type Request struct {
	// Name is the source's own name for the tool.
	Name      string
	Arguments json.RawMessage
	Meta      map[string]any
	// Repeatable says that the call has no effect. A source must deliver any
	// other request at most once, whatever goes wrong.
	Repeatable bool
}

// A Value is what a call returns to a script.
type Value struct {
	JSON json.RawMessage
	// Binary lists the items of a JSON list whose "data" is base64.
	Binary []int
}

// A Source offers tools. Its methods may be called concurrently.
type Source interface {
	// List asks for the tools afresh. Warnings are faults that cost only some of them.
	List(ctx context.Context) (tools []Definition, warnings []string, err error)
	// Call makes one call. It must return soon after ctx ends.
	Call(ctx context.Context, request Request) (Value, *Error)
	// Close stops all that the source started.
	Close()
}
