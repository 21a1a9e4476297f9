// Package tool is the vocabulary that the bridge shares with its sources and callers.
//
// It has types and interfaces, and keeps no state. The bridge calls a [Source], a [Provider] and a [Memory] from many
// goroutines at once. The zero value of a [Class], a [Fate] or [Rules] is the one that is safe to assume.
package tool

import (
	"context"
	"encoding/json"
	"errors"
)

// A Definition is a tool as its source describes it. All of it is untrusted.
type Definition struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  json.RawMessage `json:"annotations,omitempty"`
	// Destination is where this tool's calls go, if its source's tools differ in that. It comes from the owner.
	Destination string `json:"-"`
}

// A Request is one call to a source.
type Request struct {
	// Name is the source's own name for the tool.
	Name      string
	Arguments json.RawMessage
	Meta      map[string]any
	// InputSchema is the one that the arguments were checked against.
	InputSchema json.RawMessage
	// Repeatable says that the call has no effect. A source must let any
	// other request reach its tool at most once, whatever goes wrong.
	Repeatable bool
	// OnTask, if not nil, is given the handle of the task that the call becomes, before the source waits for that.
	OnTask func(handle string)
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

// ErrCold matches an error from List which means that the source is starting, and is worth a few more tries.
var ErrCold = errors.New("the source is warming up")

// A Watched source says when its list of tools has changed.
type Watched interface {
	// OnChange is called once, before any other method. changed must not block.
	OnChange(changed func())
}

// A Resting source stops when it is not used, and starts again when it is asked for anything.
type Resting interface {
	IsResting() bool
}

// A Previewer is a source that can tell what a call would change.
type Previewer interface {
	// Preview returns a diff, or why the call would fail. It changes nothing.
	Preview(ctx context.Context, request Request) (diff string, _ *Error)
}

// A TaskRunner is a source whose calls may become tasks, which outlive the connection that started them.
type TaskRunner interface {
	// AwaitTask returns what Call would have, given the handle from [Request.OnTask]. It never calls a tool.
	AwaitTask(ctx context.Context, handle string) (Value, *Error)
}

// A Describer is a source whose calls become HTTP requests that their arguments alone do not show.
type Describer interface {
	// Describe returns the method and URL of a call, or why there can be none. It sends nothing. unfilled has the JSON
	// Pointer of each null in the arguments that an earlier row's result will replace.
	Describe(request Request, unfilled []string) (string, *Error)
}

// A Provider gives each caller sources of its own.
type Provider interface {
	// Plugins asks which sources are enabled for a caller.
	Plugins(ctx context.Context, caller Caller) (plugins []Plugin, warnings []string, err error)
	// Open returns a plugin's source for that caller, not yet connected.
	Open(caller Caller, plugin Plugin) Source
}

// A Plugin is one of a provider's sources.
type Plugin struct {
	Name string `json:"name"`
	// Address is for the provider to read. An approval is void once it changes.
	Address string `json:"address"`
}
