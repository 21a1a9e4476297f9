// Package declared has the sources whose tools the owner defines: HTTP endpoints,
// programs and Go functions. A script supplies only the JSON arguments, and never
// a URL, a header or a program.
//
// Each call is made once, and its error says what is known of its fate. A [Source] keeps no state, so any number of
// calls may run at once.
package declared

import (
	"context"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// A Caller makes one call to a tool.
type Caller func(ctx context.Context, request tool.Request) (tool.Value, *tool.Error)

// A Tool is a definition, and how to call it.
type Tool struct {
	tool.Definition
	Call   Caller
	Target Target
}

// A Source implements [tool.Source] and [tool.Prober] with a fixed list of tools.
type Source []Tool

// List implements [tool.Source].
func (s Source) List(context.Context) (tools []tool.Definition, warnings []string, _ error) {
	for _, t := range s {
		tools = append(tools, t.Definition)
	}
	return tools, nil, nil
}

// Call implements [tool.Source].
func (s Source) Call(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
	for _, t := range s {
		if t.Name == request.Name {
			return t.Call(ctx, request)
		}
	}
	return tool.Value{}, tool.Errorf(tool.NotFound, tool.NotSent, "there is no tool named %q", request.Name)
}

// Close implements [tool.Source]. Nothing outlives a call.
func (Source) Close() {}

// Closed is a source that cannot be used, and says why.
type Closed struct {
	Source
	Why error
}

// List implements [tool.Source].
func (c Closed) List(context.Context) ([]tool.Definition, []string, error) { return nil, nil, c.Why }

// valueOf takes any JSON as it is, nothing as None, and other text as a string.
func valueOf(output []byte) tool.Value {
	whole := strings.TrimPrefix(string(output), "\ufeff")
	text := strings.TrimSpace(whole)
	switch {
	case text == "":
		return tool.Value{JSON: []byte("null")}
	case json.Valid([]byte(text)):
		return tool.Value{JSON: []byte(text)}
	}
	return tool.Value{JSON: tool.ValueOf(whole)}
}

// ResultOf returns what a script gets for a tool's output. It refuses a read's output that is not UTF-8, since a script
// could not tell that it had been changed. A write has run by then, and an error would invite a second one.
func ResultOf(request tool.Request, output []byte) (tool.Value, *tool.Error) {
	if request.Repeatable && !utf8.Valid(output) {
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Done,
			"the output of %s is not UTF-8; its owner must have it write UTF-8, or base64 for binary data",
			request.Name)
	}
	return valueOf(output), nil
}

// HTTP posts the arguments to a URL.
func HTTP(client *web.Client, url string, maxReply int64) Caller {
	return func(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
		body, err := client.Exchange(ctx, web.Request{URL: url, Body: request.Arguments, MaxReply: maxReply})
		if err != nil {
			err.Message = "the endpoint of " + request.Name + " " + err.Message
			return tool.Value{}, err
		}
		return ResultOf(request, body)
	}
}
