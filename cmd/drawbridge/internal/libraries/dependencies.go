package libraries

import (
	"fmt"
	"slices"
	"strings"
)

// requiresDist returns the requirements in the headers of a wheel's METADATA.
func requiresDist(metadata string) (requirements []string) {
	for line := range strings.Lines(metadata) {
		if strings.TrimRight(line, "\r\n") == "" {
			break
		}
		if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(key, "Requires-Dist") {
			requirements = append(requirements, strings.TrimSpace(value))
		}
	}
	return requirements
}

// checkNoURLs refuses a lock with a package that another names by URL. No index need have it, so the lock could not be
// installed again.
func checkNoURLs(lock Lock, all []contents) error {
	for _, c := range all {
		for _, requirement := range c.requires {
			wanted, _, _ := strings.Cut(requirement, ";")
			_, isLocked := lock.Package(nameIn(wanted))
			if isLocked && strings.Contains(wanted, "@") {
				return fmt.Errorf("%s needs %s from a URL, and only packages of an index are taken",
					c.Name, nameIn(wanted))
			}
		}
	}
	return nil
}

// dependents returns the packages through which one was brought in, nearest first. The last is one that was asked for.
func dependents(lock Lock, all []contents, name string) []string {
	chain := []string{name}
	for lock.Requirement(name) == "" {
		dependent, found := dependentOf(all, name, chain)
		if !found {
			break
		}
		name = dependent
		chain = append(chain, name)
	}
	return chain[1:]
}

// dependentOf finds a package that needs the named one. It prefers one that does so without an extra.
func dependentOf(all []contents, name string, except []string) (dependent string, found bool) {
	for _, c := range all {
		for _, requirement := range c.requires {
			if nameIn(requirement) != name || slices.Contains(except, c.Name) {
				continue
			}
			if _, marker, _ := strings.Cut(requirement, ";"); !strings.Contains(marker, "extra") {
				return c.Name, true
			}
			dependent, found = c.Name, true
		}
	}
	return dependent, found
}
