package host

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
	"github.com/drawbridge/drawbridge/host/internal/notify"
)

// A Function is a tool written in Go. Scripts call it as "go:<Source>:<Name>", through the same gate as any other.
type Function struct {
	Source, Name string
	// Declaration describes it. Unless that gives it a class, it is gated.
	config.Declaration
	// Version, if it changes, voids the approvals that were given before.
	Version string
	Call    source.Func
}

func checkFunctions(functions []Function) error {
	for i, f := range functions {
		twice := slices.ContainsFunc(functions[:i], func(g Function) bool { return g.Source == f.Source && g.Name == f.Name })
		badClass := f.Class != "" && !slices.Contains(f.Class.Choices(), string(f.Class))
		badSchema := slices.ContainsFunc([]config.Schema{f.InputSchema, f.OutputSchema}, func(s config.Schema) bool { return s != nil && !json.Valid(s) })
		if f.Source == "" || strings.Contains(f.Source, ":") || f.Name == "" || f.Call == nil || twice || badClass || badSchema || f.Key().Meta != "" {
			return actions.Errorf(ErrInvalid, `the function go:%s:%s needs a Source without ":", a Name of its own, a Call, schemas that are JSON, `+
				`a known class if any, and any effect key in an argument`, f.Source, f.Name)
		}
	}
	return nil
}

// settingsOf makes a config's sources, unconnected. If it cannot, the bridge still gets the secrets.
func (h *Host) settingsOf(cfg config.Config) (*settings, bridge.Config) {
	r, resolveErr := cfg.Resolve(h.secretSource(cfg))
	base, knowledgeErr := cfg.ReadKnowledge()
	patterns, patternErr := cfg.Patterns()
	rules, policyErr := cfg.CompiledPolicy()
	s := &settings{Config: cfg, people: peopleOf(cfg, h.store), unusable: errors.Join(resolveErr, knowledgeErr, patternErr, policyErr)}
	agents := slices.DeleteFunc(slices.Collect(maps.Keys(cfg.Identities)), func(name string) bool { return !s.people.has(name, tool.Viewer, tool.Operator, tool.Admin) })
	s.competing = len(agents) > 1 || cfg.Serve.OIDC != nil
	for _, at := range slices.Sorted(maps.Keys(r.Missing)) {
		s.missing = errors.Join(s.missing, r.Missing[at])
		if !isOfSource(at) {
			s.missingElsewhere = append(s.missingElsewhere, r.Missing[at].Error())
		}
	}
	s.mounted = r.Sound && errors.Join(knowledgeErr, patternErr, policyErr) == nil
	out := bridge.Config{Secrets: r.Secrets, Patterns: patterns, Policy: rules}
	if !s.mounted {
		return s, out
	}
	if o := cfg.Serve.OIDC; o != nil && r.Missing["serve.oidc"] == nil {
		s.issuer = newIssuer(*o, web.New(webOptions("serve.oidc", r.OIDCAccess)))
		s.issuer.ClientSecret = r.OIDCSecret
	}
	m := mounter{r, int64(cfg.HighestLimits().Result), h.bridge}
	for name, to := range r.Notify {
		if at := "review.notify." + name; r.Missing[at] == nil {
			s.recipients = append(s.recipients, notify.Recipient{Name: name, Recipient: to, Client: m.client(at, to.Access)})
		}
	}
	out.Knowledge, out.Mounts = base, slices.Concat(m.servers(), m.gateways(), m.declared(h.functions), m.workspaces(cfg))
	for i, mount := range out.Mounts {
		out.Mounts[i] = m.closedIfMissing(mount)
	}
	if e := r.Embeddings; e != nil && r.Missing["embeddings"] == nil {
		out.Embedder = source.Embeddings(m.client("embeddings", e.Access), e.URL, e.Model)
	}
	return s, out
}

// isOfSource reports whether a path in the config is that of a source of tools.
func isOfSource(at string) bool {
	section, _, _ := strings.Cut(at, ".")
	return slices.Contains([]string{"servers", "gateways", "http", "cli", "workspaces"}, section)
}

type mounter struct {
	config.Resolved
	maxResult int64
	bridge    *bridge.Bridge
}

// webOptions are for the config's entry at a path.
func webOptions(at string, a config.Access) web.Options {
	return web.Options{Headers: a.Headers, OAuth: a.OAuth, Guard: web.Guard{Allow: a.AllowAddresses, Key: at + ".allow_addresses"}}
}

func (m mounter) client(at string, a config.Access) *web.Client {
	options := webOptions(at, a)
	options.OnToken = func(token string) { m.bridge.Conceal(at, token) }
	return web.New(options)
}

// closedIfMissing takes a source out of use while it lacks a secret or a variable.
func (m mounter) closedIfMissing(mount bridge.Mount) bridge.Mount {
	section := mount.Kind
	if mount.Provider != nil {
		section = "gateways"
	} else if section == "mcp" {
		section = "servers"
	} else if section == "workspace" {
		section = "workspaces"
	}
	own := section + "." + mount.Name
	var why error
	for _, at := range slices.Sorted(maps.Keys(m.Missing)) {
		if at == own || strings.HasPrefix(at, own+".tools.") {
			why = errors.Join(why, m.Missing[at])
		}
	}
	if why != nil {
		return bridge.Mount{Kind: mount.Kind, Name: mount.Name, Declared: true, Source: source.Closed(why)}
	}
	return mount
}

// maxReply allows for a server that sends its result twice: as structured content, and escaped as text.
func (m mounter) maxReply() int64 { return 3*m.maxResult + 1<<20 }

// connection stands for the given settings, which must be without the owner's rules.
func (m mounter) connection(settings any) string {
	data, _ := json.Marshal([]any{settings, m.maxResult}) // strings and numbers cannot fail
	return actions.Digest(data)
}

func (m mounter) servers() (mounts []bridge.Mount) {
	for name, s := range m.Servers {
		mount := bridge.Mount{Kind: "mcp", Name: name, Rules: s.Rules, StartTimeout: s.StartTimeout, Destination: m.Destinations["servers."+name]}
		mount.Source = source.MCP(source.MCPConfig{Name: name, Command: s.Command, Args: s.Args, Env: s.Env, Dir: s.Dir,
			URL: s.URL, SSE: s.Transport == config.SSE, Client: m.client("servers."+name, s.Access), MaxReply: m.maxReply()})
		s.Rules = tool.Rules{}
		mount.Connection = m.connection([]any{s, mount.Destination})
		mounts = append(mounts, mount)
	}
	return mounts
}

func (m mounter) gateways() (mounts []bridge.Mount) {
	for name, g := range m.Gateways {
		destination, named := m.Destinations["gateways."+name], slices.Sorted(maps.Keys(g.Plugins))
		mounts = append(mounts, bridge.Mount{Kind: "mcp", Name: name, PluginRules: g.Rules, StartTimeout: g.StartTimeout,
			Destination: destination, Connection: m.connection([]any{g.Inventory, g.Access, destination, named}),
			Provider: source.Gateway(source.GatewayConfig{Name: name, Inventory: g.Inventory, Named: named, Client: m.client("gateways."+name, g.Access), MaxReply: m.maxReply()})})
	}
	return mounts
}

// workspaces keep the host's own files out of reach, wherever those lie.
func (m mounter) workspaces(cfg config.Config) (mounts []bridge.Mount) {
	for name, w := range m.Workspaces {
		rules := map[string]tool.Rule{}
		maps.Copy(rules, w.Tools)
		for _, read := range source.WorkspaceReads() {
			rule := rules[read]
			rule.Class = cmp.Or(rule.Class, tool.ReadOnly)
			rules[read] = rule
		}
		w.Tools = rules
		mounts = append(mounts, bridge.Mount{Kind: "workspace", Name: name, Declared: true, Rules: w.Rules, Destination: m.Destinations["workspaces."+name],
			Source: source.Workspace(w.Path, w.Exclude, []string{cfg.State, cfg.File(), cfg.Secrets.KeyFile})})
	}
	return mounts
}

func (m mounter) declared(functions []Function) []bridge.Mount {
	mounts := map[string]bridge.Mount{}
	tools := map[string][]source.Tool{}
	add := func(kind, sourceName, name, destination string, d config.Declaration, build func(tool.Definition) source.Tool) {
		key := kind + "." + sourceName
		mount, started := mounts[key]
		if !started {
			mount = bridge.Mount{Kind: kind, Name: sourceName, Declared: true, Destination: m.Destinations[key],
				Rules: tool.Rules{Tools: map[string]tool.Rule{}}}
		}
		mount.Rules.Tools[name] = d.Rule
		tools[key] = append(tools[key], build(tool.Definition{
			Name:         name,
			Description:  d.Description,
			InputSchema:  json.RawMessage(d.InputSchema),
			OutputSchema: json.RawMessage(d.OutputSchema),
			Destination:  cmp.Or(destination, m.Destinations[key+".tools."+name]),
		}))
		mount.Source = source.Declared(tools[key])
		mounts[key] = mount
	}
	for sourceName, s := range m.HTTP {
		client := m.client("http."+sourceName, s.Access)
		for name, t := range s.Tools {
			add("http", sourceName, name, "", t.Declaration, func(d tool.Definition) source.Tool {
				return source.HTTP(d, client, t.URL, m.maxResult)
			})
		}
	}
	for sourceName, s := range m.CLI {
		for name, t := range s.Tools {
			add("cli", sourceName, name, "", t.Declaration, func(d tool.Definition) source.Tool {
				return source.Command(d, t.Command, s.Dir, s.Env, m.maxResult)
			})
		}
	}
	for _, f := range functions {
		add("go", f.Source, f.Name, f.Version, f.Declaration, func(d tool.Definition) source.Tool {
			return source.Function(d, f.Call)
		})
	}
	return slices.Collect(maps.Values(mounts))
}
