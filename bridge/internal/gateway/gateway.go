// Package gateway is the provider for a gateway that stands in front of many MCP
// servers, and whose inventory says which of them each user has enabled.
package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/drawbridge/drawbridge/bridge/gateway"
	"github.com/drawbridge/drawbridge/bridge/internal/upstream"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

const (
	maxInventory = 4 << 20
	maxPlugins   = 500
)

// Config says how to reach a gateway.
type Config struct {
	// Name is used in messages.
	Name string
	// Inventory is the URL that lists a user's plugins.
	Inventory string
	// Named are the plugins that the owner has rules for.
	Named  []string
	Client *web.Client
	// MaxReply is the most bytes in one message from a plugin.
	MaxReply int64
}

// A Gateway implements [tool.Provider].
type Gateway struct{ Config }

// New returns the provider for a gateway.
func New(config Config) Gateway { return Gateway{config} }

func (g Gateway) clientFor(caller tool.Caller) *web.Client {
	return g.Client.With(map[string]string{gateway.UserHeader: url.PathEscape(caller.Name), gateway.TenantHeader: url.PathEscape(caller.Tenant)})
}

var validID = regexp.MustCompile(`^[\w.-]{1,100}$`)

// Plugins implements [tool.Provider]. A plugin that cannot be used costs only itself.
func (g Gateway) Plugins(ctx context.Context, caller tool.Caller) (plugins []tool.Plugin, warnings []string, err error) {
	body, failure := g.clientFor(caller).Exchange(ctx, web.Request{URL: g.Inventory, MaxReply: maxInventory})
	if failure != nil {
		return nil, nil, fmt.Errorf("gateway %s %w", g.Name, failure)
	}
	type entry struct {
		ID, URL string
		Enabled bool
	}
	var inventory struct{ Plugins []entry }
	if json.Unmarshal(body, &inventory) != nil || inventory.Plugins == nil {
		return nil, nil, fmt.Errorf(`gateway %s did not answer with {"plugins": [{"id", "enabled", "url"}, ...]}: %.8000s`, g.Name, body)
	}
	for _, p := range inventory.Plugins {
		for _, name := range g.Named {
			listed := slices.ContainsFunc(inventory.Plugins, func(other entry) bool { return other.ID == name })
			if !listed && validID.MatchString(p.ID) && levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(p.ID)) <= max(1, len(name)/4) {
				warnings = append(warnings, fmt.Sprintf("the rules for %q match no plugin of gateway %s, so they have no effect; did you mean %q?", name, g.Name, p.ID))
			}
		}
		address, err := web.SameOrigin(g.Inventory, p.URL)
		switch {
		case !p.Enabled:
			continue
		case !validID.MatchString(p.ID):
			err = fmt.Errorf("an id must match %s", validID)
		case len(plugins) == maxPlugins:
			err = fmt.Errorf("a user may have at most %d", maxPlugins)
		case slices.ContainsFunc(plugins, func(other tool.Plugin) bool { return other.Name == p.ID }):
			err = errors.New("it is listed twice")
		}
		if err == nil {
			plugins = append(plugins, tool.Plugin{Name: p.ID, Address: withoutUser(address)})
		} else if len(warnings) < 20 {
			warnings = append(warnings, fmt.Sprintf("the plugin %.100q of gateway %s is left out: %v", p.ID, g.Name, err))
		}
	}
	return plugins, warnings, nil
}

// withoutUser keeps a password in the inventory's URL out of what is stored.
func withoutUser(address string) string {
	u, _ := url.Parse(address) // SameOrigin has parsed it
	u.User = nil
	return u.String()
}

// Open implements [tool.Provider].
func (g Gateway) Open(caller tool.Caller, p tool.Plugin) tool.Source {
	name := g.Name + "." + p.Name
	return plugin{upstream.New(upstream.Config{Name: name, URL: p.Address, Client: g.clientFor(caller), MaxReply: g.MaxReply}), name}
}

type plugin struct {
	*upstream.Server
	name string
}

// List takes an empty list as a sign that the gateway has not yet reached the plugin.
func (p plugin) List(ctx context.Context) ([]tool.Definition, []string, error) {
	tools, warnings, err := p.Server.List(ctx)
	if err == nil && len(tools) == 0 {
		err = fmt.Errorf("server %s lists no tools: %w", p.name, tool.ErrCold)
	}
	return tools, warnings, err
}
