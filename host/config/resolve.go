package config

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Resolved is a config's sources with their variables filled in and their paths absolute.
type Resolved struct {
	Servers    map[string]Server
	Gateways   map[string]Gateway
	HTTP       map[string]HTTPSource
	OpenAPI    map[string]OpenAPI
	CLI        map[string]CLISource
	Workspaces map[string]Workspace
	Embeddings *Embeddings
	// ModelFolder is the embeddings' model, read as a path.
	ModelFolder string
	OIDCAccess  Access
	OIDCSecret  string
	Notify      map[string]Recipient
	AuditNotify map[string]Recipient
	// Destinations says where calls go, by a path such as "servers.crm" or
	// "http.billing.tools.refund". Each stays the same when a secret is rotated.
	Destinations map[string]string
	// Missing says, by the same paths, which entries need a secret or a variable that could not be had.
	Missing map[string]error
	// Sound says that every entry that is not in Missing can be used, even if there was an error.
	Sound bool
	// Secrets are the values to redact.
	Secrets []string
	// PrivateFiles are those that no workspace may reach: the keys of client certificates and of the audit log,
	// OpenAPI descriptions, and what hosts remember of a state outside it.
	PrivateFiles []string
}

// Resolve fills in ${VARIABLE} from the environment, and ${secret:name} from there or else from secret,
// which may be nil. Even with an error, it returns the secrets that it found.
func (c Config) Resolve(secret func(name string) (string, error)) (Resolved, error) {
	r := &resolver{
		config:       c,
		storedSecret: secret,
		destinations: map[string]string{},
		missing:      map[string]error{},
	}
	resolved := Resolved{
		Servers:     resolveEach(r, "servers", c.Servers, r.server),
		Gateways:    resolveEach(r, "gateways", c.Gateways, r.gateway),
		HTTP:        resolveEach(r, "http", c.HTTP, r.http),
		OpenAPI:     resolveEach(r, "openapi", c.OpenAPI, r.openAPI),
		CLI:         resolveEach(r, "cli", c.CLI, r.cli),
		Workspaces:  resolveEach(r, "workspaces", c.Workspaces, r.workspace),
		Notify:      resolveEach(r, "review.notify", c.Review.Notify, r.recipient),
		AuditNotify: resolveEach(r, "audit.notify", c.Audit.Notify, r.recipient),
	}
	r.secrets = append(r.secrets, c.statePasswords()...)
	r.privateFiles = append(r.privateFiles, c.vaultKeyFile(), c.Audit.KeyFile)
	if dir, err := os.UserConfigDir(); err == nil {
		own := filepath.Join(dir, "drawbridge")
		r.privateFiles = append(r.privateFiles, filepath.Join(own, "checkpoints"), filepath.Join(own, "marks"))
	}
	if embeddings := c.Embeddings; embeddings != nil {
		r.entry("embeddings", func(e *expansion) {
			resolved.Embeddings = &Embeddings{Model: e.expand("model", embeddings.Model)}
			resolved.ModelFolder = c.path(resolved.Embeddings.Model)
			if embeddings.URL != "" {
				resolved.Embeddings.URL = e.expandURL("url", embeddings.URL)
				resolved.Embeddings.Access = e.expandAccess(embeddings.Access)
			}
		})
	}
	if oidc := c.Serve.OIDC; oidc != nil {
		r.entry("serve.oidc", func(e *expansion) {
			resolved.OIDCAccess = e.expandAccess(oidc.Access)
			resolved.OIDCSecret = e.expandSecret("client_secret", oidc.ClientSecret)
		})
	}

	resolved.Destinations = r.destinations
	resolved.Missing = r.missing
	resolved.Secrets = r.secrets
	resolved.PrivateFiles = r.privateFiles
	resolved.Sound = r.err == nil
	return resolved, errors.Join(r.err, r.unsetVariables)
}

// statePasswords returns what is in the two places where a PostgreSQL URL may have a password.
func (c Config) statePasswords() []string {
	u, err := url.Parse(c.State)
	if err != nil || !c.OnPostgres() {
		return nil
	}
	password, _ := u.User.Password()
	return []string{password, u.Query().Get("password")}
}

// ResolveVault fills in the variables of the config's Vault, and puts its token among the headers.
func (c Config) ResolveVault() (Vault, error) {
	given := c.Secrets.Vault
	e := &expansion{origin: c.origin, at: "secrets.vault", path: c.path}
	vault := Vault{URL: e.expandURL("url", given.URL), Access: e.expandAccess(given.Access)}
	if given.Token != "" {
		vault.Headers["X-Vault-Token"] = e.expand("token", given.Token)
	}
	return vault, e.fault()
}

// vaultKeyFile returns the key of the client certificate for Vault, or "".
func (c Config) vaultKeyFile() string {
	if c.Secrets.Vault == nil || c.Secrets.Vault.TLS == nil {
		return ""
	}
	vault, _ := c.ResolveVault() // a fault is reported when a secret is needed
	return vault.TLS.Key
}

// A resolver expands a config's entries one by one, and gathers what their expansions have collected.
type resolver struct {
	config       Config
	storedSecret func(name string) (string, error)

	// These become the fields of [Resolved] with the same names.
	destinations map[string]string
	missing      map[string]error
	secrets      []string
	privateFiles []string

	// err has the faults of the entries that lack no secret or variable.
	err            error
	unsetVariables error
}

// entry calls resolve with a new expansion for the entry at a dotted path.
func (r *resolver) entry(at string, resolve func(*expansion)) {
	e := &expansion{origin: r.config.origin, at: at, path: r.config.path, storedSecret: r.storedSecret}
	resolve(e)

	r.destinations[at] = strings.Join(e.destination, "\n")
	r.secrets = append(r.secrets, e.secrets...)
	r.privateFiles = append(r.privateFiles, e.privateFiles...)
	r.unsetVariables = errors.Join(r.unsetVariables, e.unsetVariables)
	if missing := errors.Join(e.missingSecrets, e.unsetVariables); missing != nil {
		r.missing[at] = missing
		return // any other fault may follow from what is missing
	}
	r.err = errors.Join(r.err, e.err)
}

func resolveEach[T any](r *resolver, at string, entries map[string]T, resolve func(*expansion, T) T) map[string]T {
	resolved := map[string]T{}
	for _, name := range sortedKeys(entries) {
		r.entry(at+"."+name, func(e *expansion) { resolved[name] = resolve(e, entries[name]) })
	}
	return resolved
}

func (r *resolver) server(e *expansion, s Server) Server {
	if s.URL != "" {
		s.URL = e.expandURL("url", s.URL)
		s.Access = e.expandAccess(s.Access)
		return s
	}
	s.Command = r.program(e.expand("command", s.Command))
	s.Args = e.expandList("args", s.Args)
	s.Env = e.expandMap("env", s.Env)
	s.Dir = r.folder(e, "cwd", s.Dir)
	return s
}

// program makes a program's path absolute. A bare name stays as it is, to be found on the PATH.
func (r *resolver) program(name string) string {
	if strings.ContainsAny(name, `/\`) {
		return r.config.path(name)
	}
	return name
}

// folder expands a folder's path and makes it absolute. The absolute path counts toward the destination.
func (r *resolver) folder(e *expansion, field, path string) string {
	path = r.config.path(e.expand(field, path))
	e.destination = append(e.destination, path)
	return path
}

func (r *resolver) gateway(e *expansion, g Gateway) Gateway {
	g.Inventory = e.expandURL("inventory", g.Inventory)
	g.Access = e.expandAccess(g.Access)
	return g
}

func (r *resolver) http(e *expansion, s HTTPSource) HTTPSource {
	s.Access = e.expandAccess(s.Access)
	s.Tools = resolveEach(r, e.at+".tools", s.Tools, func(e *expansion, t HTTPTool) HTTPTool {
		t.URL = e.expandURL("url", t.URL)
		return t
	})
	return s
}

func (r *resolver) cli(e *expansion, s CLISource) CLISource {
	s.Env = e.expandMap("env", s.Env)
	s.Dir = r.folder(e, "cwd", s.Dir)
	s.Tools = resolveEach(r, e.at+".tools", s.Tools, func(e *expansion, t CLITool) CLITool {
		t.Command = e.expandList("command", t.Command)
		t.Command[0] = r.program(t.Command[0])
		return t
	})
	return s
}

func (r *resolver) workspace(e *expansion, w Workspace) Workspace {
	w.Path = r.folder(e, "path", w.Path)
	if w.Exclude == nil {
		w.Exclude = []string{".git", ".env", ".env.*"}
	}
	return w
}

func (r *resolver) recipient(e *expansion, to Recipient) Recipient {
	to.Access = e.expandAccess(to.Access)
	if to.Slack != "" {
		to.Slack = e.expandURL("slack", to.Slack)
		e.secrets = append(e.secrets, to.Slack) // the address is the credential
		return to
	}
	to.Webhook = e.expandURL("webhook", to.Webhook)
	to.Secret = e.expandSecret("secret", to.Secret)
	return to
}
