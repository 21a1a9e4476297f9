package workspace

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const maxPath = 1000

// A folder is the workspace, open for one call.
type folder struct {
	*os.Root
	exclude []string
	private []fs.FileInfo
}

func (s Source) open() (folder, error) {
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return folder{}, err
	}
	f := folder{Root: root, exclude: s.Exclude}
	for _, private := range s.Private {
		if info, err := os.Stat(private); err == nil {
			f.private = append(f.private, info)
		}
	}
	return f, nil
}

// hides reports whether an entry of a folder is out of reach. info may be nil.
func (f folder) hides(name string, info fs.FileInfo) bool {
	return f.isExcluded(name) || f.isPrivate(info)
}

func (f folder) isExcluded(name string) bool {
	for _, pattern := range f.exclude {
		// Windows drops the dots and spaces at the end of a name. The config has checked the pattern.
		matches, _ := path.Match(strings.ToLower(pattern), strings.ToLower(strings.TrimRight(name, ". ")))
		if matches {
			return true
		}
	}
	return false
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
	}
	isRoot := name == "" || name == "." || name == "./"
	if isRoot && mayBeRoot {
		return ".", nil
	}
	if !isPlainPath(name) {
		return refuse(tool.InvalidArguments,
			`must lie inside the workspace and be written like notes/plan.md, with no "..", "./" or slash at an end`)
	}

	at := ""
	for part := range strings.SplitSeq(name, "/") {
		at = path.Join(at, part)
		info, _ := f.Lstat(at) // what is wrong with it is told when it is used
		if f.hides(part, info) {
			return refuse(tool.AccessDenied, "is excluded by the owner")
		}
		if info != nil && !info.IsDir() && !info.Mode().IsRegular() {
			return refuse(tool.AccessDenied, "leads through a link or a special file, which a workspace never follows")
		}
	}
	return name, nil
}

// isPlainPath reports whether a path names something inside a folder, in the same way on every system.
func isPlainPath(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && name != "." && len(name) <= maxPath && !strings.Contains(name, `\`)
}
