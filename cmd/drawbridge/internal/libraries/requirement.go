package libraries

import (
	"regexp"
	"slices"
	"strings"
)

const (
	namePattern      = `[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?`
	extrasPattern    = `\[ *` + namePattern + `(?: *, *` + namePattern + `)* *\]`
	specifierPattern = `(?:===?|~=|!=|<=?|>=?) *v?\d[\w.*+!]*`
	versionsPattern  = specifierPattern + `(?: *, *` + specifierPattern + `)*`
)

var (
	// requirementForm leaves no room for an option, a path, a URL or a second line.
	requirementForm = regexp.MustCompile(
		`^ *` + namePattern + ` *(?:` + extrasPattern + `)? *(?:` + versionsPattern + `)? *$`)
	// archiveName matches what pip and uv take for a file, although it has the form of a requirement.
	archiveName = regexp.MustCompile(`(?i)\.(whl|zip|tar|tgz|tbz|txz|tlz|tar\.\w+)(\[.*\])?$`)
	leadingName = regexp.MustCompile(`^` + namePattern)
	separators  = regexp.MustCompile(`[-_.]+`)
)

// parseRequirement checks a requirement such as "jinja2[i18n] >= 3", and returns it without spaces.
func parseRequirement(text string) (string, error) {
	requirement := strings.ReplaceAll(text, " ", "")
	isFile := archiveName.MatchString(requirement) || archiveName.MatchString(leadingName.FindString(requirement))
	if !requirementForm.MatchString(text) || isFile {
		return "", invalidf("%.100q is not a package's name with optional extras and versions, such as "+
			"'jinja2[i18n]>=3,<4'; files, URLs, markers and options are not taken", text)
	}
	return requirement, nil
}

// canonicalName returns the one spelling by which indexes know a package.
func canonicalName(name string) string {
	return separators.ReplaceAllString(strings.ToLower(name), "-")
}

// nameIn returns the canonical name of the package that a requirement is for.
func nameIn(requirement string) string { return canonicalName(leadingName.FindString(requirement)) }

func withoutNames(requirements, names []string) []string {
	return slices.DeleteFunc(slices.Clone(requirements), func(requirement string) bool {
		return slices.Contains(names, nameIn(requirement))
	})
}
