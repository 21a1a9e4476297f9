package bridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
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
	// maxAgeInDoubt applies when a row is claimed, a name is missing from the list, or a tool waits to be accepted.
	maxAgeInDoubt = 2 * time.Second
)

var (
	// forCalls makes do with a gateway's old inventory after a second, since the gateway checks each call again.
	// A call never makes do with an old list of tools.
	forCalls = catalog.Patience{Stale: time.Second, Cold: time.Hour}
	// forSearch waits only for a source that has never been listed.
	forSearch = catalog.Patience{Cold: 2 * time.Second}
	// forOwner waits for every answer.
	forOwner = catalog.Patience{Stale: time.Hour, Cold: time.Hour}
)

// mayUse reports whether a caller may use a source, under any of the names that a config can give it.
func mayUse(caller tool.Caller, s catalog.Settings) bool {
	return access.MayUse(caller, s.Name, s.Kind+":"+s.Name, cmp.Or(s.Group, s.Name))
}

// mayUsePlugins reports whether a caller may use any of a provider's plugins.
func mayUsePlugins(caller tool.Caller, p *catalog.Provider) bool {
	if caller.Name == "" {
		return false
	}
	if mayUse(caller, p.Settings) {
		return true
	}
	isUsablePlugin := func(name string) bool {
		return strings.HasPrefix(name, p.Name+".") && access.MayUse(caller, name, p.Name)
	}
	return slices.ContainsFunc(slices.Concat(caller.Sources, caller.Tenancy.Sources), isUsablePlugin)
}

// countServer counts a source against a caller's max_servers, or returns why the caller may not connect to it.
func (s *setup) countServer(caller tool.Caller, source *catalog.Source) error {
	if source.Declared {
		return nil // it has no connection
	}
	return s.quota.take(caller, source.Name)
}

// sourceOf returns the caller's source that a tool's full name points to, or nil, and the source's own name for the
// tool. An error says that it cannot be known whether there is such a source.
func (s *setup) sourceOf(
	ctx context.Context, caller tool.Caller, name string, since time.Time, patience catalog.Patience,
) (_ *catalog.Source, short string, _ error) {
	sources := s.sources
	var inventoryErr error
	for _, provider := range s.providers {
		if provider.Owns(name) && mayUsePlugins(caller, provider) {
			sources, _, inventoryErr = provider.Sources(ctx, caller, since, patience)
		}
	}

	for _, source := range sources {
		short, ok := strings.CutPrefix(name, source.Prefix())
		if !ok || !mayUse(caller, source.Settings) {
			continue
		}
		if err := s.countServer(caller, source); err != nil {
			return nil, "", err
		}
		own, err := source.For(ctx, caller)
		return own, short, err
	}
	return nil, "", inventoryErr
}

// entryOf returns a tool as its source lists it after a given time, or nil. If the tool is missing, or waits for its
// owner to accept a change, a list that is more than a moment old is not believed.
func (s *setup) entryOf(ctx context.Context, caller tool.Caller, name string, since time.Time) (*catalog.Entry, error) {
	var entry *catalog.Entry
	for _, since := range []time.Time{since, time.Now().Add(-maxAgeInDoubt)} {
		source, short, err := s.sourceOf(ctx, caller, name, since, forCalls)
		if source != nil {
			var listing *catalog.Listing
			listing, err = source.Fresh(ctx, since)
			entry = listing.Find(short)
		}
		inDoubt := entry == nil || entry.Changed
		if err != nil || !inDoubt {
			return entry, err
		}
	}
	return entry, nil
}

// notFound refuses a name that is no tool's, and suggests those of the caller's tools that are close to it.
func (b *Bridge) notFound(ctx context.Context, caller tool.Caller, name string) *tool.Error {
	s := b.setup.Load()
	all := s.survey(ctx, caller, time.Now().Add(-maxAge), forSearch)
	message := fmt.Sprintf("there is no tool named %q.", cut(name, 200))
	if near := catalog.Nearest(name, s.offered(all, caller)); len(near) > 0 {
		message += " Did you mean " + strings.Join(near, " or ") + "?"
	}
	return refusal(tool.NotFound, "%s Search once with knowledge_search. If that finds nothing, "+
		"tell the user that the tool isn't available; do not guess names.", message)
}

// outlook is what the policy makes of a tool before any arguments are known.
func (s *setup) outlook(caller tool.Caller, e *catalog.Entry) policy.Verdict {
	return s.decide(caller, e, actions.Call{Tool: e.Name})
}

func (s *setup) decide(caller tool.Caller, e *catalog.Entry, call actions.Call) policy.Verdict {
	return s.Policy.Decide(policy.Call{Caller: caller, Class: e.Class, Changed: e.Changed, Call: call})
}

// needsApproval reports whether any call to the tool may need approval.
func (s *setup) needsApproval(caller tool.Caller, e *catalog.Entry) *bool {
	return new(s.outlook(caller, e).Effect != policy.Allow)
}

// Rule returns what the owner says of a tool, without asking its source.
func (b *Bridge) Rule(name string) tool.Rule {
	s := b.setup.Load()
	for _, source := range s.sources {
		if short, ok := strings.CutPrefix(name, source.Prefix()); ok {
			return source.Rules().For(short)
		}
	}
	for _, provider := range s.providers {
		if plugin, short, ok := provider.Plugin(name); ok {
			return provider.Rules(plugin).For(short)
		}
	}
	return tool.Rule{}
}

// HasSource reports whether a tool's name points to any source or provider, whoever may use it.
func (b *Bridge) HasSource(name string) bool {
	return slices.ContainsFunc(b.setup.Load().Mounts, func(m Mount) bool {
		separator := ":"
		if m.Provider != nil {
			separator = "."
		}
		return strings.HasPrefix(name, m.Kind+":"+m.Name+separator)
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
