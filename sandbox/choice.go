package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/drawbridge/drawbridge/sandbox/internal/interpreter"
)

// bundleName is that of a bundle which is used because it lies beside the program.
const bundleName = "drawbridge-python.zip"

// The names of the interpreters that need no installing.
const (
	NPM     = "npm"     // the one that is fetched with npm
	Shipped = "shipped" // the bundle beside the program
)

// An Interpreter is a build of CPython that a sandbox can use.
type Interpreter struct {
	Name string `json:"name"`
	// Path is that of a bundle or a .wasm file. The one from npm is there once it has been used.
	Path string `json:"path"`
	// Version and Flags are empty for a .wasm file of the owner's.
	Version string `json:"version,omitempty"`
	Flags   string `json:"flags,omitempty"`
	// Problem says why a bundle cannot be opened.
	Problem string `json:"problem,omitempty"`
	// InUse, for the one that [Open] takes, says why.
	InUse string `json:"in_use,omitempty"`
}

// IsBundle reports whether it has its standard library beside it, and not inside.
func (i Interpreter) IsBundle() bool { return strings.EqualFold(filepath.Ext(i.Path), ".zip") }

func (o Options) bundles() string   { return filepath.Join(o.CacheDir, "bundles") }
func (o Options) selection() string { return filepath.Join(o.bundles(), "selected") }

// available lists the interpreters, undescribed, in the order in which they are preferred if none is selected.
func (o Options) available() (all []Interpreter) {
	self, _ := os.Executable() // without it, nothing is found beside it
	if self, err := filepath.EvalSymlinks(self); err == nil {
		if path := filepath.Join(filepath.Dir(self), bundleName); exists(path) {
			all = append(all, Interpreter{Name: Shipped, Path: path})
		}
	}
	all = append(all, Interpreter{Name: NPM, Path: interpreter.Path(o.CacheDir), Version: interpreter.Version, Flags: "-O0"})
	installed, _ := os.ReadDir(o.bundles()) // there may be none
	for _, entry := range installed {
		if name, isBundle := strings.CutSuffix(entry.Name(), ".zip"); isBundle {
			all = append(all, Interpreter{Name: name, Path: filepath.Join(o.bundles(), entry.Name())})
		}
	}
	return all
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (o Options) choose() Interpreter {
	if o.Python != "" {
		return Interpreter{Name: "own", Path: o.Python, InUse: "it is named by `python:` in the config"}
	} else if path := os.Getenv("DRAWBRIDGE_PYTHON"); path != "" {
		return Interpreter{Name: "own", Path: path, InUse: "DRAWBRIDGE_PYTHON names it"}
	}
	all := o.available()
	selected, _ := os.ReadFile(o.selection()) // there may be none
	if i := slices.IndexFunc(all, func(one Interpreter) bool { return one.Name == string(selected) }); i >= 0 {
		all[i].InUse = "it is selected"
		return all[i]
	}
	if all[0].InUse = "no other is selected"; len(selected) > 0 {
		all[0].InUse = fmt.Sprintf("the selected one, %.100q, is gone", selected)
		o.Progress("using the interpreter " + all[0].Name + ", since " + all[0].InUse + "; choose one with `drawbridge python use`")
	}
	return all[0]
}

// Interpreters lists the one in use, and then the others that could be selected.
func Interpreters(opts Options) ([]Interpreter, error) {
	if err := opts.fill(); err != nil {
		return nil, err
	}
	chosen := opts.choose()
	all := append([]Interpreter{chosen}, slices.DeleteFunc(opts.available(), func(i Interpreter) bool { return i.Path == chosen.Path })...)
	for i := range all {
		if !all[i].IsBundle() {
			continue
		}
		bundle, err := interpreter.OpenBundle(all[i].Path)
		if err != nil {
			all[i].Problem = err.Error()
			continue
		}
		all[i].Version, all[i].Flags = bundle.Version, bundle.Flags
		bundle.Close()
	}
	return all, nil
}

var notInName = regexp.MustCompile(`[^\w.]`)

// Install checks a bundle's files and starts it, then copies it into the cache. It returns the name to [Select].
func Install(ctx context.Context, opts Options, path string) (name string, err error) {
	bundle, err := interpreter.OpenBundle(path)
	if err != nil {
		return "", err
	}
	defer bundle.Close()
	if !(Interpreter{Path: path}).IsBundle() {
		return "", fmt.Errorf("%s is a bundle, so its name must end in .zip", path)
	} else if err := bundle.Verify(); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	opts.Python, name = path, fmt.Sprintf("%.20s-%.8s", notInName.ReplaceAllString(bundle.Version, ""), bundle.Digest)
	if err := opts.fill(); err != nil {
		return "", err
	}
	s, err := Open(ctx, opts)
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err = errors.Join(err, s.Close(), os.MkdirAll(opts.bundles(), 0o700)); err != nil {
		return "", err
	}
	defer file.Close()
	return name, atomic.WriteFile(filepath.Join(opts.bundles(), name+".zip"), file)
}

// Select makes one of [Interpreters] the one that is used where no config or variable names another.
// It is an [fs.ErrNotExist] if there is none of that name.
func Select(opts Options, name string) error {
	if err := opts.fill(); err != nil {
		return err
	} else if !slices.ContainsFunc(opts.available(), func(i Interpreter) bool { return i.Name == name }) {
		return fmt.Errorf("the interpreter %.100q: %w", name, fs.ErrNotExist)
	}
	if err := os.MkdirAll(opts.bundles(), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(opts.selection(), strings.NewReader(name))
}
