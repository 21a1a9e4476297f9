package render

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/libraries"
	"github.com/drawbridge/drawbridge/host/display"
)

// Libraries lists the packages of a lock.
func Libraries(w io.Writer, lock libraries.Lock) {
	const none = "No packages. Add some with: drawbridge libraries add NAME"
	table(w, none, "PACKAGE\tVERSION\tADDED AS", lock.Packages, func(p libraries.Package) []string {
		return []string{p.Name, p.Version, cmp.Or(lock.Requirement(p.Name), "(a dependency)")}
	})
}

// LibraryChange says which packages came, went or moved to another version, and what to do next.
func LibraryChange(w io.Writer, project libraries.Project, change libraries.Change) {
	say := func(format string, args ...any) { fmt.Fprintln(w, display.Line(fmt.Sprintf(format, args...))) }

	for _, p := range change.After.Packages {
		old, wasThere := change.Before.Package(p.Name)
		if !wasThere {
			say("Added %s %s.", p.Name, p.Version)
		} else if old.Version != p.Version {
			say("Changed %s from %s to %s.", p.Name, old.Version, p.Version)
		}
	}
	for _, p := range change.Before.Packages {
		if _, stays := change.After.Package(p.Name); !stays {
			say("Removed %s %s.", p.Name, p.Version)
		}
	}
	for _, warning := range change.Warnings {
		say("Warning: %s", warning)
	}

	folder := filepath.Base(project.Folder())
	if change.EditedConfig {
		say("Put %s under libraries.folders in %s.", folder, filepath.Base(project.Config))
	}
	say("%s has %s, as in %s. A host that is serving needs a restart.",
		folder, display.Count(len(change.After.Packages), "package"), filepath.Base(project.LockFile()))
}
