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

// A user is what a provider keeps for one caller.
type user struct {
	feed    feed[inventory]
	sources map[string]*Source // by plugin
}

// An inventory is the plugins that one caller has enabled, by name.
type inventory struct {
	Plugins  []tool.Plugin `json:"plugins"`
	Warnings []string      `json:"warnings,omitempty"`
}

// NewProvider takes a provider over, and connects to nothing.
func NewProvider(provider tool.Provider, settings Settings, rules func(plugin string) tool.Rules) *Provider {
	return &Provider{Settings: settings, provider: provider, rules: rules, users: map[string]*user{}}
}

// Plugin splits the full name of one of the provider's tools.
func (p *Provider) Plugin(name string) (plugin, short string, ok bool) {
	rest, ours := strings.CutPrefix(name, p.Kind+":"+p.Name+".")
	plugin, short, ok = strings.Cut(rest, ":")
	return plugin, short, ok && ours
}

// Owns reports whether a tool's full name points to one of the provider's plugins.
func (p *Provider) Owns(name string) bool {
	_, _, ok := p.Plugin(name)
	return ok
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

// user returns what is kept for a caller, and makes that on first use.
func (p *Provider) user(caller tool.Caller) *user {
	p.mu.Lock()
	defer p.mu.Unlock()
	owner := ownerOf(caller)
	if u := p.users[owner]; u != nil {
		return u
	}

	u := &user{sources: map[string]*Source{}}
	u.feed = feed[inventory]{
		label:   "gateway " + p.Name,
		timeout: p.Timeout,
		fetch:   func(ctx context.Context) (*inventory, error) { return p.fetch(ctx, caller) },
		memory:  p.Memory,
		kind:    "plugins/1",
		key:     actions.Digest(fmt.Appendf(nil, "%q %s %q", p.Name, owner, p.Destination)),
	}
	u.feed.start()
	if p.stopped {
		u.feed.stop()
	}
	p.users[owner] = u
	return u
}

func (p *Provider) fetch(ctx context.Context, caller tool.Caller) (*inventory, error) {
	plugins, warnings, err := p.provider.Plugins(ctx, caller)
	slices.SortFunc(plugins, func(a, b tool.Plugin) int { return strings.Compare(a.Name, b.Name) })
	for i, warning := range warnings {
		warnings[i] = p.redactText(warning)
	}
	return &inventory{Plugins: plugins, Warnings: warnings}, err
}

// Sources returns a caller's sources, from the newest inventory that patience allows, and why there is none better.
func (p *Provider) Sources(
	ctx context.Context, caller tool.Caller, since time.Time, patience Patience,
) (sources []*Source, warnings []string, err error) {
	u := p.user(caller)
	_, err = u.feed.best(ctx, since, patience)

	// The inventory is read under the lock, so that an older one never replaces the sources of a newer one.
	p.mu.Lock()
	defer p.mu.Unlock()
	latest := u.feed.last()
	if latest == nil || p.stopped {
		return nil, nil, err
	}
	return p.updateSources(u, caller, latest.Plugins), latest.Warnings, err
}

// updateSources gives a user a source for each plugin, and stops those that are gone or have moved.
// The caller holds p.mu.
func (p *Provider) updateSources(u *user, caller tool.Caller, plugins []tool.Plugin) (sources []*Source) {
	leftOver := u.sources
	u.sources = map[string]*Source{}
	for _, plugin := range plugins {
		settings := p.pluginSettings(caller, plugin)
		source := leftOver[plugin.Name]
		if source != nil && source.Destination == settings.Destination {
			delete(leftOver, plugin.Name)
		} else {
			source = NewSource(p.provider.Open(caller, plugin), settings, p.rules(plugin.Name))
		}
		u.sources[plugin.Name] = source
		sources = append(sources, source)
	}
	for _, gone := range leftOver {
		p.stopping.Go(gone.Stop)
	}
	return sources
}

func (p *Provider) pluginSettings(caller tool.Caller, plugin tool.Plugin) Settings {
	settings := p.Settings
	settings.Name = p.Name + "." + plugin.Name
	settings.Group = p.Name
	settings.Owner = ownerOf(caller)
	settings.Destination += "\n" + plugin.Address
	return settings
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
