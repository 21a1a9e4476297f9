package bridge

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A survey is what each of a caller's sources and providers had to say, in the order of their names.
type survey []surveyed

// A surveyed is the answer of one source or provider. It may have both an older listing and an error.
type surveyed struct {
	name, kind string
	listing    *catalog.Listing // only warnings, for a provider
	err        error
}

// survey asks all of the caller's sources at once.
func (s *setup) survey(ctx context.Context, caller tool.Caller, since time.Time, patience catalog.Patience) survey {
	surveyor := &surveyor{setup: s, caller: caller, since: since, patience: patience}
	surveyor.askSources(ctx, s.sources)
	for _, provider := range s.providers {
		if mayUsePlugins(caller, provider) {
			surveyor.asking.Go(func() { surveyor.askProvider(ctx, provider) })
		}
	}
	surveyor.asking.Wait()

	slices.SortFunc(surveyor.answers, func(a, b surveyed) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.kind, b.kind))
	})
	return surveyor.answers
}

// A surveyor collects the answers of one survey. Its methods run concurrently.
type surveyor struct {
	setup    *setup
	caller   tool.Caller
	since    time.Time
	patience catalog.Patience
	asking   sync.WaitGroup

	mu      sync.Mutex
	answers survey
}

func (s *surveyor) askProvider(ctx context.Context, provider *catalog.Provider) {
	sources, warnings, err := provider.Sources(ctx, s.caller, s.since, s.patience)
	s.add(provider.Name, "gateway", &catalog.Listing{Warnings: warnings}, err)
	s.askSources(ctx, sources)
}

// askSources starts a goroutine only for a source whose listing is not at hand.
func (s *surveyor) askSources(ctx context.Context, sources []*catalog.Source) {
	for _, source := range sources {
		if !mayUse(s.caller, source.Settings) {
			continue
		}
		if err := s.setup.countServer(s.caller, source); err != nil {
			s.add(source.Name, source.Kind, &catalog.Listing{}, err)
			continue
		}
		if listing := source.Current(s.since); listing != nil {
			s.add(source.Name, source.Kind, listing, nil)
			continue
		}
		s.asking.Go(func() {
			listing, err := source.Best(ctx, s.since, s.patience)
			s.add(source.Name, source.Kind, listing, err)
		})
	}
}

func (s *surveyor) add(name, kind string, listing *catalog.Listing, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers = append(s.answers, surveyed{name: name, kind: kind, listing: listing, err: err})
}

// offered returns the tools that the caller may use, by source and then name. It leaves out the two for resources,
// which scripts know as functions, and which would stand in every search for "read" or "list".
func (s *setup) offered(all survey, caller tool.Caller) (entries []*catalog.Entry) {
	for _, one := range all {
		for _, entry := range one.listing.Entries {
			hasAccess := entry.Hidden == "" && access.MayCall(caller, entry.Class)
			if hasAccess && !entry.Definition.IsForResources() && s.outlook(caller, entry).Effect != policy.Deny {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// warnings returns a survey's errors, redacted.
func (b *Bridge) warnings(all survey) (warnings []string) {
	for _, one := range all {
		if one.err != nil {
			warnings = append(warnings, cut(b.Redact(one.err.Error()), 500))
		}
	}
	return warnings
}

// Warm starts connecting to a caller's sources, and does not wait.
func (b *Bridge) Warm(ctx context.Context, caller tool.Caller) {
	b.setup.Load().survey(ctx, caller, time.Now().Add(-maxAge), catalog.Patience{})
}
