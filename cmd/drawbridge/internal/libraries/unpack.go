package libraries

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"unicode"
)

// Bounds on all the wheels together. They are the sandbox's own, which would refuse a larger folder.
const (
	maxBytes = 256 << 20
	maxFiles = 50_000
	maxDepth = 32
)

var (
	compiledFile = regexp.MustCompile(`\.(so(\.\d+)*|pyd|dll|dylib|exe|a)$`)
	// unusedFile matches hidden files, bytecode, start-up hooks, and what differs between one installer and another.
	unusedFile = regexp.MustCompile(
		`(^|/)(\.|__pycache__/)|\.pyc$|^[^/]+\.pth$|\.dist-info/(RECORD|INSTALLER|REQUESTED|uv_\w+\.json)$`)
	// dataFolder matches the start of a path that a wheel wants installed in some other place, and captures the place.
	dataFolder   = regexp.MustCompile(`^[^/]+-[^/]+\.data/([^/]+)/`)
	metadataFile = regexp.MustCompile(`^[^/]+\.dist-info/METADATA$`)
)

// contents describes a package that has been unpacked.
type contents struct {
	Package
	// sources are the paths of its .py files, and compiled those of the compiled files that were left out.
	sources, compiled []string
	// requires has the Requires-Dist lines of its metadata.
	requires []string
}

// An unpacker copies the files that the sandbox can use from wheels into one folder.
type unpacker struct {
	root  *os.Root
	files int
	size  int64
}

func (u *unpacker) unpack(tool installer, p Package) (contents, error) {
	c := contents{Package: p}
	err := tool.read(p, func(wheel fs.FS) error {
		return fs.WalkDir(wheel, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			return u.add(&c, wheel, name)
		})
	})
	return c, err
}

// add copies one file if it is of use, and notes it in c.
func (u *unpacker) add(c *contents, wheel fs.FS, name string) error {
	if err := checkPath(name); err != nil {
		return err
	}
	target, isImportable := installedPath(name)
	if !isImportable || unusedFile.MatchString(target) {
		return nil
	}
	if compiledFile.MatchString(target) {
		c.compiled = append(c.compiled, target)
		return nil
	}

	data, err := u.readWithinBounds(wheel, name)
	if err != nil {
		return err
	}
	if path.Ext(target) == ".py" {
		c.sources = append(c.sources, target)
	}
	if metadataFile.MatchString(target) {
		c.requires = requiresDist(string(data))
	}
	if err := u.root.MkdirAll(path.Dir(target), 0o755); err != nil {
		return err
	}
	// The packages of one namespace may each have the same file. The last one counts, as it does with pip.
	return u.root.WriteFile(target, data, 0o644)
}

func (u *unpacker) readWithinBounds(wheel fs.FS, name string) ([]byte, error) {
	file, err := wheel.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}

	u.files++
	tooLarge := info.Size() < 0 || info.Size() > maxBytes-u.size
	if tooLarge || u.files > maxFiles {
		return nil, fmt.Errorf("with it, the libraries are over %d MiB or %d files", maxBytes>>20, maxFiles)
	}
	u.size += info.Size()
	return io.ReadAll(file) // a zip file's reader fails once it passes the stated size
}

// checkPath refuses a path that would leave the folder, or be read as another path on some system.
func checkPath(name string) error {
	hasOddCharacter := strings.ContainsAny(name, `\:*?"<>|`) || strings.ContainsFunc(name, unicode.IsControl)
	if !fs.ValidPath(name) || hasOddCharacter {
		return fmt.Errorf("it has a file with the unsafe path %.200q", name)
	}
	if strings.Count(name, "/") > maxDepth {
		return errors.New("its folders are nested too deeply")
	}
	return nil
}

// installedPath returns where a wheel's file goes on the module search path. Commands and headers have no place there.
func installedPath(name string) (target string, isImportable bool) {
	match := dataFolder.FindStringSubmatch(name)
	if match == nil {
		return name, true
	}
	prefix, place := match[0], match[1]
	return strings.TrimPrefix(name, prefix), place == "purelib" || place == "platlib"
}
