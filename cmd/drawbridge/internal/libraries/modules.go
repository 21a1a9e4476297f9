package libraries

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	publicModule = regexp.MustCompile(`^[A-Za-z]\w*(\.[A-Za-z]\w*)*$`)
	// strayModule matches what wheels often hold by accident, or for their own developers.
	strayModule = regexp.MustCompile(`(^|\.)(tests?|testing|conftest|docs?|examples?|benchmarks?|setup)(\.|$)`)
)

// moduleOf returns the dotted name of a file such as "yaml/__init__.py" or "yaml/_yaml.abi3.so".
func moduleOf(file string) string {
	dir, base := path.Split(file)
	stem, _, _ := strings.Cut(base, ".")
	name := strings.TrimSuffix(dir+stem, "/__init__")
	return strings.ReplaceAll(name, "/", ".")
}

func modulesOf(files []string) []string {
	var modules []string
	for _, file := range files {
		modules = append(modules, moduleOf(file))
	}
	slices.Sort(modules)
	return slices.Compact(modules)
}

// publicModules returns the modules that a script might import, whether compiled or not. They are sorted.
func (c contents) publicModules() []string {
	return slices.DeleteFunc(modulesOf(slices.Concat(c.sources, c.compiled)), func(name string) bool {
		return !publicModule.MatchString(name) || strayModule.MatchString(name)
	})
}

// topModules returns the public modules that are inside no other, such as "yaml", or "google.protobuf" in a namespace.
func (c contents) topModules() (top []string) {
	for _, name := range c.publicModules() {
		// A package is sorted just before all that is in it.
		isInside := len(top) > 0 && strings.HasPrefix(name, top[len(top)-1]+".")
		if !isInside {
			top = append(top, name)
		}
	}
	return top
}

// missingModules returns the compiled modules for which the package has no Python source.
func (c contents) missingModules() []string {
	sources := modulesOf(c.sources)
	return slices.DeleteFunc(modulesOf(c.compiled), func(name string) bool {
		_, hasSource := slices.BinarySearch(sources, name)
		return hasSource
	})
}
