package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// Limits on a server's list of tools.
const (
	maxPages     = 1000
	maxTools     = 20_000
	maxListBytes = 64 << 20
	maxNameBytes = 512
	maxWarnings  = 20
)

// A page is one reply to tools/list.
type page struct {
	Tools []json.RawMessage
	// NextCursor is nil on the last page. An empty one is a cursor like any other.
	NextCursor *string

	size int // in bytes
}

// A listing is a server's tools, as far as they have been read.
type listing struct {
	server   string
	tools    []tool.Definition
	warnings []string
	pages    int
	size     int // in bytes
	// asked has the cursors that have been followed.
	asked map[string]bool
	// taskTools has the tools that require a task.
	taskTools map[string]bool
}

func (l *listing) warn(format string, args ...any) {
	if len(l.warnings) < maxWarnings {
		l.warnings = append(l.warnings, "server "+l.server+" "+fmt.Sprintf(format, args...))
	}
}

func (l *listing) add(p page) {
	l.pages++
	l.size += p.size
	for _, raw := range p.Tools {
		var def tool.Definition
		if json.Unmarshal(raw, &def) != nil || def.Name == "" || len(def.Name) > maxNameBytes {
			l.warn("lists a tool that cannot be read: %.8000s", raw)
		} else {
			l.tools = append(l.tools, def)
			if requiresTask(raw) {
				l.taskTools[def.Name] = true
			}
		}
	}
}

// startsAgain reports whether a page has nothing, or begins with a tool that is already listed.
func (l *listing) startsAgain(p page) bool {
	var first tool.Definition
	if len(p.Tools) == 0 || json.Unmarshal(p.Tools[0], &first) != nil {
		return true
	}
	return slices.ContainsFunc(l.tools, func(def tool.Definition) bool { return def.Name == first.Name })
}

// follow reports whether to ask for the page at a cursor, and notes the cursor if so. It warns if the list is cut
// short.
func (l *listing) follow(cursor *string) bool {
	isLast := cursor == nil || isEmpty(cursor) && l.asked[""]
	hasTooManyTools := len(l.tools) > maxTools
	switch {
	case isLast && !hasTooManyTools:
		return false
	case !isLast && l.asked[*cursor]:
		l.warn("repeats a page cursor, so its list of tools may be incomplete")
		return false
	case hasTooManyTools || l.pages >= maxPages || l.size > maxListBytes:
		l.warn("lists more than %d pages, %d tools or %d MiB; the rest are left out",
			maxPages, maxTools, maxListBytes>>20)
		return false
	}
	l.asked[*cursor] = true
	return true
}

// isPastEnd reports whether the answer for an empty cursor shows that the list had ended. Many servers write an empty
// cursor for "no more". Asked for it, they refuse or start again.
func (l *listing) isPastEnd(p page, failure *tool.Error) bool {
	if failure != nil {
		return failure.Fate == tool.Declined && failure.Kind != tool.SignInRequired
	}
	return l.startsAgain(p)
}

// List implements [tool.Source].
func (s *Server) List(ctx context.Context) (tools []tool.Definition, warnings []string, err error) {
	l := listing{server: s.config.Name, asked: map[string]bool{}, taskTools: map[string]bool{}}
	var cursor *string
	for {
		p, failure := s.page(ctx, cursor)
		if isEmpty(cursor) && l.isPastEnd(p, failure) {
			break
		}
		hasOnlyResources := s.hasResources.Load() && !s.hasTools.Load()
		lacksMethod := failure != nil && failure.Fate == tool.Declined && failure.Kind == tool.Failed
		if lacksMethod && hasOnlyResources {
			break
		}
		if failure != nil {
			return nil, nil, listError(failure)
		}
		l.add(p)
		cursor = p.NextCursor
		if !l.follow(cursor) {
			break
		}
	}
	s.taskTools.Store(&l.taskTools)
	return s.withResources(l.tools[:min(len(l.tools), maxTools)]), l.warnings, nil
}

func listError(failure *tool.Error) error {
	if failure.Cold {
		return coldError{failure}
	}
	return failure
}

func isEmpty(cursor *string) bool { return cursor != nil && *cursor == "" }

func (s *Server) page(ctx context.Context, cursor *string) (page, *tool.Error) {
	list := operation{repeatable: true, send: func(ctx context.Context, session *mcp.ClientSession) error {
		_, err := session.ListTools(context.WithValue(ctx, cursorKey{}, cursor), &mcp.ListToolsParams{})
		return err
	}}
	result, failure := s.request(ctx, list)
	wasUnanswered := failure != nil && failure.Fate == tool.Uncertain && !failure.Cold
	if wasUnanswered && ctx.Err() == nil {
		result, failure = s.request(ctx, list) // a kept connection may have died unnoticed
	}
	if failure != nil {
		return page{}, failure
	}
	p := page{size: len(result)}
	if err := json.Unmarshal(result, &p); err != nil {
		return page{}, tool.Errorf(tool.Failed, tool.Done,
			"server %s sent a list of tools that cannot be read: %v", s.config.Name, err)
	}
	return p, nil
}

type cursorKey struct{}

// pageParams can hold an empty cursor, which go-sdk's own would leave out.
type pageParams struct {
	*mcp.ListToolsParams
	Cursor *string `json:"cursor,omitempty"`
}

// paging puts the context's cursor into a tools/list. It also stops go-sdk from answering a later one itself, which
// would hide a tool that changed after its approval.
func paging(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		list, ok := request.GetParams().(*mcp.ListToolsParams)
		if !ok {
			return next(ctx, method, request)
		}
		cursor, _ := ctx.Value(cursorKey{}).(*string)
		session, _ := request.GetSession().(*mcp.ClientSession)
		request = &mcp.ClientRequest[*pageParams]{Session: session, Params: &pageParams{list, cursor}}
		_, err := next(ctx, method, request)
		return &mcp.ListToolsResult{}, err // the exchange has the real one
	}
}
