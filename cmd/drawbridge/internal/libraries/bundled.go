package libraries

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/sandbox"
)

// bundled returns the version of each package that the interpreter in use has, by its canonical name.
func (p Project) bundled() (map[string]string, error) {
	all, err := sandbox.Interpreters(p.Sandbox)
	if err != nil || all[0].Packages == nil {
		return nil, err
	}
	bundle, err := zip.OpenReader(all[0].Path)
	if err != nil {
		return nil, err
	}
	defer bundle.Close()

	folders, err := fs.Glob(bundle, "lib/*/site-packages/*.dist-info")
	versions := map[string]string{}
	for _, folder := range folders {
		name, version, _ := strings.Cut(strings.TrimSuffix(path.Base(folder), ".dist-info"), "-")
		versions[canonicalName(name)] = version
	}
	return versions, err
}

// withoutBundled returns the part of a lock that must be installed. Scripts import the interpreter's own packages
// whatever a folder has, so there is a warning for each that the lock has in another version.
func (p Project) withoutBundled(lock Lock) (_ Lock, warnings []string, _ error) {
	bundled, err := p.bundled()
	lock.Packages = slices.DeleteFunc(slices.Clone(lock.Packages), func(locked Package) bool {
		version, isBundled := bundled[locked.Name]
		if isBundled && version != locked.Version {
			warnings = append(warnings,
				fmt.Sprintf("scripts get the interpreter's own %s %s, and not %s", locked.Name, version, locked.Version))
		}
		return isBundled
	})
	return lock, warnings, err
}
