package sandbox

import (
	"cmp"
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

const maxLibraryBytes, maxLibraryFiles, maxLibraryDepth = 256 << 20, 50_000, 32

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
			} else if match := moduleName.FindStringSubmatch(entry.Name()); match != nil && (match[2] != "" || !entry.Type().IsRegular()) {
				names = append(names, match[1])
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// read takes the folders' files into memory. Of two with one path, the first counts.
func (l Libraries) read() ([]memfs.Entry, error) {
	var folders []fs.FS
	for _, folder := range l.Folders {
		folders = append(folders, os.DirFS(folder))
	}
	return entriesOf(folders...)
}

// entriesOf follows links, since Debian's packages have them, and leaves out what is hidden or compiled.
func entriesOf(folders ...fs.FS) (entries []memfs.Entry, err error) {
	seen, size := map[string]bool{}, int64(0)
	var visit func(folder fs.FS, dir string) error
	visit = func(folder fs.FS, dir string) error {
		list, err := fs.ReadDir(folder, dir)
		for _, entry := range list {
			name := path.Join(dir, entry.Name())
			switch info, statErr := fs.Stat(folder, name); {
			case err != nil, errors.Is(statErr, fs.ErrNotExist), entry.Name()[0] == '.', entry.Name() == "__pycache__", slices.Contains([]string{".so", ".pyd", ".pyc"}, path.Ext(name)):
			case statErr != nil:
				err = statErr
			case size+info.Size() > maxLibraryBytes || len(entries) >= maxLibraryFiles || strings.Count(name, "/") > maxLibraryDepth:
				err = fmt.Errorf("at %.200s, the libraries are over %d MiB, %d files or %d levels", name, maxLibraryBytes>>20, maxLibraryFiles, maxLibraryDepth)
			case info.IsDir():
				err = visit(folder, name)
			case info.Mode().IsRegular() && !seen[name]:
				var data []byte
				data, err = fs.ReadFile(folder, name)
				entries = append(entries, memfs.Entry{Path: name, Size: int64(len(data)), Read: func() []byte { return data }})
				seen[name], size = true, size+int64(len(data))
			}
		}
		return err
	}
	for _, folder := range folders {
		err = cmp.Or(err, visit(folder, "."))
	}
	return entries, err
}
