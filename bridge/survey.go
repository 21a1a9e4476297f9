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

// gatewayKind is the kind of a provider in a survey.
const gatewayKind = "gateway"

// A survey is what each of a caller's sources and providers had to say, in the order of their names.
type survey []surveyed

// A surveyed is the answer of one source or provider. It may have both an older listing and an error.
type surveyed struct {
	name, kind string
	listing    *catalog.Listing // only warnings, for a provider
	err        error
	// source is nil for a provider, and for a source that was not asked.
	source *catalog.Source
	// provider is nil for a source.
	provider *catalog.Provider
}

// needsSignIn reports whether the source is of no use to the caller until someone signs in.
func (s surveyed) needsSignIn() bool {
	return s.source != nil && s.source.Accounts != nil && (tool.NeedsSignIn(s.err) != nil || s.source.LacksAccount())
}

// survey asks all of the caller's sources at once.
func (s *setup) survey(ctx context.Context, caller tool.Caller, since time.Time, patience catalog.Patience) survey {
	return s.surveyAmong(ctx, s.sources, caller, since, patience)
}

// surveyAmong asks the caller's plugins, and those of some other sources that it may use.
func (s *setup) surveyAmong(
	ctx context.Context, sources []*catalog.Source, caller tool.Caller, since time.Time, patience catalog.Patience,
) survey {
	surveyor := &surveyor{setup: s, caller: caller, since: since, patience: patience}
	surveyor.askSources(ctx, sources)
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
	listing := &catalog.Listing{Warnings: warnings}
	s.add(surveyed{name: provider.Name, kind: gatewayKind, listing: listing, err: err, provider: provider})
	s.askSources(ctx, sources)
}

// askSources starts a goroutine only for a source whose listing is not at hand.
func (s *surveyor) askSources(ctx context.Context, sources []*catalog.Source) {
	for _, source := range sources {
		if !mayUse(s.caller, source.Settings) {
			continue
		}
		answer := surveyed{name: source.Name, kind: source.Kind, listing: &catalog.Listing{}}
		answer.err = s.setup.countServer(s.caller, source)
		if answer.err == nil {
			answer.source, answer.err = source.For(ctx, s.caller)
		}
		if answer.err != nil {
			s.add(answer)
			continue
		}
		if answer.listing = answer.source.Current(s.since); answer.listing != nil {
			s.add(answer)
			continue
		}
		s.asking.Go(func() {
			answer.listing, answer.err = answer.source.Best(ctx, s.since, s.patience)
			s.add(answer)
		})
	}
}

func (s *surveyor) add(answer surveyed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers = append(s.answers, answer)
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
func (b *Bridge) warnings(ctx context.Context, caller tool.Caller, all survey) (warnings []string) {
	for _, one := range all {
		switch {
		case one.needsSignIn():
			warnings = append(warnings, "server "+one.name+" needs a sign-in. "+one.source.Accounts.Advice(ctx, caller))
		case one.err != nil:
			warnings = append(warnings, cut(b.Redact(one.err.Error()), 500))
		}
	}
	return warnings
}

// indexDelay leaves the processor to a host that is starting. A search does not wait for it.
const indexDelay = time.Second

// Warm starts to connect to a caller's sources and to index them by meaning, and does not wait.
func (b *Bridge) Warm(ctx context.Context, caller tool.Caller) {
	s := b.setup.Load()
	since := time.Now().Add(-maxAge)
	s.survey(ctx, caller, since, catalog.Patience{})
	if s.semantic != nil {
		s.semantic.Go(func(ctx context.Context) {
			select {
			case <-ctx.Done():
			case <-time.After(indexDelay):
				all := s.survey(ctx, caller, since, forOwner)
				s.semantic.Start(&b.viewOf(s, caller, all).vectors)
			}
		})
	}
}
