// Package catalog keeps each source's list of tools. Sources are independent, so
// one that is slow or broken holds up only the calls that name it.
package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge/internal/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// retryAfter is how long a failure stands, so that a loop of calls cannot start a process each.
const retryAfter = 2 * time.Second

// A Source is a tool.Source with the owner's rules and its latest listing.
// The exported fields are set before Start and not changed.
type Source struct {
	tool.Source
	Kind, Name  string
	Destination string
	Rules       tool.Rules
	Timeout     time.Duration // for connecting and listing

	filter policy.Filter
	warn   func(string)
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu      sync.Mutex
	latest  *Listing // nil before the first has finished
	loading *Listing
}

// A Listing is the outcome of asking a source for its tools.
type Listing struct {
	Entries  []*Entry // by name, hidden ones too
	Warnings []string
	Err      error

	started, finished time.Time
	done              chan struct{}
}

// Start makes the source ready, and connects to nothing. warn is told of each new warning.
func (s *Source) Start(warn func(string)) {
	s.filter, s.warn = policy.NewFilter(s.Rules), warn
	s.ctx, s.cancel = context.WithCancel(context.Background())
}

// Stop ends any listing, and closes the source.
func (s *Source) Stop() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.work.Wait()
	s.Close()
}

// Prefix is how the names of the source's tools begin.
func (s *Source) Prefix() string { return s.Kind + ":" + s.Name + ":" }

// Find returns the entry with the source's own name, or nil.
func (l *Listing) Find(name string) *Entry {
	i, found := slices.BinarySearchFunc(l.Entries, name, func(e *Entry, name string) int { return strings.Compare(e.Definition.Name, name) })
	if !found {
		return nil
	}
	return l.Entries[i]
}

// Latest returns the last listing that finished, or an empty one.
func (s *Source) Latest() *Listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return &Listing{}
	}
	return s.latest
}

// Since returns a listing that was asked for after a given time. If ctx ends
// first, the result has that error and the work goes on.
func (s *Source) Since(ctx context.Context, since time.Time) *Listing {
	for {
		listing := s.begin(since)
		select {
		case <-listing.done:
		case <-ctx.Done():
			return &Listing{Err: fmt.Errorf("server %s has not answered yet: %w", s.Name, ctx.Err())}
		}
		if !listing.started.Before(since) {
			return listing
		}
	}
}

// Within is Since for a caller that waits only until a listing has taken the given
// time, and then makes do with the one before. So a silent source costs that wait once.
func (s *Source) Within(ctx context.Context, since time.Time, patience time.Duration) *Listing {
	listing := s.begin(since)
	s.mu.Lock()
	before := s.latest
	s.mu.Unlock()
	if before != nil && before.Err != nil {
		patience = min(patience, time.Second)
	}
	ctx, cancel := context.WithDeadline(ctx, listing.started.Add(patience))
	defer cancel()
	select {
	case <-listing.done:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return &Listing{Err: fmt.Errorf("server %s is still starting, so its tools are not listed yet", s.Name)}
	}
	return s.latest
}

// begin returns the latest listing if that will do, or else one that is under way.
func (s *Source) begin(since time.Time) *Listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.latest; l != nil && !l.started.Before(since) && (l.Err == nil || time.Since(l.finished) < retryAfter) {
		return l
	}
	if s.loading != nil {
		return s.loading
	}
	l := &Listing{started: time.Now(), done: make(chan struct{})}
	if s.ctx.Err() != nil {
		l.Err = fmt.Errorf("server %s has been stopped", s.Name)
		close(l.done)
		return l
	}
	before := s.latest
	s.loading = l
	s.work.Go(func() {
		s.load(l, before)
		s.mu.Lock()
		defer s.mu.Unlock()
		l.finished, s.latest, s.loading = time.Now(), l, nil
		close(l.done)
	})
	return l
}

func (s *Source) load(l, before *Listing) {
	ctx, cancel := context.WithTimeout(s.ctx, s.Timeout)
	defer cancel()
	var defs []tool.Definition
	if defs, l.Warnings, l.Err = s.List(ctx); l.Err != nil {
		return
	}
	slices.SortStableFunc(defs, func(a, b tool.Definition) int { return strings.Compare(a.Name, b.Name) })
	var names []string
	for _, def := range defs {
		e := s.entry(def)
		if n := len(names); n > 0 && names[n-1] == def.Name {
			if first := l.Entries[n-1]; first.Digest != e.Digest {
				l.Warnings = append(l.Warnings, fmt.Sprintf("server %s lists %q twice, differently; it is not offered", s.Name, def.Name))
				l.Entries[n-1], e.Hidden = e, "the server lists it twice"
			}
			continue
		}
		names, l.Entries = append(names, def.Name), append(l.Entries, e)
	}
	for _, rule := range s.filter.Unused(names) {
		warning := fmt.Sprintf("the rule for %q matches no tool of server %s, so it has no effect", rule, s.Name)
		if near := Nearest(rule, l.Entries); len(near) > 0 {
			warning += fmt.Sprintf("; did you mean %q?", strings.TrimPrefix(near[0], s.Prefix()))
		}
		l.Warnings = append(l.Warnings, warning)
	}
	if before == nil {
		before = &Listing{}
	}
	for i, e := range l.Entries {
		if old := before.Find(e.Definition.Name); old != nil && old.Digest == e.Digest && old.Hidden == e.Hidden {
			l.Entries[i] = old // with its compiled schema
		}
	}
	for _, warning := range l.Warnings {
		if !slices.Contains(before.Warnings, warning) {
			s.warn(warning)
		}
	}
}
