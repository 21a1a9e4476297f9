package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// How old a list of tools or plugins may be.
const (
	maxAge = 30 * time.Second
	// maxAgeInDoubt is for a claim, a name that is not there, and a tool that waits to be accepted.
	maxAgeInDoubt = 2 * time.Second
)

var (
	// A call makes do with an old inventory soon, since the gateway checks again. It never makes do with an old list of tools.
	forCalls = catalog.Patience{Stale: time.Second, Cold: time.Hour}
	// forSearch waits only for a source that has never been listed.
	forSearch = catalog.Patience{Cold: 2 * time.Second}
	// forOwner waits for every answer.
	forOwner = catalog.Patience{Stale: time.Hour, Cold: time.Hour}
)

func mayUse(caller tool.Caller, s catalog.Settings) bool {
	return access.MayUse(caller, s.Name, s.Kind+":"+s.Name, cmp.Or(s.Group, s.Name))
}

// mayAsk reports whether a caller may use any of a provider's plugins.
func mayAsk(caller tool.Caller, p *catalog.Provider) bool {
	return caller.Name != "" && (mayUse(caller, p.Settings) || slices.ContainsFunc(slices.Concat(caller.Sources, caller.Tenancy.Sources), func(name string) bool {
		return strings.HasPrefix(name, p.Name+".") && access.MayUse(caller, name, p.Name)
	}))
}

// seat returns why a caller may not connect to a source, or nil.
func (s *setup) seat(caller tool.Caller, source *catalog.Source) error {
	if source.Declared {
		return nil // it has no connection
	}
	return s.seats.take(caller, source.Name)
}

// sourceOf returns the caller's source that a tool's name points to, or nil. An error says that it cannot be known.
func (s *setup) sourceOf(ctx context.Context, caller tool.Caller, name string, since time.Time, patience catalog.Patience) (_ *catalog.Source, short string, err error) {
	sources := s.sources
	for _, provider := range s.providers {
		if _, _, ours := provider.Plugin(name); ours && mayAsk(caller, provider) {
			sources, _, err = provider.Sources(ctx, caller, since, patience)
		}
	}
	for _, source := range sources {
		if short, ok := strings.CutPrefix(name, source.Prefix()); ok && mayUse(caller, source.Settings) {
			if err := s.seat(caller, source); err != nil {
				return nil, "", err
			}
			return source, short, nil
		}
	}
	return nil, "", err
}

// entryOf returns a tool as its source lists it after a given time, or nil.
func (s *setup) entryOf(ctx context.Context, caller tool.Caller, name string, since time.Time) (entry *catalog.Entry, err error) {
	for _, since := range []time.Time{since, time.Now().Add(-maxAgeInDoubt)} {
		source, short, err := s.sourceOf(ctx, caller, name, since, forCalls)
		if source != nil {
			var listing *catalog.Listing
			listing, err = source.Fresh(ctx, since)
			entry = listing.Find(short)
		}
		if err != nil || entry != nil && !entry.Changed {
			return entry, err
		}
	}
	return entry, nil
}

func (b *Bridge) notFound(ctx context.Context, caller tool.Caller, name string) *tool.Error {
	message := fmt.Sprintf("there is no tool named %q.", cut(name, 200))
	s := b.setup.Load()
	if near := catalog.Nearest(name, s.offered(s.survey(ctx, caller, time.Now().Add(-maxAge), forSearch), caller)); len(near) > 0 {
		message += " Did you mean " + strings.Join(near, " or ") + "?"
	}
	return refusal(tool.NotFound, "%s Search once with knowledge_search. If that finds nothing, tell the user that the tool isn't available; do not guess names.", message)
}

func unlisted(name string, err error) *tool.Error {
	if errors.Is(err, context.DeadlineExceeded) {
		return refusal(tool.Timeout, "%s was not called within the call_timeout limit: %v", name, err)
	}
	return refusal(tool.Failed, "%s was not called: %v", name, err)
}

// A survey is what each of a caller's sources and providers had to say, by name.
type survey []surveyed

type surveyed struct {
	name, kind string
	listing    *catalog.Listing // empty for a provider
	err        error
}

// survey asks all of the caller's sources at once.
func (s *setup) survey(ctx context.Context, caller tool.Caller, since time.Time, patience catalog.Patience) (all survey) {
	var asking sync.WaitGroup
	var mu sync.Mutex
	add := func(one surveyed) {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, one)
	}
	ask := func(sources []*catalog.Source) {
		for _, source := range sources {
			if !mayUse(caller, source.Settings) {
				continue
			}
			if err := s.seat(caller, source); err != nil {
				add(surveyed{source.Name, source.Kind, &catalog.Listing{}, err})
			} else if listing := source.Current(since); listing != nil {
				add(surveyed{source.Name, source.Kind, listing, nil})
			} else {
				asking.Go(func() {
					listing, err := source.Best(ctx, since, patience)
					add(surveyed{source.Name, source.Kind, listing, err})
				})
			}
		}
	}
	ask(s.sources)
	for _, provider := range s.providers {
		if mayAsk(caller, provider) {
			asking.Go(func() {
				sources, warnings, err := provider.Sources(ctx, caller, since, patience)
				add(surveyed{provider.Name, "gateway", &catalog.Listing{Warnings: warnings}, err})
				ask(sources)
			})
		}
	}
	asking.Wait()
	slices.SortFunc(all, func(a, b surveyed) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.kind, b.kind))
	})
	return all
}

// offered returns the tools that the caller may use, by source and then name.
func (s *setup) offered(all survey, caller tool.Caller) (entries []*catalog.Entry) {
	for _, one := range all {
		for _, entry := range one.listing.Entries {
			if entry.Hidden == "" && access.MayCall(caller, entry.Class) && s.outlook(caller, entry).Effect != policy.Deny {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// outlook is what the policy makes of a tool before any arguments are known.
func (s *setup) outlook(caller tool.Caller, e *catalog.Entry) policy.Verdict {
	return s.decide(caller, e, actions.Call{Tool: e.Name})
}

func (s *setup) decide(caller tool.Caller, e *catalog.Entry, call actions.Call) policy.Verdict {
	return s.Policy.Decide(policy.Call{Caller: caller, Class: e.Class, Changed: e.Changed, Call: call})
}

// needsApproval is true if any call to the tool may.
func (s *setup) needsApproval(caller tool.Caller, e *catalog.Entry) *bool {
	return new(s.outlook(caller, e).Effect != policy.Allow)
}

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

// Rule returns what the owner says of a tool, without asking its source.
func (b *Bridge) Rule(name string) tool.Rule {
	s := b.setup.Load()
	for _, source := range s.sources {
		if short, ok := strings.CutPrefix(name, source.Prefix()); ok {
			return source.Rules().Tools[short]
		}
	}
	for _, provider := range s.providers {
		if plugin, short, ok := provider.Plugin(name); ok {
			return provider.Rules(plugin).Tools[short]
		}
	}
	return tool.Rule{}
}

// Knows reports whether a tool's name points to any source or provider, whoever may use it.
func (b *Bridge) Knows(name string) bool {
	return slices.ContainsFunc(b.setup.Load().Mounts, func(m Mount) bool {
		rest, ok := strings.CutPrefix(name, m.Kind+":"+m.Name)
		return ok && (m.Provider == nil && strings.HasPrefix(rest, ":") || m.Provider != nil && strings.HasPrefix(rest, "."))
	})
}

// Gated reports whether a tool needed approval when its source last listed it. It is only a hint.
func (b *Bridge) Gated(ctx context.Context, caller tool.Caller, name string) bool {
	entry := b.listed(ctx, caller, name)
	return entry != nil && entry.Class.Gated()
}

// listed returns a tool from the lists at hand, or nil.
func (b *Bridge) listed(ctx context.Context, caller tool.Caller, name string) *catalog.Entry {
	source, short, _ := b.setup.Load().sourceOf(ctx, caller, name, time.Time{}, catalog.Patience{})
	if source == nil {
		return nil
	}
	return source.Latest().Find(short)
}
