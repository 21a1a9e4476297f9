// Package workspace offers a folder as five tools. No path leaves the folder, no link
// is followed, and a file that has changed since it was read is never replaced.
//
// Calls may run concurrently. Changes take turns, and each is one rename or removal, which happens or does not.
package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A Source implements [tool.Source], [tool.Previewer] and [tool.Prober].
type Source struct {
	// Dir is the folder, as an absolute path.
	Dir string
	// Exclude has patterns, in either case, for the names that are out of reach.
	Exclude []string
	// Private are files and folders that are out of reach, wherever they lie.
	Private []string
}

// Reads returns the names of the tools that change nothing.
func Reads() []string { return []string{"list", "read", "search"} }

func isRead(name string) bool { return slices.Contains(Reads(), name) }

// changing keeps this process's writes in turn. A lock on the folder does so for other hosts.
var changing sync.Mutex

// arguments has those of all five tools.
type arguments struct {
	Path, Pattern, Glob, Content, Encoding string
	Version                                *string
	Recursive                              bool
	Offset, Limit                          float64 // since JSON Schema takes 1.0 for an integer
}

// List implements [tool.Source].
func (s Source) List(context.Context) ([]tool.Definition, []string, error) {
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return nil, nil, err
	}
	return definitions, nil, root.Close()
}

// Probe implements [tool.Prober].
func (s Source) Probe(ctx context.Context) (tool.Health, error) {
	_, _, err := s.List(ctx)
	return tool.Present, err
}

// Close implements [tool.Source]. Nothing outlives a call.
func (Source) Close() {}

// Call implements [tool.Source].
func (s Source) Call(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
	var result any
	failure := s.within(request, func(f folder, a arguments) (err error) {
		switch request.Name {
		case "list":
			result, err = f.list(ctx, a)
		case "read":
			result, err = f.read(a)
		case "search":
			result, err = f.search(ctx, a)
		default:
			result, err = f.change(ctx, request.Name, a)
		}
		return err
	})
	if failure != nil {
		return tool.Value{}, failure
	}
	data, _ := json.Marshal(result) // strings and numbers cannot fail
	return tool.Value{JSON: data}, nil
}

// Preview implements [tool.Previewer].
func (s Source) Preview(_ context.Context, request tool.Request) (diff string, _ *tool.Error) {
	if isRead(request.Name) {
		return "", nil
	}
	failure := s.within(request, func(f folder, a arguments) (err error) {
		diff, err = f.diff(request.Name, a)
		return err
	})
	return diff, failure
}

// within opens the folder, admits the request's path, and calls do.
func (s Source) within(request tool.Request, do func(folder, arguments) error) *tool.Error {
	var a arguments
	if err := json.Unmarshal(request.Arguments, &a); err != nil {
		return tool.Errorf(tool.InvalidArguments, tool.Declined, "%s: %v", request.Name, err)
	}
	f, err := s.open()
	if err != nil {
		return refusalOf(err, a.Path)
	}
	defer f.Close()

	a.Path, err = f.admit(a.Path, isRead(request.Name))
	if err != nil {
		return refusalOf(err, a.Path)
	}
	if err := do(f, a); err != nil {
		return refusalOf(err, a.Path)
	}
	return nil
}

// refusalOf reports any error as a call that had no effect, since a change either happens whole or does not happen.
func refusalOf(err error, path string) *tool.Error {
	if fault, ok := errors.AsType[*fs.PathError](err); ok { // its own path may be the host's
		err = fmt.Errorf("%.200q: %w", path, fault.Err)
	}
	if own, ok := errors.AsType[*tool.Error](err); ok {
		return own
	}
	return tool.Errorf(tool.Failed, tool.Declined, "%v", err)
}
