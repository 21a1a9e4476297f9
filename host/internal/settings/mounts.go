package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/source"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
)

// mounts returns every source of tools. A source that lacks a secret or a variable is mounted closed.
func (b builder) mounts(functions []Function) []bridge.Mount {
	byPath := map[string]bridge.Mount{}
	for name, server := range b.resolved.Servers {
		byPath["servers."+name] = b.server(name, server)
	}
	for name, gateway := range b.resolved.Gateways {
		byPath["gateways."+name] = b.gateway(name, gateway)
	}
	for name, service := range b.resolved.OpenAPI {
		byPath["openapi."+name] = b.openAPI(name, service)
	}
	for name, workspace := range b.resolved.Workspaces {
		byPath["workspaces."+name] = b.workspace(name, workspace)
	}
	for path, declared := range b.declaredSources(functions) {
		declared.mount.Source = source.Declared(declared.tools)
		byPath[path] = declared.mount
	}

	var mounts []bridge.Mount
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		mount := byPath[path]
		if why := b.missingAt(path); why != nil {
			mount = bridge.Mount{Kind: mount.Kind, Name: mount.Name, Declared: true, Source: source.Closed(why)}
		}
		mounts = append(mounts, mount)
	}
	return mounts
}

// missingAt returns what the source at a path in the config lacks, or nil.
func (b builder) missingAt(sourcePath string) (why error) {
	for _, path := range slices.Sorted(maps.Keys(b.resolved.Missing)) {
		if path == sourcePath || strings.HasPrefix(path, sourcePath+".tools.") {
			why = errors.Join(why, b.resolved.Missing[path])
		}
	}
	return why
}

// maxReply allows for a server that sends its result twice: as structured content, and escaped as text.
func (b builder) maxReply() int64 { return 3*b.maxResult + 1<<20 }

// connection returns a digest of all that goes into a connection. The owner's rules must not be among the parts, so
// that a new rule needs no new connection.
func (b builder) connection(parts ...any) string {
	data, _ := json.Marshal([]any{parts, b.maxResult}) // strings and numbers cannot fail
	return actions.Digest(data)
}

func (b builder) server(name string, server config.Server) bridge.Mount {
	path := "servers." + name
	destination := b.resolved.Destinations[path]
	withoutRules := server
	withoutRules.Rules = tool.Rules{}
	mount := bridge.Mount{
		Kind:         "mcp",
		Name:         name,
		Rules:        server.Rules,
		StartTimeout: server.StartTimeout,
		Destination:  destination,
		Connection:   b.connection(withoutRules, destination),
	}
	if server.URL == "" {
		mount.Source = source.MCP(source.MCPConfig{
			Name:        name,
			Command:     server.Command,
			Args:        server.Args,
			Env:         server.Env,
			Dir:         server.Dir,
			IdleTimeout: server.IdleTimeout,
			MaxReply:    b.maxReply(),
		})
		return mount
	}

	mount.IdleTimeout = server.IdleTimeout
	remote := source.MCPConfig{Name: name, URL: server.URL, SSE: server.Transport == config.SSE, MaxReply: b.maxReply()}
	return b.withAccess(mount, path, server.URL, server.Access, func(client *web.Client) tool.Source {
		own := remote
		own.Client = client
		return source.MCP(own)
	})
}

func (b builder) gateway(name string, gateway config.Gateway) bridge.Mount {
	path := "gateways." + name
	destination := b.resolved.Destinations[path]
	plugins := slices.Sorted(maps.Keys(gateway.Plugins))
	return bridge.Mount{
		Kind:         "mcp",
		Name:         name,
		PluginRules:  gateway.Rules,
		StartTimeout: gateway.StartTimeout,
		Destination:  destination,
		Connection:   b.connection(gateway.Inventory, gateway.Access, destination, plugins),
		Provider: source.Gateway(source.GatewayConfig{
			Name:      name,
			Inventory: gateway.Inventory,
			Named:     plugins,
			Client:    b.client(path, gateway.Access),
			MaxReply:  b.maxReply(),
		}),
	}
}

// workspace keeps the host's own files out of reach, wherever those lie.
func (b builder) workspace(name string, workspace config.Workspace) bridge.Mount {
	rules := workspace.Rules
	rules.Tools = map[string]tool.Rule{}
	maps.Copy(rules.Tools, workspace.Tools)
	for _, read := range source.WorkspaceReads() {
		rule := rules.Tools[read]
		rule.Class = cmp.Or(rule.Class, tool.ReadOnly)
		rules.Tools[read] = rule
	}
	private := []string{b.config.State, b.config.File(), b.config.Secrets.KeyFile}
	private = append(private, b.resolved.PrivateFiles...)
	return bridge.Mount{
		Kind:        "workspace",
		Name:        name,
		Declared:    true,
		Rules:       rules,
		Destination: b.resolved.Destinations["workspaces."+name],
		Source:      source.Workspace(workspace.Path, workspace.Exclude, private),
	}
}
