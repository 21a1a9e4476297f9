package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A Provider keeps each caller's inventory of plugins, and a source for each.
// A plugin's source is named "<provider>.<plugin>".
type Provider struct {
	Settings
	provider tool.Provider

	mu       sync.Mutex
	rules    func(plugin string) tool.Rules
	users    map[string]*user
	stopping sync.WaitGroup
	stopped  bool
}

type user struct {
	feed    feed[inventory]
	sources map[string]*Source // by plugin
}

type inventory struct {
	Plugins  []tool.Plugin `json:"plugins"`
	Warnings []string      `json:"warnings,omitempty"`
}

// NewProvider connects to nothing.
func NewProvider(provider tool.Provider, settings Settings, rules func(plugin string) tool.Rules) *Provider {
	return &Provider{Settings: settings, provider: provider, rules: rules, users: map[string]*user{}}
}

// Plugin splits the full name of one of the provider's tools.
func (p *Provider) Plugin(name string) (plugin, short string, ok bool) {
	rest, ours := strings.CutPrefix(name, p.Kind+":"+p.Name+".")
	plugin, short, ok = strings.Cut(rest, ":")
	return plugin, short, ok && ours
}

// Rules returns the owner's rules for a plugin.
func (p *Provider) Rules(plugin string) tool.Rules {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rules(plugin)
}

// SetRules applies other rules from the next call on.
func (p *Provider) SetRules(rules func(plugin string) tool.Rules) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = rules
	for _, u := range p.users {
		for plugin, source := range u.sources {
			source.SetRules(rules(plugin))
		}
	}
}

func ownerOf(caller tool.Caller) string { return fmt.Sprintf("%q %q", caller.Tenant, caller.Name) }

func (p *Provider) user(caller tool.Caller) *user {
	p.mu.Lock()
	defer p.mu.Unlock()
	owner := ownerOf(caller)
	if p.users[owner] == nil {
		u := &user{sources: map[string]*Source{}, feed: feed[inventory]{label: "gateway " + p.Name, timeout: p.Timeout, memory: p.Memory,
			kind: "plugins/1", key: actions.Digest(fmt.Appendf(nil, "%q %s %q", p.Name, owner, p.Destination))}}
		u.feed.fetch = func(ctx context.Context) (*inventory, error) {
			plugins, warnings, err := p.provider.Plugins(ctx, caller)
			slices.SortFunc(plugins, func(a, b tool.Plugin) int { return strings.Compare(a.Name, b.Name) })
			for i, warning := range warnings {
				warnings[i] = p.redactText(warning)
			}
			return &inventory{plugins, warnings}, err
		}
		if u.feed.start(); p.stopped {
			u.feed.stop()
		}
		p.users[owner] = u
	}
	return p.users[owner]
}

// Sources returns a caller's sources, from the newest inventory that patience allows, and why there is none better.
func (p *Provider) Sources(ctx context.Context, caller tool.Caller, since time.Time, patience Patience) (sources []*Source, warnings []string, err error) {
	u := p.user(caller)
	_, err = u.feed.best(ctx, since, patience)
	p.mu.Lock()
	defer p.mu.Unlock()
	latest := u.feed.last()
	if latest == nil || p.stopped {
		return nil, nil, err
	}
	before := u.sources
	u.sources = map[string]*Source{}
	for _, plugin := range latest.Plugins {
		settings := p.Settings
		settings.Name, settings.Group, settings.Owner = p.Name+"."+plugin.Name, p.Name, ownerOf(caller)
		settings.Destination += "\n" + plugin.Address
		source := before[plugin.Name]
		if source != nil && source.Destination == settings.Destination {
			delete(before, plugin.Name)
		} else {
			source = NewSource(p.provider.Open(caller, plugin), settings, p.rules(plugin.Name))
		}
		u.sources[plugin.Name], sources = source, append(sources, source)
	}
	for _, gone := range before {
		p.stopping.Go(gone.Stop)
	}
	return sources, latest.Warnings, err
}

// Stop stops every caller's sources.
func (p *Provider) Stop() {
	p.mu.Lock()
	p.stopped = true
	for _, u := range p.users {
		p.stopping.Go(u.feed.stop)
		for _, source := range u.sources {
			p.stopping.Go(source.Stop)
		}
	}
	p.mu.Unlock()
	p.stopping.Wait()
}
