package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// withResources adds the tools for a server's resources to its own, if it has resources. Its own keep their names.
func (s *Server) withResources(tools []tool.Definition) []tool.Definition {
	if !s.hasResources.Load() {
		return tools
	}
	for _, def := range []tool.Definition{tool.ReadResource, tool.ListResources} {
		if !slices.ContainsFunc(tools, func(own tool.Definition) bool { return own.Name == def.Name }) {
			tools = append(tools, def)
		}
	}
	return tools
}

// callForResources answers a call of [tool.ReadResource] or [tool.ListResources].
func (s *Server) callForResources(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
	var arguments struct {
		URI       string
		Templates bool
	}
	_ = json.Unmarshal(request.Arguments, &arguments) // they fit the schema
	op := operation{isCall: true, isForResources: true, repeatable: request.Repeatable}
	if request.Name == tool.ListResources.Name {
		return s.listResources(ctx, op, arguments.Templates)
	}

	op.send = func(ctx context.Context, session *mcp.ClientSession) error {
		_, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: arguments.URI})
		return err
	}
	result, failure := s.request(ctx, op)
	if failure != nil {
		return tool.Value{}, failure
	}
	return contentsOf(result)
}

// contentsOf returns a resource's one text, or else a list with an item for each of its parts.
func contentsOf(raw json.RawMessage) (tool.Value, *tool.Error) {
	var result struct {
		verdict
		Contents []json.RawMessage
	}
	err := json.Unmarshal(raw, &result)
	switch {
	case err == nil && result.isUnfinished():
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Declined, "%s", result.whyUnfinished())
	case err != nil || result.Contents == nil:
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Declined, "the server's reply is not a resource: %.8000s", raw)
	}

	var only block
	if len(result.Contents) == 1 && json.Unmarshal(result.Contents[0], &only) == nil && only.Text != nil {
		return tool.Value{JSON: tool.ValueOf(*only.Text), Envelope: tool.Envelope{Origin: tool.FromOneText}}, nil
	}
	blocks := make([]json.RawMessage, len(result.Contents))
	for i, part := range result.Contents {
		blocks[i] = slices.Concat([]byte(`{"type":"resource","resource":`), part, []byte("}"))
	}
	return blocksOf(blocks), nil
}

// listResources returns the whole list or an error, and never a part of it.
func (s *Server) listResources(ctx context.Context, op operation, ofTemplates bool) (tool.Value, *tool.Error) {
	var cursor string
	op.send = func(ctx context.Context, session *mcp.ClientSession) (err error) {
		if ofTemplates {
			_, err = session.ListResourceTemplates(ctx, &mcp.ListResourceTemplatesParams{Cursor: cursor})
		} else {
			_, err = session.ListResources(ctx, &mcp.ListResourcesParams{Cursor: cursor})
		}
		return err
	}
	fault := func(format string, args ...any) (tool.Value, *tool.Error) {
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Declined, "server %s "+format,
			slices.Concat([]any{s.config.Name}, args)...)
	}

	var items [][]byte
	size := 0
	for pages := range maxPages {
		result, failure := s.request(ctx, op)
		if failure != nil {
			if pages > 0 && failure.Fate == tool.NotSent { // its first page was
				failure.Fate = tool.Uncertain
			}
			return tool.Value{}, failure
		}
		var page struct {
			verdict
			Resources, ResourceTemplates []json.RawMessage
			NextCursor                   string
		}
		err := json.Unmarshal(result, &page)
		switch {
		case err == nil && page.isUnfinished():
			return tool.Value{}, tool.Errorf(tool.Failed, tool.Declined, "%s", page.whyUnfinished())
		case err != nil || page.Resources == nil && page.ResourceTemplates == nil:
			return fault("sent a list of resources that cannot be read: %.8000s", result)
		}
		if size += len(result); int64(size) > s.config.MaxReply {
			return fault("lists more resources than the result limit allows; read them by their URIs")
		}
		for _, item := range slices.Concat(page.Resources, page.ResourceTemplates) {
			items = append(items, item)
		}
		if page.NextCursor == "" {
			return tool.Value{JSON: slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))}, nil
		}
		cursor = page.NextCursor
	}
	return fault("lists more than %d pages of resources; read them by their URIs", maxPages)
}

var errTaken = errors.New("the exchange has the reply")

// uncached makes each request about resources fail in go-sdk's eyes, since it would keep an entry for every URI.
func uncached(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if strings.HasPrefix(method, "resources/") {
			return nil, cmp.Or(err, errTaken)
		}
		return result, err
	}
}
