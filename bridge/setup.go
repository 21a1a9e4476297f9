package bridge

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/search"
	"github.com/drawbridge/drawbridge/bridge/knowledge"
	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A Mount puts a source, or a provider of sources, behind the bridge.
type Mount struct {
	// Kind and Name make its tools "<kind>:<name>:<tool>". Neither may hold ":".
	Kind, Name string
	// Exactly one of these is set. A provider's tools are "<kind>:<name>.<plugin>:<tool>".
	Source   tool.Source
	Provider tool.Provider
	// Rules are for a Source, and PluginRules for a Provider.
	Rules       tool.Rules
	PluginRules func(plugin string) tool.Rules

	// Accounts, if not nil, gives those who have signed in a source of their own, in place of Source. That is closed
	// once it has gone unused for IdleTimeout. Zero means five minutes.
	Accounts    tool.Accounts
	IdleTimeout time.Duration

	// Destination says where calls go. An approval is void once it changes.
	Destination string
	// Connection stands for all that went into making the source, credentials too. While
	// it is the same and not empty, a new config keeps the old source and its connection.
	Connection string
	// Declared says that the owner wrote the source's definitions.
	Declared bool
	// StartTimeout bounds connecting and listing. Zero means 30 seconds.
	StartTimeout time.Duration
}

// An Embedder turns texts into vectors, for search by meaning.
type Embedder = search.Embedder

// A Config is all that an owner sets.
type Config struct {
	Mounts []Mount
	// Secrets are values to redact wherever they turn up.
	Secrets []string
	// Patterns are more shapes to redact.
	Patterns  []*regexp.Regexp
	Policy    policy.Policy
	Knowledge knowledge.Base
	// Embedder may be nil.
	Embedder Embedder
}

const (
	defaultStartTimeout = 30 * time.Second
	defaultIdleTimeout  = 5 * time.Minute
)

// A setup is one Config in force. Only its views and its quota change, each under a lock of its own.
type setup struct {
	Config
	sources   []*catalog.Source // by name
	providers []*catalog.Provider
	// connections has each of those sources and providers, by its mount.
	connections map[mountKey]connection
	semantic    *search.Semantic // nil without an embedder
	views       views
	quota       serverQuota
}

// A connection is a [*catalog.Source] or a [*catalog.Provider].
type connection interface{ Stop() }

// A mountKey is the same for two mounts if the second can take over the connection of the first.
type mountKey struct {
	kind, name, connection string
	timeout                time.Duration
}

// Configure puts a config in force, from the next call on. The bridge owns its
// sources, and connects to each when first needed. Calls under way end on their old connections.
func (b *Bridge) Configure(config Config) {
	b.mu.Lock()
	defer b.mu.Unlock()

	// The old secrets are kept, since one that the config drops may still come back in an answer.
	secrets := slices.Concat(b.secrets, config.Secrets)
	slices.Sort(secrets)
	b.secrets = slices.Compact(secrets)
	b.setRedactor(config.Patterns)

	old := b.setup.Load()
	next := b.newSetup(config, old)
	b.setup.Store(next)
	b.stopDropped(old, next)

	for _, warning := range config.Knowledge.Warnings {
		if !slices.Contains(old.Knowledge.Warnings, warning) {
			b.warn(warning)
		}
	}
}

// newSetup mounts a config's sources, and takes over those of the old setup whose connections are the same.
func (b *Bridge) newSetup(config Config, old *setup) *setup {
	s := &setup{Config: config, connections: map[mountKey]connection{}}
	for _, m := range config.Mounts {
		settings := b.settingsOf(m)
		key := mountKey{kind: m.Kind, name: m.Name, connection: m.Connection, timeout: settings.Timeout}
		var kept connection
		if m.Connection != "" {
			kept = old.connections[key]
		}
		if m.Provider != nil {
			s.connections[key] = s.mountProvider(m, kept, settings)
		} else {
			s.connections[key] = s.mountSource(m, kept, settings)
		}
	}
	slices.SortFunc(s.sources, func(a, b *catalog.Source) int { return cmp.Compare(a.Name, b.Name) })

	if config.Embedder != nil {
		s.semantic = search.NewSemantic(config.Embedder, b.store)
	}
	return s
}

func (b *Bridge) settingsOf(m Mount) catalog.Settings {
	return catalog.Settings{
		Kind:        m.Kind,
		Name:        m.Name,
		Destination: m.Destination,
		Timeout:     cmp.Or(m.StartTimeout, defaultStartTimeout),
		Accounts:    m.Accounts,
		IdleTimeout: cmp.Or(m.IdleTimeout, defaultIdleTimeout),
		Declared:    m.Declared,
		Memory:      b.store,
		Warn:        b.warn,
		Redact:      func(text []byte) []byte { return b.redactor.Load().SecretsOnly().JSON(text) },
	}
}

func (s *setup) mountProvider(m Mount, kept connection, settings catalog.Settings) *catalog.Provider {
	unreviewed := s.Policy.Allowed()
	rulesOf := func(plugin string) tool.Rules {
		rules := m.PluginRules(plugin)
		rules.Unreviewed = unreviewed
		return rules
	}
	provider, isKept := kept.(*catalog.Provider)
	if !isKept {
		provider = catalog.NewProvider(m.Provider, settings, rulesOf)
	}
	provider.SetRules(rulesOf)
	s.providers = append(s.providers, provider)
	return provider
}

func (s *setup) mountSource(m Mount, kept connection, settings catalog.Settings) *catalog.Source {
	if !m.Declared {
		m.Rules.Unreviewed = s.Policy.Allowed()
	}
	source, isKept := kept.(*catalog.Source)
	if !isKept {
		source = catalog.NewSource(m.Source, settings, m.Rules)
	}
	source.SetRules(m.Rules)
	s.sources = append(s.sources, source)
	return source
}

// stopDropped starts to stop what the next setup did not take over. [Bridge.Close] waits for that to end.
func (b *Bridge) stopDropped(old, next *setup) {
	for key, c := range old.connections {
		if next.connections[key] != c {
			b.stopping.Go(c.Stop)
		}
	}
	if old.semantic != nil {
		b.stopping.Go(old.semantic.Stop)
	}
}
