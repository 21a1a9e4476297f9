package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/sandbox/internal/memfs"
)

// Bounds on all the libraries together.
const (
	maxLibraryBytes = 256 << 20
	maxLibraryFiles = 50_000
	maxLibraryDepth = 32
)

// Libraries are the owner's pure-Python packages. Scripts can read every file of them.
type Libraries struct {
	// Folders are as on Python's module search path. They are read once, and come after the standard library.
	Folders []string `yaml:"folders,omitempty"`
	// Preload names modules to import into the start image, which spares each script the time.
	Preload []string `yaml:"preload,omitempty"`
}

var moduleName = regexp.MustCompile(`^([A-Za-z]\w*)(\.py)?$`)

// Names lists the modules and packages that the folders offer.
func (l Libraries) Names() (names []string, err error) {
	for _, folder := range l.Folders {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, fmt.Errorf("reading a library: %w", err)
		}
		for _, entry := range entries {
			if entry.Name() == "__init__.py" {
				return nil, fmt.Errorf("%s is itself a package; name the folder that holds it", folder)
			}
			if name, ok := importName(entry); ok {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// importName returns the name by which a script imports an entry of a library's folder, if it is a .py file or may be
// a package.
func importName(entry fs.DirEntry) (name string, ok bool) {
	match := moduleName.FindStringSubmatch(entry.Name())
	if match == nil {
		return "", false
	}
	name, extension := match[1], match[2]
	return name, extension != "" || !entry.Type().IsRegular()
}

// read takes the folders' files into memory. Of two with one path, the first counts.
func (l Libraries) read() ([]memfs.Entry, error) {
	var folders []fs.FS
	for _, folder := range l.Folders {
		folders = append(folders, os.DirFS(folder))
	}
	return entriesOf(folders...)
}

// entriesOf reads the files of some folders. It follows links, since Debian's packages have them, and leaves out what
// is hidden or compiled.
func entriesOf(folders ...fs.FS) ([]memfs.Entry, error) {
	c := fileCollector{seen: map[string]bool{}}
	for _, folder := range folders {
		if err := c.addDir(folder, "."); err != nil {
			return nil, err
		}
	}
	return c.entries, nil
}

// A fileCollector gathers files, within the bounds on libraries.
type fileCollector struct {
	entries []memfs.Entry
	seen    map[string]bool // the paths of entries
	size    int64           // their total size
}

func (c *fileCollector) addDir(folder fs.FS, dir string) error {
	list, err := fs.ReadDir(folder, dir)
	if err != nil {
		return err
	}
	for _, entry := range list {
		if isHiddenOrCompiled(entry.Name()) {
			continue
		}
		if err := c.add(folder, path.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func isHiddenOrCompiled(name string) bool {
	switch path.Ext(name) {
	case ".so", ".pyd", ".pyc":
		return true
	}
	return strings.HasPrefix(name, ".") || name == "__pycache__"
}

// add adds a file, or all that is in a folder.
func (c *fileCollector) add(folder fs.FS, name string) error {
	info, err := fs.Stat(folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a link to nothing
	}
	if err != nil {
		return err
	}

	tooLarge := c.size+info.Size() > maxLibraryBytes
	tooMany := len(c.entries) >= maxLibraryFiles
	tooDeep := strings.Count(name, "/") > maxLibraryDepth
	if tooLarge || tooMany || tooDeep {
		return fmt.Errorf("at %.200s, the libraries are over %d MiB, %d files or %d levels",
			name, maxLibraryBytes>>20, maxLibraryFiles, maxLibraryDepth)
	}
	if info.IsDir() {
		return c.addDir(folder, name)
	}
	if !info.Mode().IsRegular() || c.seen[name] {
		return nil
	}

	data, err := fs.ReadFile(folder, name)
	if err != nil {
		return err
	}
	c.entries = append(c.entries, memfs.Entry{Path: name, Size: int64(len(data)), Read: func() []byte { return data }})
	c.seen[name] = true
	c.size += int64(len(data))
	return nil
}
