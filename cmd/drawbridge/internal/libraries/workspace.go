package libraries

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/host/display"
)

// A workspace is the scratch folder in which one change is prepared.
type workspace struct {
	project Project
	dir     string
	// found is nil until an installer is needed.
	found installer
}

// folder returns the path of the new folder of packages.
func (w *workspace) folder() string { return filepath.Join(w.dir, "new-libraries") }

func (w *workspace) installer(ctx context.Context) (installer, error) {
	if w.found != nil {
		return w.found, nil
	}
	found, err := findInstaller(ctx, w.project.Installer, w.dir)
	w.found = found
	return found, err
}

// resolve returns the lock for some requirements. Each package of the earlier lock keeps its version, unless it is one
// of those that may move.
func (w *workspace) resolve(ctx context.Context, before Lock, requirements, mayMove []string) (Lock, error) {
	python, err := w.project.python()
	if err != nil {
		return Lock{}, err
	}
	lock := emptyLock(python)
	if len(requirements) == 0 {
		return lock, nil
	}
	lock.Requirements = slices.Compact(slices.Sorted(slices.Values(requirements)))

	var pins []string
	for _, p := range before.Packages {
		pins = append(pins, p.pin())
	}
	pins = withoutNames(pins, mayMove)

	tool, err := w.installer(ctx)
	if err != nil {
		return Lock{}, err
	}
	if err := writeLines(w.dir, requirementsFile, lock.Requirements); err != nil {
		return Lock{}, err
	}
	if err := writeLines(w.dir, constraintsFile, pins); err != nil {
		return Lock{}, err
	}
	w.project.Sandbox.Progress(fmt.Sprintf("choosing versions for Python %s with %s", python, tool))
	lock.Packages, err = tool.resolve(ctx, python)
	if err != nil {
		return Lock{}, withResolutionAdvice(err, len(pins) > 0)
	}

	// A release keeps its locked wheel, so that a file which the index has replaced is noticed.
	for i, p := range lock.Packages {
		old, _ := before.Package(p.Name)
		if old.Version == p.Version && before.Python == python {
			lock.Packages[i] = old
		}
	}
	slices.SortFunc(lock.Packages, func(a, b Package) int { return strings.Compare(a.Name, b.Name) })
	return lock, lock.check()
}

func withResolutionAdvice(err error, hasPins bool) error {
	advice := "Only wheels are taken, since building a package would run its code."
	if hasPins {
		advice += " Locked packages keep their versions; to let one change, name it in `libraries add` too."
	}
	return fmt.Errorf("%w\n%s", err, advice)
}

// build fetches a lock's wheels, and unpacks them into the new folder.
func (w *workspace) build(ctx context.Context, lock Lock) ([]contents, error) {
	if err := makeFolder(w.folder()); err != nil {
		return nil, err
	}
	if len(lock.Packages) == 0 {
		return nil, nil
	}
	tool, err := w.installer(ctx)
	if err != nil {
		return nil, err
	}
	w.project.Sandbox.Progress(fmt.Sprintf("fetching %s with %s", display.Count(len(lock.Packages), "package"), tool))
	if err := tool.fetch(ctx, lock); err != nil {
		return nil, err
	}

	root, err := os.OpenRoot(w.folder())
	if err != nil {
		return nil, err
	}
	defer root.Close()
	u := &unpacker{root: root}
	var all []contents
	for _, p := range lock.Packages {
		unpacked, err := u.unpack(tool, p)
		if err != nil {
			return nil, fmt.Errorf("the wheel of %s %s is refused: %w", p.Name, p.Version, err)
		}
		all = append(all, unpacked)
	}
	return all, checkNoURLs(lock, all)
}

func writeLines(dir, name string, lines []string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}
