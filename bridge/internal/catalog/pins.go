package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// ErrPins says that the store failed to give a source's pins. That is a fault of the host's, and not of the source's.
var ErrPins = errors.New("the pinned definitions cannot be read")

// needsPins reports whether a definition that the source wrote may decide that a call goes without review.
func (s *Source) needsPins(tools []tool.Definition) bool {
	rules := s.Rules()
	isUnreviewed := unreviewedBy(rules)
	anyUnreviewed := slices.ContainsFunc(tools, func(def tool.Definition) bool {
		return isUnreviewed(s.Prefix() + def.Name)
	})
	return !s.Declared && (rules.TrustAnnotations || anyUnreviewed)
}

// unreviewedBy returns a test of whether a policy's rule may allow the tool with a given full name.
func unreviewedBy(rules tool.Rules) func(name string) bool {
	filter := access.NewFilter(tool.Rules{Allow: rules.Unreviewed})
	return func(name string) bool { return len(rules.Unreviewed) > 0 && filter.Hides(name) == "" }
}

// pin stores a pin for each tool that has none, and returns the digests of the pins by tool. It covers every tool, so
// that a write cannot become direct by calling itself read-only later. For the same reason, a plugin's pins are shared
// by all who have it.
func (s *Source) pin(ctx context.Context, tools []tool.Definition) (map[string]string, error) {
	pins := map[string]tool.Pin{}
	for _, def := range tools {
		pins[def.Name] = PinOf(def)
	}
	stored, err := s.Memory.Pin(ctx, s.Prefix(), pins)
	if err != nil {
		return nil, fmt.Errorf("%w for server %s: %w", ErrPins, s.Name, err)
	}
	digests := map[string]string{}
	for _, def := range tools {
		digests[def.Name] = stored[def.Name].Digest
	}
	return digests, nil
}

// PinOf returns a definition in a form that stays the same when a server only reorders its names.
func PinOf(def tool.Definition) tool.Pin {
	data, _ := json.Marshal(def) // its parts were read as JSON
	data = ordered(data)
	return tool.Pin{Digest: actions.Digest(data), Definition: data}
}

// ordered sorts the names in JSON, which some servers write in a different order each time.
func ordered(text []byte) []byte {
	sorted, err := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true))
	if err != nil {
		return text
	}
	return sorted
}

// withForeseenPins is for a list that was fetched before its server's annotations were trusted, and so has no pins.
// It gives the list those that it would get, and stores none. A search can then say at once which tools are direct.
// No call relies on this, since a call waits for a new list.
func (s *Source) withForeseenPins(ctx context.Context, a *answer) *answer {
	lacksPins := a != nil && a.Pinned == nil && s.Rules().TrustAnnotations
	if !lacksPins {
		return a
	}
	stored, err := s.Memory.Pin(ctx, s.Prefix(), nil)
	if err != nil {
		return a // its tools show as gated
	}
	foreseen := &answer{Tools: a.Tools, Warnings: slices.Clone(a.Warnings), Pinned: map[string]string{}}
	for _, def := range a.Tools {
		pin, isPinned := stored[def.Name]
		if !isPinned {
			pin = PinOf(def)
		}
		foreseen.Pinned[def.Name] = pin.Digest
	}
	return foreseen
}
