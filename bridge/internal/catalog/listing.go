package catalog

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A Listing is a source's tools with the owner's rules applied. It never changes.
type Listing struct {
	// Version is the same for two listings only if they have the same entries.
	Version  uint64
	Entries  []*Entry // by name, hidden ones too
	Warnings []string

	answer *answer
	rules  *tool.Rules
}

var versions atomic.Uint64

// Find returns the entry with the source's own name, or nil.
func (l *Listing) Find(name string) *Entry {
	i, found := slices.BinarySearchFunc(l.Entries, name, func(e *Entry, name string) int { return strings.Compare(e.Definition.Name, name) })
	if !found {
		return nil
	}
	return l.Entries[i]
}

func (s *Source) listingOf(a *answer) *Listing {
	if a == nil {
		return &Listing{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.listing
	if before.answer == a && before.rules == s.rules {
		return before
	}
	l := s.build(a, before)
	if l.Version = before.Version; !slices.Equal(l.Entries, before.Entries) {
		l.Version = versions.Add(1)
	}
	for _, warning := range l.Warnings {
		if !slices.Contains(before.Warnings, warning) {
			s.Warn(warning)
		}
	}
	s.listing = l
	return l
}

func (s *Source) build(a *answer, before *Listing) *Listing {
	l := &Listing{Warnings: slices.Clone(a.Warnings), answer: a, rules: s.rules}
	filter, changed := access.NewFilter(*s.rules), 0
	isUnreviewed := unreviewedBy(*s.rules)
	var names []string
	for _, def := range a.Tools {
		e := s.entry(def, *s.rules, filter, a.Pinned, isUnreviewed(s.Prefix()+def.Name))
		if n := len(names); n > 0 && names[n-1] == def.Name {
			if first := l.Entries[n-1]; first.Digest != e.Digest && first.Hidden == "" {
				l.Warnings = append(l.Warnings, fmt.Sprintf("server %s lists %q twice, differently; it is not offered", s.Name, def.Name))
				l.Entries[n-1], e.Hidden = e, "the server lists it twice"
			}
			continue
		}
		if old := before.Find(def.Name); old != nil && before.rules == s.rules && old.Digest == e.Digest && old.Hidden == e.Hidden && old.Changed == e.Changed {
			e = old // with its compiled schema
		}
		if names, l.Entries = append(names, def.Name), append(l.Entries, e); e.Changed && e.Hidden == "" && a.Pinned != nil {
			changed++
		}
	}
	if changed > 0 {
		l.Warnings = append(l.Warnings, fmt.Sprintf("server %s has changed %d of its read-only or allowed tools, "+
			"which are gated until the owner accepts the difference; see `drawbridge check`", s.Name, changed))
	}
	for _, rule := range filter.Unused(names) {
		warning := fmt.Sprintf("the rule for %q matches no tool of server %s, so it has no effect", rule, s.Name)
		if near := Nearest(rule, l.Entries); len(near) > 0 {
			warning += fmt.Sprintf("; did you mean %q?", strings.TrimPrefix(near[0], s.Prefix()))
		}
		l.Warnings = append(l.Warnings, warning)
	}
	return l
}
