// Package gateway is the provider for a gateway that stands in front of many MCP
// servers, and whose inventory says which of them each user has enabled.
//
// Every request names the user that it is for, and goes only to the origin that the owner gave. A [Gateway] keeps no
// state, and is safe for concurrent use.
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
	// maxWarnings is the number of warnings from which a plugin that is left out gets none.
	maxWarnings = 20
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

// clientFor returns a client whose requests name the caller.
func (g Gateway) clientFor(caller tool.Caller) *web.Client {
	return g.Client.With(map[string]string{
		gateway.UserHeader:   url.PathEscape(caller.Name),
		gateway.TenantHeader: url.PathEscape(caller.Tenant),
	})
}

// An entry is a plugin as the inventory lists it.
type entry struct {
	ID, URL string
	Enabled bool
}

var validID = regexp.MustCompile(`^[\w.-]{1,100}$`)

// Plugins implements [tool.Provider]. A plugin that cannot be used costs only itself.
func (g Gateway) Plugins(
	ctx context.Context, caller tool.Caller,
) (plugins []tool.Plugin, warnings []string, err error) {
	inventory, err := g.inventory(ctx, caller)
	if err != nil {
		return nil, nil, err
	}
	for _, e := range inventory {
		warnings = append(warnings, g.misspellingsOf(e.ID, inventory)...)
		if !e.Enabled {
			continue
		}
		plugin, err := g.admit(e, plugins)
		if err == nil {
			plugins = append(plugins, plugin)
		} else if len(warnings) < maxWarnings {
			warning := fmt.Sprintf("the plugin %.100q of gateway %s is left out: %v", e.ID, g.Name, err)
			warnings = append(warnings, warning)
		}
	}
	return plugins, warnings, nil
}

func (g Gateway) inventory(ctx context.Context, caller tool.Caller) ([]entry, error) {
	body, failure := g.clientFor(caller).Exchange(ctx, web.Request{URL: g.Inventory, MaxReply: maxInventory})
	if failure != nil {
		return nil, fmt.Errorf("gateway %s %w", g.Name, failure)
	}
	var reply struct{ Plugins []entry }
	if json.Unmarshal(body, &reply) != nil || reply.Plugins == nil {
		return nil, fmt.Errorf(`gateway %s did not answer with {"plugins": [{"id", "enabled", "url"}, ...]}: %.8000s`,
			g.Name, body)
	}
	return reply.Plugins, nil
}

// misspellingsOf returns a warning for each name in the owner's rules that is no plugin's, and is close to an id.
func (g Gateway) misspellingsOf(id string, inventory []entry) (warnings []string) {
	for _, name := range g.Named {
		isListed := slices.ContainsFunc(inventory, func(e entry) bool { return e.ID == name })
		if isListed || !validID.MatchString(id) {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(id))
		if distance <= max(1, len(name)/4) {
			warnings = append(warnings, fmt.Sprintf("the rules for %q match no plugin of gateway %s, "+
				"so they have no effect; did you mean %q?", name, g.Name, id))
		}
	}
	return warnings
}

// admit returns the plugin for an entry, or why it cannot join those that have been admitted.
func (g Gateway) admit(e entry, admitted []tool.Plugin) (tool.Plugin, error) {
	switch {
	case !validID.MatchString(e.ID):
		return tool.Plugin{}, fmt.Errorf("an id must match %s", validID)
	case len(admitted) == maxPlugins:
		return tool.Plugin{}, fmt.Errorf("a user may have at most %d", maxPlugins)
	case slices.ContainsFunc(admitted, func(other tool.Plugin) bool { return other.Name == e.ID }):
		return tool.Plugin{}, errors.New("it is listed twice")
	}
	address, err := web.SameOrigin(g.Inventory, e.URL)
	if err != nil {
		return tool.Plugin{}, err
	}
	return tool.Plugin{Name: e.ID, Address: withoutUser(address)}, nil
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
	server := upstream.New(upstream.Config{
		Name:     name,
		URL:      p.Address,
		Client:   g.clientFor(caller),
		MaxReply: g.MaxReply,
	})
	return plugin{Server: server, name: name}
}

// A plugin is an MCP server behind a gateway.
type plugin struct {
	*upstream.Server
	name string
}

// List takes an empty list as a sign that the gateway has not yet reached the plugin.
func (p plugin) List(ctx context.Context) ([]tool.Definition, []string, error) {
	tools, warnings, err := p.Server.List(ctx)
	isOwn := func(def tool.Definition) bool { return !def.IsForResources() }
	if err == nil && !slices.ContainsFunc(tools, isOwn) {
		err = fmt.Errorf("server %s lists no tools: %w", p.name, tool.ErrCold)
	}
	return tools, warnings, err
}
