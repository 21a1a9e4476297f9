// Package libraries keeps a folder of pure-Python packages beside a config, and a lock file that says what is in it.
//
// The owner's pip or uv chooses and fetches the wheels. No code of a package runs outside the sandbox. Every change
// builds the whole folder anew in a scratch folder, tries it in the sandbox, and only then puts it in place.
//
// Errors and warnings may quote a package or an installer, so the caller must make them safe for a terminal.
package libraries

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/sandbox"
)

// oldestPython is what packages are chosen for if the interpreter does not state its version.
const oldestPython = "3.12"

// A Project is a config, with the lock file and the folder that are named after it.
type Project struct {
	// Config is the path of the config. Its folder must be absolute, with links resolved.
	Config string
	// NewConfig is the text to start from if that file does not exist.
	NewConfig string
	// Sandbox has the config's interpreter and libraries. Its Progress must be set.
	Sandbox sandbox.Options
	// Installer is "pip", "uv", or empty for the first of those that is found.
	Installer string
}

// A Change is what a command has done.
type Change struct {
	Before, After Lock
	// Warnings name the modules that cannot be imported, and the packages that the interpreter has in another version.
	Warnings     []string
	EditedConfig bool
}

// Folder returns the path of the folder of packages.
func (p Project) Folder() string {
	return strings.TrimSuffix(p.Config, filepath.Ext(p.Config)) + "-libraries"
}

// LockFile returns the path of the lock file.
func (p Project) LockFile() string { return p.Folder() + ".lock" }

// Lock reads the lock file. If there is none, the lock is empty.
func (p Project) Lock() (Lock, error) {
	lock, err := ReadLock(p.LockFile())
	if errors.Is(err, fs.ErrNotExist) {
		return emptyLock(oldestPython), nil
	}
	return lock, err
}

// Add adds requirements, each in place of any earlier one for its package. Only the packages that they name may change
// their versions.
func Add(ctx context.Context, p Project, texts []string) (Change, error) {
	var added, names []string
	for _, text := range texts {
		requirement, err := parseRequirement(text)
		if err != nil {
			return Change{}, err
		}
		added = append(added, requirement)
		names = append(names, nameIn(requirement))
	}

	return p.change(ctx, func(w *workspace, before Lock) (Lock, error) {
		requirements := slices.Concat(withoutNames(before.Requirements, names), added)
		return w.resolve(ctx, before, requirements, names)
	})
}

// Remove removes the requirements for some packages, and so each package that nothing else needs.
func Remove(ctx context.Context, p Project, texts []string) (Change, error) {
	return p.change(ctx, func(w *workspace, before Lock) (Lock, error) {
		var names []string
		for _, text := range texts {
			name := canonicalName(text)
			if before.Requirement(name) == "" {
				return Lock{}, invalidf("%.100q was not added; `drawbridge libraries` shows what was", text)
			}
			names = append(names, name)
		}
		return w.resolve(ctx, before, withoutNames(before.Requirements, names), nil)
	})
}

// Install makes the folder hold exactly what the lock file says.
func Install(ctx context.Context, p Project) (Change, error) {
	if _, err := os.Stat(p.LockFile()); errors.Is(err, fs.ErrNotExist) {
		return Change{}, invalidf("there is no %s; `drawbridge libraries add` makes one", p.LockFile())
	}
	return p.change(ctx, func(_ *workspace, before Lock) (Lock, error) { return before, nil })
}

// change installs the lock that plan returns. If it fails, the folder, the lock file and the config are as they were.
func (p Project) change(ctx context.Context, plan func(w *workspace, before Lock) (Lock, error)) (Change, error) {
	commit, err := p.prepareCommit()
	if err != nil {
		return Change{}, err
	}
	before, err := p.Lock()
	if err != nil {
		return Change{}, err
	}

	// Beside the config, the new folder can be renamed into place, and uv finds the settings of the owner's project.
	scratch, err := os.MkdirTemp(filepath.Dir(p.Config), ".drawbridge-libraries-")
	if err != nil {
		return Change{}, err
	}
	defer os.RemoveAll(scratch)
	w := &workspace{project: p, dir: scratch}

	after, err := plan(w, before)
	if err != nil {
		return Change{}, err
	}
	needed, warnings, err := p.withoutBundled(after)
	if err != nil {
		return Change{}, err
	}
	unpacked, err := w.build(ctx, needed)
	if err != nil {
		return Change{}, err
	}
	failedImports, err := tryImports(ctx, p.sandboxWith(w.folder()), after, unpacked)
	if err != nil {
		return Change{}, err
	}
	warnings = append(warnings, failedImports...)
	if err := commit.apply(w, after); err != nil {
		return Change{}, err
	}
	return Change{Before: before, After: after, Warnings: warnings, EditedConfig: !p.isInConfig()}, nil
}

func (p Project) isInConfig() bool {
	return slices.ContainsFunc(p.Sandbox.Libraries.Folders, p.isFolder)
}

func (p Project) isFolder(path string) bool { return filepath.Clean(path) == p.Folder() }

// sandboxWith returns the options that a host will have after a change, with another folder in place of the project's.
func (p Project) sandboxWith(folder string) sandbox.Options {
	options := p.Sandbox
	folders := slices.Clone(options.Libraries.Folders)
	position := max(slices.IndexFunc(folders, p.isFolder), 0)
	folders = slices.DeleteFunc(folders, p.isFolder)
	options.Libraries.Folders = slices.Insert(folders, position, folder)
	return options
}

var minorVersion = regexp.MustCompile(`^3\.\d+`)

// python returns the version of the interpreter in use, such as "3.12".
func (p Project) python() (string, error) {
	all, err := sandbox.Interpreters(p.Sandbox)
	if err != nil {
		return "", err
	}
	return cmp.Or(minorVersion.FindString(all[0].Version), oldestPython), nil
}

// invalidf returns an error that counts as bad usage.
func invalidf(format string, args ...any) error {
	return actions.Errorf(host.ErrInvalid, format, args...)
}
