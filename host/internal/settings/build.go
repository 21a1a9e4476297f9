package settings

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/source"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/accounts"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/notify"
	"github.com/drawbridge/drawbridge/host/internal/observe"
)

// build resolves a config, and makes its sources without connecting to them. If the config is too faulty for that,
// the bridge's part still has the secrets to redact.
func (m *Manager) build(cfg config.Config) (*Settings, bridge.Config) {
	resolved, resolveErr := cfg.Resolve(m.secretLookup(cfg))
	knowledge, knowledgeErr := cfg.ReadKnowledge()
	patterns, patternErr := cfg.Patterns()
	policy, policyErr := cfg.CompiledPolicy()

	settings := &Settings{
		Config:   cfg,
		Unusable: errors.Join(resolveErr, knowledgeErr, patternErr, policyErr),
		Mounted:  resolved.Sound && errors.Join(knowledgeErr, patternErr, policyErr) == nil,
	}
	for _, path := range slices.Sorted(maps.Keys(resolved.Missing)) {
		missing := resolved.Missing[path]
		settings.missing = errors.Join(settings.missing, missing)
		if !isOfSource(path) {
			settings.MissingElsewhere = append(settings.MissingElsewhere, missing.Error())
		}
	}

	sources := bridge.Config{Secrets: resolved.Secrets, Patterns: patterns, Policy: policy}
	var issuer *auth.Issuer
	if settings.Mounted {
		b := builder{
			config:    cfg,
			resolved:  resolved,
			maxResult: int64(cfg.HighestLimits().Result),
			bridge:    m.bridge,
			keeper:    m.keeper,
		}
		issuer = b.issuer()
		settings.Recipients = b.recipients()
		sources.Knowledge = knowledge
		sources.Mounts = b.mounts(m.functions)
		sources.Embedder = b.embedder(m.notice)
		settings.SignIns = signInsOf(sources.Mounts)
	}
	settings.People = auth.NewPeople(cfg, m.store, issuer)
	settings.HasSeveralAgents = settings.People.HasSeveralAgents()
	settings.MissingElsewhere = append(settings.MissingElsewhere, settings.People.Lacking()...)
	return settings, sources
}

// isOfSource reports whether a path in the config, such as servers.crm, is that of a source of tools.
func isOfSource(path string) bool {
	section, _, _ := strings.Cut(path, ".")
	return slices.Contains([]string{"servers", "gateways", "http", "openapi", "cli", "workspaces"}, section)
}

// A builder makes the parts of a config that talk to the outside. It leaves out any that lacks a secret.
type builder struct {
	config   config.Config
	resolved config.Resolved
	// maxResult is the highest result limit of any profile.
	maxResult int64
	bridge    *bridge.Bridge
	keeper    *accounts.Keeper
}

// webOptions are for the config's entry at a path.
func webOptions(path string, access config.Access) web.Options {
	return web.Options{
		Headers: access.Headers,
		OAuth:   access.OAuth,
		TLS:     access.TLS,
		Guard:   web.Guard{Allow: access.AllowAddresses, Key: path + ".allow_addresses"},
	}
}

// client returns the client of the config's entry at a path. The bridge redacts any token that it fetches.
func (b builder) client(path string, access config.Access) *web.Client {
	options := webOptions(path, access)
	options.OnToken = func(token string) { b.bridge.Conceal(path, token) }
	return web.New(options)
}

func (b builder) issuer() *auth.Issuer {
	const path = "serve.oidc"
	if b.config.Serve.OIDC == nil || b.resolved.Missing[path] != nil {
		return nil
	}
	oidc := *b.config.Serve.OIDC
	oidc.ClientSecret = b.resolved.OIDCSecret
	return auth.NewIssuer(oidc, web.New(webOptions(path, b.resolved.OIDCAccess)))
}

// recipients includes those that lack a secret, with no client, so that their notices are queued all the same.
func (b builder) recipients() (recipients []notify.Recipient) {
	add := func(path string, to notify.Recipient) {
		if b.resolved.Missing[path] == nil {
			to.Client = b.client(path, to.Access)
		}
		recipients = append(recipients, to)
	}
	for name, to := range b.resolved.Notify {
		add("review.notify."+name, notify.Recipient{Name: name, Recipient: to})
	}
	for name, to := range b.resolved.AuditNotify {
		add("audit.notify."+name, notify.Recipient{Name: name, Recipient: to, GetsCheckpoints: true})
	}
	return recipients
}

func (b builder) embedder(progress func(step string)) bridge.Embedder {
	const path = "embeddings"
	embeddings := b.resolved.Embeddings
	if embeddings == nil || b.resolved.Missing[path] != nil {
		return nil
	}
	if b.config.Embeddings.URL == "" {
		return source.LocalEmbeddings(embeddings.Model, b.resolved.ModelFolder, progress)
	}
	return source.Embeddings(b.client(path, embeddings.Access), embeddings.URL, embeddings.Model)
}

func (m *Manager) notice(text string) { m.log.Log(context.Background(), observe.LevelNotice, text) }
