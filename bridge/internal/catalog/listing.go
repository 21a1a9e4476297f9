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

	// answer and rules are what the listing was built from.
	answer *answer
	rules  *tool.Rules
}

var versions atomic.Uint64

// Find returns the entry with the source's own name, or nil.
func (l *Listing) Find(name string) *Entry {
	i, found := slices.BinarySearchFunc(l.Entries, name, func(e *Entry, name string) int {
		return strings.Compare(e.Definition.Name, name)
	})
	if !found {
		return nil
	}
	return l.Entries[i]
}

// listingOf applies the present rules to an answer, which may be nil. It tells the owner of each new warning.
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
	l.Version = before.Version
	if !slices.Equal(l.Entries, before.Entries) {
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

// build makes a listing, with those entries of the one before that have not changed. The caller holds s.mu.
func (s *Source) build(a *answer, before *Listing) *Listing {
	maker := entryMaker{
		source:       s,
		rules:        *s.rules,
		filter:       access.NewFilter(*s.rules),
		pinned:       a.Pinned,
		isUnreviewed: unreviewedBy(*s.rules),
	}
	l := &Listing{Warnings: slices.Clone(a.Warnings), answer: a, rules: s.rules}
	changed := 0
	for _, def := range a.Tools {
		e := maker.entry(def)
		if l.endsWith(def.Name) {
			l.addDuplicate(e)
			continue
		}
		if old := before.Find(def.Name); before.rules == s.rules && isUnchanged(old, e) {
			e = old // it may have compiled its schema
		}
		l.Entries = append(l.Entries, e)
		if e.AwaitsAcceptance() {
			changed++
		}
	}

	if changed > 0 && a.Pinned != nil {
		l.Warnings = append(l.Warnings, fmt.Sprintf("server %s has changed %d of its read-only or allowed tools, "+
			"which are gated until the owner accepts the difference; see `drawbridge check`", s.Name, changed))
	}
	l.Warnings = append(l.Warnings, s.unusedRuleWarnings(maker.filter, l.Entries)...)
	return l
}

func isUnchanged(old, e *Entry) bool {
	if old == nil || old.Digest != e.Digest {
		return false
	}
	return old.Hidden == e.Hidden && old.Changed == e.Changed && old.Differs == e.Differs
}

// endsWith reports whether the last entry has a name. Since an answer is sorted, that finds every duplicate.
func (l *Listing) endsWith(name string) bool {
	return len(l.Entries) > 0 && l.Entries[len(l.Entries)-1].Definition.Name == name
}

// addDuplicate takes a second definition of the last entry's tool. If the two differ, the tool is hidden.
func (l *Listing) addDuplicate(e *Entry) {
	last := len(l.Entries) - 1
	if first := l.Entries[last]; first.Digest == e.Digest || first.Hidden != "" {
		return
	}
	e.Hidden = "the server lists it twice"
	l.Entries[last] = e
	l.Warnings = append(l.Warnings,
		fmt.Sprintf("server %s lists %q twice, differently; it is not offered", e.Source.Name, e.Definition.Name))
}

func (s *Source) unusedRuleWarnings(filter access.Filter, entries []*Entry) (warnings []string) {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Definition.Name
	}
	for _, rule := range filter.Unused(names) {
		warning := fmt.Sprintf("the rule for %q matches no tool of server %s, so it has no effect", rule, s.Name)
		if near := Nearest(rule, entries); len(near) > 0 {
			warning += fmt.Sprintf("; did you mean %q?", strings.TrimPrefix(near[0], s.Prefix()))
		}
		warnings = append(warnings, warning)
	}
	return warnings
}
