package catalog

import (
	"context"
	"slices"
)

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
