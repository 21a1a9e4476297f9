package catalog

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/internal/schema"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// An Entry is one tool, with the owner's rules applied. It never changes.
type Entry struct {
	// Name is "<kind>:<source>:<tool>".
	Name       string
	Source     *Source
	Definition tool.Definition
	Rule       tool.Rule
	Class      tool.Class
	Why        string // it has that class
	Hidden     string // why it is not offered, or ""
	// Changed says that the tool would be direct, or allowed by a rule, but for a difference from its pin.
	Changed bool
	// Digest covers the definition, the destination and where the effect key goes.
	Digest string

	// Schema and Parameters are worked out on first use.
	Schema     func() (*schema.Schema, error)
	Parameters func() []schema.Parameter
}

// ordered sorts the names in JSON, which some servers write in a different order each time.
func ordered(text []byte) []byte {
	if sorted, err := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true)); err == nil {
		return sorted
	}
	return text
}

func (s *Source) entry(def tool.Definition, rules tool.Rules, filter access.Filter, pinned map[string]string,
	isUnreviewed bool) *Entry {
	e := &Entry{Name: s.Prefix() + def.Name, Source: s, Definition: def, Rule: rules.Tools[def.Name], Hidden: filter.Hides(def.Name)}
	own := PinOf(def).Digest
	e.Digest = actions.Digest(fmt.Appendf(nil, "%q %s %q %q %q", e.Name, own, s.Destination, def.Destination, e.Rule.Key()))
	e.Class, e.Why = access.Classify(rules, def)
	isDirectByAnnotation := !e.Class.Gated() && e.Rule.Class == ""
	switch {
	case pinned[def.Name] == own:
	case isDirectByAnnotation:
		e.Changed, e.Class = true, tool.ControlledWrite
		e.Why = "the server marks it read-only, but its definition has changed since it was pinned"
	case isUnreviewed:
		e.Changed = true
		e.Why += "; its definition has changed since it was pinned, so no rule allows it"
	}

	e.Schema = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(def.InputSchema) })
	e.Parameters = sync.OnceValue(func() []schema.Parameter {
		return slices.DeleteFunc(schema.Parameters(def.InputSchema), func(p schema.Parameter) bool { return p.Name == e.Rule.Key().Argument })
	})
	return e
}

// Nearest returns the full names of up to three tools that name may have meant.
func Nearest(name string, entries []*Entry) []string {
	type candidate struct {
		name     string
		distance int
	}
	name = strings.ToLower(name[:min(len(name), 200)])
	pieces := strings.SplitN(name, ":", 3)
	short := pieces[len(pieces)-1]
	var near []candidate
	for _, e := range entries {
		own := strings.ToLower(e.Definition.Name)
		distance := levenshtein.ComputeDistance(short, own)
		if distance <= max(2, len(own)/3) || len(short) > 3 && (strings.Contains(own, short) || strings.HasSuffix(short, own)) {
			near = append(near, candidate{e.Name, distance})
		}
	}
	slices.SortStableFunc(near, func(a, b candidate) int { return a.distance - b.distance })
	names := make([]string, min(len(near), 3))
	for i := range names {
		names[i] = near[i].name
	}
	return names
}
