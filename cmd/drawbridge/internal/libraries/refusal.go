package libraries

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/host/display"
)

// maxLostShare is the share of its public modules that a package may lose with its compiled part. PyYAML loses one
// module, and works. lxml and Pillow can be imported too, but lose most of theirs.
const maxLostShare = 0.25

// inDataBundle lists the compiled packages that the data bundle has built in.
var inDataBundle = []string{"numpy", "pandas", "matplotlib"}

const dataBundleAdvice = "The data bundle has numpy, pandas and matplotlib. " +
	"In a release archive, run `drawbridge python use data`. " +
	"In a checkout, run `drawbridge python install \"$(guest/recipe/bundle.sh data)\"`."

// A trial is how a package fared in the sandbox.
type trial struct {
	contents
	// failures has the error of each module that could not be imported.
	failures map[string]string
}

// A refusal says why a package cannot be used.
type refusal struct {
	Package
	isCompiled bool
	// evidence is one import that failed.
	evidence   string
	dependents []string
}

// refusal judges a trial. A pure dependency is never refused, since its dependent may use it only on other systems.
func (t trial) refusal(isAskedFor bool) (r refusal, refused bool) {
	r = refusal{Package: t.Package, isCompiled: len(t.missingModules()) > 0}
	if t.failsAltogether() {
		r.evidence = t.describe(t.topModules()[0])
		return r, r.isCompiled || isAskedFor
	}

	lost := t.lostModules()
	if float64(len(lost)) <= maxLostShare*float64(len(t.publicModules())) {
		return r, false
	}
	r.evidence = t.describe(lost[0])
	return r, true
}

// failsAltogether reports whether the package has top modules, and none can be imported.
func (t trial) failsAltogether() bool {
	top := t.topModules()
	works := func(name string) bool { return t.failures[name] == "" }
	return len(top) > 0 && !slices.ContainsFunc(top, works)
}

// lostModules returns the public modules whose errors name a compiled module that is missing.
func (t trial) lostModules() []string {
	var mentions []string
	for _, name := range t.missingModules() {
		last := name[strings.LastIndex(name, ".")+1:]
		mentions = append(mentions, "'"+name+"'", "'"+name+".", "name '"+last+"'")
	}
	return slices.DeleteFunc(t.publicModules(), func(name string) bool {
		isMentioned := func(mention string) bool { return strings.Contains(t.failures[name], mention) }
		return !slices.ContainsFunc(mentions, isMentioned)
	})
}

func (t trial) warnings() (warnings []string) {
	for _, name := range t.topModules() {
		if t.failures[name] != "" {
			warnings = append(warnings, fmt.Sprintf("in %s, %s", t.Name, t.describe(name)))
		}
	}
	return warnings
}

func (t trial) describe(module string) string {
	return fmt.Sprintf("`import %s` gives %s", module, display.Line(t.failures[module]))
}

// refusalError explains some refusals, and says what to do. A package that fails along with a compiled one that it
// needs is named only as that one's dependent.
func refusalError(refusals []refusal) error {
	var explained []string
	for _, r := range refusals {
		explained = append(explained, r.dependents...)
	}

	var lines []string
	advice := "Choose a pure-Python package for the job, or give scripts a tool that does it."
	for _, r := range refusals {
		if r.isCompiled || !slices.Contains(explained, r.Name) {
			lines = append(lines, r.String())
		}
		if slices.Contains(inDataBundle, r.Name) {
			advice = dataBundleAdvice
		}
	}
	lines = append(lines, "Nothing was changed. "+advice)
	return errors.New(strings.Join(lines, "\n"))
}

func (r refusal) String() string {
	subject := r.Name + " " + r.Version
	if len(r.dependents) > 0 {
		subject += " (needed by " + strings.Join(r.dependents, ", for ") + ")"
	}
	problem := "cannot be imported in the sandbox"
	if r.isCompiled {
		problem = "cannot work without its compiled part, which the sandbox cannot load"
	}
	return fmt.Sprintf("%s %s: %s", subject, problem, r.evidence)
}
