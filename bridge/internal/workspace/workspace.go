// Package workspace offers a folder as five tools. No path leaves the folder, no link
// is followed, and a file that has changed since it was read is never replaced.
package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A Source implements [tool.Source] and [tool.Previewer].
type Source struct {
	// Dir is the folder, as an absolute path.
	Dir string
	// Exclude has patterns, in either case, for the names that are out of reach. Private are files and folders that are too.
	Exclude, Private []string
}

// Reads returns the names of the tools that change nothing.
func Reads() []string { return []string{"list", "read", "search"} }

// changing keeps this process's writes in turn. A lock on the folder does so for other hosts.
var changing sync.Mutex

type arguments struct {
	Path, Pattern, Glob, Content, Encoding string
	Version                                *string
	Recursive                              bool
	Offset, Limit                          float64 // since JSON Schema takes 1.0 for an integer
}

// A folder is the workspace, open for one call.
type folder struct {
	*os.Root
	exclude []string
	private []fs.FileInfo
}

// List implements [tool.Source].
func (s Source) List(context.Context) ([]tool.Definition, []string, error) {
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return nil, nil, err
	}
	return definitions, nil, root.Close()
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
	if slices.Contains(Reads(), request.Name) {
		return "", nil
	}
	failure := s.within(request, func(f folder, a arguments) (err error) {
		diff, err = f.diff(request.Name, a)
		return err
	})
	return diff, failure
}

// within reports any error as a refusal: a change is one rename or removal, which happens or does not.
func (s Source) within(request tool.Request, do func(folder, arguments) error) *tool.Error {
	var a arguments
	if err := json.Unmarshal(request.Arguments, &a); err != nil {
		return tool.Errorf(tool.InvalidArguments, tool.Declined, "%s: %v", request.Name, err)
	}
	root, err := os.OpenRoot(s.Dir)
	if err == nil {
		defer root.Close()
		f := folder{Root: root, exclude: s.Exclude}
		for _, private := range s.Private {
			if info, err := os.Stat(private); err == nil {
				f.private = append(f.private, info)
			}
		}
		if a.Path, err = f.admit(a.Path, slices.Contains(Reads(), request.Name)); err == nil {
			err = do(f, a)
		}
	}
	if fault, ok := errors.AsType[*fs.PathError](err); ok { // its own path may be the host's
		err = fmt.Errorf("%.200q: %w", a.Path, fault.Err)
	}
	if own, ok := errors.AsType[*tool.Error](err); ok {
		return own
	} else if err != nil {
		return tool.Errorf(tool.Failed, tool.Declined, "%v", err)
	}
	return nil
}

func (f folder) hides(name string, info fs.FileInfo) bool {
	return slices.ContainsFunc(f.exclude, func(pattern string) bool {
		matches, _ := path.Match(strings.ToLower(pattern), strings.ToLower(strings.TrimRight(name, ". "))) // the config has checked it. Windows drops those ends
		return matches
	}) || f.isPrivate(info)
}

func (f folder) isPrivate(info fs.FileInfo) bool {
	return slices.ContainsFunc(f.private, func(private fs.FileInfo) bool { return os.SameFile(private, info) })
}

// admit takes only the one way to write each path, so that a reviewer or a rule reads what will be used.
// [os.Root] is what keeps a path inside, even if a link appears after this.
func (f folder) admit(name string, mayBeRoot bool) (string, error) {
	refuse := func(kind tool.Kind, why string) (string, error) {
		return name, tool.Errorf(kind, tool.Declined, "the path %.200q %s", name, why)
	}
	if top, err := f.Stat("."); err != nil || f.isPrivate(top) {
		return refuse(tool.AccessDenied, "is in a workspace that cannot be used")
	} else if mayBeRoot && (name == "" || name == "." || name == "./") {
		return ".", nil
	} else if _, err := filepath.Localize(name); err != nil || name == "." || len(name) > 1000 || strings.Contains(name, `\`) {
		return refuse(tool.InvalidArguments, `must lie inside the workspace and be written like notes/plan.md, with no "..", "./" or slash at an end`)
	}
	at := ""
	for part := range strings.SplitSeq(name, "/") {
		at = path.Join(at, part)
		info, _ := f.Lstat(at) // what is wrong with it is told when it is used
		if f.hides(part, info) {
			return refuse(tool.AccessDenied, "is excluded by the owner")
		} else if info != nil && !info.IsDir() && !info.Mode().IsRegular() {
			return refuse(tool.AccessDenied, "leads through a link or a special file, which a workspace never follows")
		}
	}
	return name, nil
}
