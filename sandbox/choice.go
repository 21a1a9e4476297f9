package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/drawbridge/drawbridge/sandbox/internal/interpreter"
)

// The file names of the bundles that a release archive has beside the program.
const (
	shippedFile     = "drawbridge-python.zip"
	shippedDataFile = "drawbridge-python-data.zip"
)

// The names of the interpreters that need no installing.
const (
	NPM         = "npm"     // the one that is fetched with npm
	shipped     = "shipped" // the bundle beside the program
	shippedData = "data"    // the data bundle beside the program
)

// An Interpreter is a build of CPython that a sandbox can use.
type Interpreter struct {
	Name string `json:"name"`
	// Path is that of a bundle or a .wasm file. The one from npm is there once it has been used.
	Path string `json:"path"`
	// Version and Flags are empty for a .wasm file of the owner's.
	Version string `json:"version,omitempty"`
	Flags   string `json:"flags,omitempty"`
	// Packages has the version of each package that comes with it, by the name that imports it.
	Packages map[string]string `json:"packages,omitempty"`
	// Problem says why a bundle cannot be opened.
	Problem string `json:"problem,omitempty"`
	// InUse says why [Open] takes this interpreter. It is empty for all the others.
	InUse string `json:"in_use,omitempty"`
}

// IsBundle reports whether the interpreter has its standard library beside it, and not inside.
func (i Interpreter) IsBundle() bool { return strings.EqualFold(filepath.Ext(i.Path), ".zip") }

func (o Options) bundleDir() string     { return filepath.Join(o.CacheDir, "bundles") }
func (o Options) selectionFile() string { return filepath.Join(o.bundleDir(), "selected") }

// available lists the interpreters in the order in which they are preferred if none is selected. It opens no bundle, so
// their versions and flags are left empty.
func (o Options) available() []Interpreter {
	var all []Interpreter
	if path, found := shippedBundle(shippedFile); found {
		all = append(all, Interpreter{Name: shipped, Path: path})
	}
	all = append(all, Interpreter{
		Name:    NPM,
		Path:    interpreter.Path(o.CacheDir),
		Version: interpreter.Version,
		Flags:   "-O0",
	})
	if path, found := shippedBundle(shippedDataFile); found {
		all = append(all, Interpreter{Name: shippedData, Path: path})
	}
	installed, _ := os.ReadDir(o.bundleDir()) // there may be none
	for _, entry := range installed {
		if name, isBundle := strings.CutSuffix(entry.Name(), ".zip"); isBundle {
			all = append(all, Interpreter{Name: name, Path: filepath.Join(o.bundleDir(), entry.Name())})
		}
	}
	return all
}

// shippedBundle looks for a bundle beside the running program.
func shippedBundle(file string) (path string, found bool) {
	self, _ := os.Executable() // if this fails, nothing is found
	self, err := filepath.EvalSymlinks(self)
	if err != nil {
		return "", false
	}
	path = filepath.Join(filepath.Dir(self), file)
	_, err = os.Stat(path)
	return path, err == nil
}

// choose returns the interpreter to use: that of the options, that of the environment, the selected one, or else the
// first that is available.
func (o Options) choose() Interpreter {
	if o.Python != "" {
		return Interpreter{Name: "own", Path: o.Python, InUse: "it is named by `python:` in the config"}
	}
	if path := os.Getenv("DRAWBRIDGE_PYTHON"); path != "" {
		return Interpreter{Name: "own", Path: path, InUse: "DRAWBRIDGE_PYTHON names it"}
	}

	all := o.available()
	selected, _ := os.ReadFile(o.selectionFile()) // there may be none
	for _, candidate := range all {
		if candidate.Name == string(selected) {
			candidate.InUse = "it is selected"
			return candidate
		}
	}

	fallback := all[0]
	fallback.InUse = "no other is selected"
	if len(selected) > 0 {
		fallback.InUse = fmt.Sprintf("the selected one, %.100q, is gone", selected)
		o.Progress(fmt.Sprintf("using the interpreter %s, since %s; choose one with `drawbridge python use`",
			fallback.Name, fallback.InUse))
	}
	return fallback
}

// Interpreters lists the interpreter in use, and then the others that could be selected.
func Interpreters(opts Options) ([]Interpreter, error) {
	if err := opts.setDefaults(); err != nil {
		return nil, err
	}
	chosen := opts.choose()
	others := slices.DeleteFunc(opts.available(), func(i Interpreter) bool { return i.Path == chosen.Path })
	all := append([]Interpreter{chosen}, others...)
	for i := range all {
		all[i].describe()
	}
	return all, nil
}

// describe fills in what a bundle says of itself.
func (i *Interpreter) describe() {
	if !i.IsBundle() {
		return
	}
	bundle, err := interpreter.OpenBundle(i.Path)
	if err != nil {
		i.Problem = err.Error()
		return
	}
	defer bundle.Close()
	i.Version, i.Flags, i.Packages = bundle.Version, bundle.Flags, bundle.Packages
}

// Packages names what scripts can import besides the standard library: the interpreter's packages, and then the owner's.
// An interpreter that cannot be used has none, and [Open] says why.
func Packages(opts Options) ([]string, error) {
	owners, err := opts.Libraries.Names()
	if err != nil {
		return nil, err
	}
	var chosen Interpreter
	opts.Progress = nil // Open tells of the choice
	if opts.setDefaults() == nil {
		chosen = opts.choose()
		chosen.describe()
	}
	owners = slices.DeleteFunc(owners, func(name string) bool { return chosen.Packages[name] != "" })
	return slices.Concat(slices.Sorted(maps.Keys(chosen.Packages)), owners), nil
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
	}
	if err := bundle.Verify(); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}

	opts.Python = path
	if err := opts.setDefaults(); err != nil {
		return "", err
	}
	s, err := Open(ctx, opts)
	if err != nil {
		return "", err
	}
	if err := s.Close(); err != nil {
		return "", err
	}

	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := os.MkdirAll(opts.bundleDir(), 0o700); err != nil {
		return "", err
	}
	name = fmt.Sprintf("%.20s-%.8s", notInName.ReplaceAllString(bundle.Version, ""), bundle.Digest)
	if bundle.Packages != nil {
		name = shippedData + "-" + name
	}
	return name, atomic.WriteFile(filepath.Join(opts.bundleDir(), name+".zip"), file)
}

// Select makes one of [Interpreters] the one that is used where no config or variable names another.
// The error is an [fs.ErrNotExist] if there is none of that name.
func Select(opts Options, name string) error {
	if err := opts.setDefaults(); err != nil {
		return err
	}
	if !slices.ContainsFunc(opts.available(), func(i Interpreter) bool { return i.Name == name }) {
		return fmt.Errorf("the interpreter %.100q: %w", name, fs.ErrNotExist)
	}
	if err := os.MkdirAll(opts.bundleDir(), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(opts.selectionFile(), strings.NewReader(name))
}
