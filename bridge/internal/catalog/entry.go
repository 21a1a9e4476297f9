package catalog

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"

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
	// ClassReason is why the tool has that class.
	ClassReason string
	// Hidden is why the tool is not offered, or "" if it is.
	Hidden string
	// Differs says that the tool has a pin, and that its definition is another.
	Differs bool
	// Changed says that the tool would be direct, or allowed by a rule, but for a difference from its pin.
	Changed bool
	// Digest covers the definition, the destination and where the effect key goes.
	Digest string

	// Schema, Parameters and Signature are worked out on first use.
	Schema     func() (*schema.Schema, error)
	Parameters func() []schema.Parameter
	Signature  func() string
}

// AwaitsAcceptance reports whether the tool is offered, but is gated until its owner accepts a new definition.
func (e *Entry) AwaitsAcceptance() bool { return e.Changed && e.Hidden == "" }

// An entryMaker applies one set of rules and pins to a source's definitions.
type entryMaker struct {
	source *Source
	rules  tool.Rules
	filter access.Filter
	// pinned has the digest of each tool's pin.
	pinned map[string]string
	// isUnreviewed reports whether a policy's rule may allow the tool with a given full name.
	isUnreviewed func(name string) bool
}

func (m entryMaker) entry(def tool.Definition) *Entry {
	e := &Entry{
		Name:       m.source.Prefix() + def.Name,
		Source:     m.source,
		Definition: def,
		Rule:       m.rules.For(def.Name),
		Hidden:     m.filter.Hides(def.Name),
	}
	e.Class, e.ClassReason = access.Classify(m.rules, def)

	definitionDigest := PinOf(def).Digest
	e.Digest = actions.Digest(fmt.Appendf(nil, "%q %s %q %q %q",
		e.Name, definitionDigest, m.source.Destination, def.Destination, e.Rule.Key()))
	if pinned := m.pinned[def.Name]; !m.source.Declared && pinned != definitionDigest {
		e.Differs = pinned != ""
		m.gateUnpinned(e)
	}

	e.Schema = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(def.InputSchema) })
	e.Parameters = sync.OnceValue(func() []schema.Parameter {
		isEffectKey := func(p schema.Parameter) bool { return p.Name == e.Rule.Key().Argument }
		return slices.DeleteFunc(schema.Parameters(def.InputSchema), isEffectKey)
	})
	e.Signature = sync.OnceValue(func() string { return schema.Signature(def.InputSchema, e.Rule.Key().Argument) })
	return e
}

// gateUnpinned takes an entry that differs from its pin, and gates it if its definition is what would let it go
// without review.
func (m entryMaker) gateUnpinned(e *Entry) {
	isDirectByAnnotation := !e.Class.Gated() && e.Rule.Class == ""
	switch {
	case isDirectByAnnotation:
		e.Changed = true
		e.Class = tool.ControlledWrite
		e.ClassReason = "the server marks it read-only, but its definition has changed since it was pinned"
	case m.isUnreviewed(e.Name):
		e.Changed = true
		e.ClassReason += "; its definition has changed since it was pinned, so no rule allows it"
	}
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
		isMisspelt := distance <= max(2, len(own)/3)
		overlaps := len(short) > 3 && (strings.Contains(own, short) || strings.HasSuffix(short, own))
		if isMisspelt || overlaps {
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
