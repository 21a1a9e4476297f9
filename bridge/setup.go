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

// A setup is one Config in force. It never changes, but for its views and seats.
type setup struct {
	Config
	sources   []*catalog.Source
	providers []*catalog.Provider
	// connections has each of those, by its mount.
	connections map[mountKey]interface{ Stop() }
	semantic    *search.Semantic // nil without an embedder
	views       views
	seats       seats
}

type mountKey struct {
	kind, name, connection string
	timeout                time.Duration
}

// Configure puts a config in force, from the next call on. The bridge owns its
// sources, and connects to each when first needed. Calls under way end on their old connections.
func (b *Bridge) Configure(config Config) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A secret that the config drops may still come back in an answer.
	b.secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(b.secrets, config.Secrets))))
	b.setRedactor(config.Patterns)

	old, s := b.setup.Load(), &setup{Config: config, connections: map[mountKey]interface{ Stop() }{}}
	for _, m := range config.Mounts {
		key := mountKey{m.Kind, m.Name, m.Connection, cmp.Or(m.StartTimeout, 30*time.Second)}
		kept := old.connections[key]
		if m.Connection == "" {
			kept = nil
		}
		s.connections[key] = s.mount(m, kept, catalog.Settings{Kind: m.Kind, Name: m.Name, Destination: m.Destination,
			Timeout: key.timeout, Declared: m.Declared, Memory: b.store, Warn: b.warn,
			Redact: func(text []byte) []byte { return b.redactor.Load().SecretsOnly().JSON(text) }})
	}
	slices.SortFunc(s.sources, func(a, b *catalog.Source) int { return cmp.Compare(a.Name, b.Name) })
	if config.Embedder != nil {
		s.semantic = search.NewSemantic(config.Embedder, b.store)
	}
	b.setup.Store(s)

	for key, connection := range old.connections {
		if s.connections[key] != connection {
			b.stopping.Go(connection.Stop)
		}
	}
	if old.semantic != nil {
		b.stopping.Go(old.semantic.Stop)
	}
	for _, warning := range config.Knowledge.Warnings {
		if !slices.Contains(old.Knowledge.Warnings, warning) {
			b.warn(warning)
		}
	}
}

func (s *setup) mount(m Mount, kept any, settings catalog.Settings) interface{ Stop() } {
	unreviewed := s.Policy.Allowed()
	if m.Provider != nil {
		rulesOf := func(plugin string) tool.Rules {
			rules := m.PluginRules(plugin)
			rules.Unreviewed = unreviewed
			return rules
		}
		provider, ok := kept.(*catalog.Provider)
		if !ok {
			provider = catalog.NewProvider(m.Provider, settings, rulesOf)
		}
		provider.SetRules(rulesOf)
		s.providers = append(s.providers, provider)
		return provider
	}
	if !m.Declared {
		m.Rules.Unreviewed = unreviewed
	}
	source, ok := kept.(*catalog.Source)
	if !ok {
		source = catalog.NewSource(m.Source, settings, m.Rules)
	}
	source.SetRules(m.Rules)
	s.sources = append(s.sources, source)
	return source
}
