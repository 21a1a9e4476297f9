// Package access decides a tool's class, and who may call it. It denies by default.
//
// Its functions are pure, and a [Filter] never changes, so all of it is safe for concurrent use.
package access

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

var rolesByClass = map[tool.Class][]tool.Role{
	tool.ReadOnly:        {tool.Viewer, tool.Operator, tool.Admin},
	tool.Validation:      {tool.Operator, tool.Admin},
	tool.ControlledWrite: {tool.Operator, tool.Admin},
	tool.RestrictedAdmin: {tool.Admin},
}

// MayCall reports whether the caller has a role that the class admits.
func MayCall(caller tool.Caller, class tool.Class) bool {
	admitted := rolesByClass[class]
	return slices.ContainsFunc(caller.Roles, func(role tool.Role) bool { return slices.Contains(admitted, role) })
}

// MayUse reports whether a source is among the caller's, by any of its names.
func MayUse(caller tool.Caller, names ...string) bool {
	in := func(list []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(list, name) })
	}
	if caller.Sources != nil && !in(caller.Sources) {
		return false
	}
	if caller.Tenancy.Sources != nil {
		return in(caller.Tenancy.Sources)
	}
	return !in(caller.Tenancy.Others)
}

// IsMarkedReadOnly reports whether a tool's server says that it changes nothing.
func IsMarkedReadOnly(def tool.Definition) bool {
	var hints map[string]json.RawMessage
	_ = json.Unmarshal(def.Annotations, &hints) // unreadable hints grant nothing
	return string(hints["readOnlyHint"]) == "true"
}

// Classify returns a tool's class, and the reason for it.
func Classify(rules tool.Rules, def tool.Definition) (class tool.Class, why string) {
	readOnly := IsMarkedReadOnly(def)
	configured := rules.Tools[def.Name].Class
	switch {
	case configured != "":
		return configured, "set in the config"
	case readOnly && rules.TrustAnnotations:
		return tool.ReadOnly, "the server marks it read-only, and is trusted"
	case readOnly:
		return tool.ControlledWrite, "the server marks it read-only, but trust_annotations is off"
	}
	return tool.ControlledWrite, "not classed, and not marked read-only"
}

// A Filter is a source's allow and deny lists.
type Filter struct {
	rules    tool.Rules
	patterns map[string]*regexp.Regexp
}

// NewFilter compiles the lists. Unlike path.Match, * also matches "/", which tool names can hold.
func NewFilter(rules tool.Rules) Filter {
	f := Filter{rules: rules, patterns: map[string]*regexp.Regexp{}}
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	for _, pattern := range slices.Concat(rules.Allow, rules.Deny) {
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))
		f.patterns[pattern] = regexp.MustCompile("(?s)^" + wildcards.Replace(quoted) + "$")
	}
	return f
}

// Hides returns why a tool is not offered, or "".
func (f Filter) Hides(name string) string {
	matches := func(pattern string) bool { return f.patterns[pattern].MatchString(name) }
	if i := slices.IndexFunc(f.rules.Deny, matches); i >= 0 {
		return fmt.Sprintf("deny lists %q", f.rules.Deny[i])
	}
	if f.rules.Allow != nil && !slices.ContainsFunc(f.rules.Allow, matches) {
		return "allow does not list it"
	}
	return ""
}

// Unused returns the patterns and tool rules that match none of the names.
func (f Filter) Unused(names []string) (unused []string) {
	for _, pattern := range slices.Sorted(maps.Keys(f.patterns)) {
		if !slices.ContainsFunc(names, f.patterns[pattern].MatchString) {
			unused = append(unused, pattern)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.rules.Tools)) {
		if !slices.Contains(names, name) {
			unused = append(unused, name)
		}
		if query := f.rules.Tools[name].Queryable; query != nil && !slices.Contains(names, query.Tool) {
			unused = append(unused, query.Tool)
		}
		if before := f.rules.Tools[name].Before; before != nil && !slices.Contains(names, before.Tool) {
			unused = append(unused, before.Tool)
		}
	}
	return unused
}
