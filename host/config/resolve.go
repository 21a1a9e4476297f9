package config

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Resolved is a config's sources with their variables filled in and their paths absolute.
type Resolved struct {
	Servers    map[string]Server
	Gateways   map[string]Gateway
	HTTP       map[string]HTTPSource
	CLI        map[string]CLISource
	Workspaces map[string]Workspace
	Embeddings *Embeddings
	OIDCAccess Access
	OIDCSecret string
	Notify     map[string]Recipient
	// Destinations says where calls go, by a path such as "servers.crm" or
	// "http.billing.tools.refund". Each stays the same when a secret is rotated.
	Destinations map[string]string
	// Missing says, by the same paths, which entries need a secret or a variable that could not be had.
	Missing map[string]error
	// Sound says that every other entry can be used, even if there was an error.
	Sound bool
	// Secrets are the values to redact.
	Secrets []string
}

// Resolve fills in ${VARIABLE} from the environment, and ${secret:name} from there or else from secret,
// which may be nil. Even with an error, it returns the secrets that it found.
func (c Config) Resolve(secret func(name string) (string, error)) (Resolved, error) {
	r := &resolver{Config: c, secret: secret, Resolved: Resolved{Destinations: map[string]string{}, Missing: map[string]error{}}}
	resolved := Resolved{
		Servers: resolveEach(r, "servers", c.Servers, r.server), Gateways: resolveEach(r, "gateways", c.Gateways, r.gateway),
		HTTP: resolveEach(r, "http", c.HTTP, r.http), CLI: resolveEach(r, "cli", c.CLI, r.cli),
		Workspaces: resolveEach(r, "workspaces", c.Workspaces, r.workspace), Notify: resolveEach(r, "review.notify", c.Review.Notify, r.recipient),
	}
	if u, err := url.Parse(c.State); err == nil && c.OnPostgres() {
		password, _ := u.User.Password()
		r.Resolved.Secrets = append(r.Resolved.Secrets, password, u.Query().Get("password"))
	}
	if c.Embeddings != nil {
		r.within("embeddings", func(e *expansion) {
			resolved.Embeddings = &Embeddings{e.url("url", c.Embeddings.URL), e.expand("model", "", c.Embeddings.Model), e.access(c.Embeddings.Access)}
		})
	}
	if o := c.Serve.OIDC; o != nil {
		r.within("serve.oidc", func(e *expansion) {
			resolved.OIDCAccess, resolved.OIDCSecret = e.access(o.Access), e.expand("client_secret", "secret", o.ClientSecret)
		})
	}
	resolved.Destinations, resolved.Missing, resolved.Secrets = r.Destinations, r.Missing, r.Resolved.Secrets
	resolved.Sound = r.err == nil
	return resolved, errors.Join(r.err, r.unset)
}

// ResolveVault fills in the variables of the config's Vault, and puts its token among the headers.
func (c Config) ResolveVault() (Vault, error) {
	e, given := &expansion{origin: c.origin, at: "secrets.vault"}, c.Secrets.Vault
	vault := Vault{URL: e.url("url", given.URL), Access: e.access(given.Access)}
	if given.Token != "" {
		vault.Headers["X-Vault-Token"] = e.expand("token", "", given.Token)
	}
	return vault, e.fault()
}

type resolver struct {
	Config
	Resolved
	secret func(name string) (string, error)
	err    error
	unset  error
}

func (r *resolver) within(at string, resolve func(*expansion)) {
	e := &expansion{origin: r.origin, at: at, secret: r.secret}
	resolve(e)
	if lack := errors.Join(e.missing, e.unset); lack != nil {
		r.Missing[at], e.err = lack, nil // any other fault may follow from it
	}
	r.unset = errors.Join(r.unset, e.unset)
	r.Destinations[at], r.Resolved.Secrets, r.err = strings.Join(e.destination, "\n"), append(r.Resolved.Secrets, e.secrets...), errors.Join(r.err, e.err)
}

func resolveEach[T any](r *resolver, at string, all map[string]T, resolve func(*expansion, T) T) map[string]T {
	resolved := map[string]T{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r.within(at+"."+name, func(e *expansion) { resolved[name] = resolve(e, all[name]) })
	}
	return resolved
}

func (r *resolver) server(e *expansion, s Server) Server {
	if s.URL != "" {
		s.URL, s.Access = e.url("url", s.URL), e.access(s.Access)
		return s
	}
	s.Command, s.Args = r.program(e.expand("command", "", s.Command)), e.expandList("args", s.Args)
	s.Env, s.Dir = e.expandMap("env", s.Env), r.dir(e, s.Dir)
	return s
}

func (r *resolver) program(name string) string {
	if strings.ContainsAny(name, `/\`) {
		return r.path(name)
	}
	return name // to be found on the PATH
}

func (r *resolver) dir(e *expansion, dir string) string {
	dir = r.path(e.expand("cwd", "", dir))
	e.destination = append(e.destination, dir)
	return dir
}

func (r *resolver) gateway(e *expansion, g Gateway) Gateway {
	g.Inventory, g.Access = e.url("inventory", g.Inventory), e.access(g.Access)
	return g
}

func (r *resolver) http(e *expansion, s HTTPSource) HTTPSource {
	return HTTPSource{e.access(s.Access), resolveEach(r, e.at+".tools", s.Tools, func(e *expansion, t HTTPTool) HTTPTool {
		t.URL = e.url("url", t.URL)
		return t
	})}
}

func (r *resolver) cli(e *expansion, s CLISource) CLISource {
	return CLISource{e.expandMap("env", s.Env), r.dir(e, s.Dir), resolveEach(r, e.at+".tools", s.Tools, func(e *expansion, t CLITool) CLITool {
		t.Command = e.expandList("command", t.Command)
		t.Command[0] = r.program(t.Command[0])
		return t
	})}
}
