package config

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// OIDCPrefix starts the name of every identity that an OIDC issuer vouches for.
const OIDCPrefix = "oidc:"

// A Tenant is an organisation. One need not be listed to be used.
type Tenant struct {
	// Servers are the sources that it may use, and that no tenant which does not list them may.
	// Nil means those that no tenant lists.
	Servers    []string `yaml:"servers,omitempty"`
	MaxServers int      `yaml:"max_servers,omitempty"`
	// Skills are as in [Knowledge], for this tenant alone.
	Skills []string `yaml:"skills,omitempty"`
}

// Secrets says where ${secret:name} comes from. The zero value is the built-in store.
type Secrets struct {
	// KeyFile is the built-in store's key. Empty means drawbridge/secrets.key in the user's config folder.
	KeyFile string `yaml:"key_file,omitempty"`
	// Vault, if set, takes the place of the built-in store.
	Vault *Vault `yaml:"vault,omitempty"`
	// Redact has regular expressions for more things to redact.
	Redact []string `yaml:"redact,omitempty"`
}

// A Vault is one entry in a KV engine, whose fields are the secrets.
type Vault struct {
	// URL is the entry's, such as https://vault.example.com/v1/secret/data/drawbridge.
	URL    string `yaml:"url"`
	Token  string `yaml:"token,omitempty"`
	Access `yaml:",inline"`
}

// Audit is how the audit log is kept.
type Audit struct {
	// Retain is how long records are kept. Zero means for ever.
	Retain time.Duration `yaml:"retain,omitempty"`
}

// Serve is how a host serves HTTP.
type Serve struct {
	// URL is the address that clients use, if that is not the one listened on.
	URL string `yaml:"url,omitempty"`
	TLS *TLS   `yaml:"tls,omitempty"`
	// Origins are those of other sites whose pages may send requests.
	Origins []string `yaml:"origins,omitempty"`
	// MaxBody is 16 MiB if zero. RequestsPerMinute, for each identity, is 1,200.
	MaxBody           Size  `yaml:"max_body,omitempty"`
	RequestsPerMinute int   `yaml:"requests_per_minute,omitempty"`
	OIDC              *OIDC `yaml:"oidc,omitempty"`
}

// TLS names a certificate chain and its key, as PEM files.
type TLS struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// OIDC accepts the JWTs of one issuer.
type OIDC struct {
	Issuer   string `yaml:"issuer"`
	Audience string `yaml:"audience"`
	// Roles gives roles for each value of the groups claim.
	Roles map[string][]tool.Role `yaml:"roles,omitempty"`
	// Profiles gives a profile of limits for some of those values. The first in the order of names counts.
	Profiles map[string]string `yaml:"profiles,omitempty"`
	Claims   ClaimNames        `yaml:"claims,omitempty"`
	// With a ClientID, people can sign in to the pages. Scopes, asked for besides openid, are profile and email if nil.
	ClientID     string   `yaml:"client_id,omitempty"`
	ClientSecret string   `yaml:"client_secret,omitempty"`
	Scopes       []string `yaml:"scopes,omitempty"`
	Access       `yaml:",inline"`
}

// SignOnScopes are those that a browser's sign-in asks for.
func (o *OIDC) SignOnScopes() []string {
	if o.Scopes == nil {
		return []string{"openid", "profile", "email"}
	}
	return append([]string{"openid"}, o.Scopes...)
}

// ClientScopes are those that a client should ask for, so that its access token has the claims that give roles.
func (o *OIDC) ClientScopes() []string {
	if o.Claims.Groups == "scope" || o.Claims.Groups == "scp" {
		return slices.Sorted(maps.Keys(o.Roles))
	}
	return o.SignOnScopes()
}

// ClaimNames say which claims to read. Dots lead into an object. Name is "sub" and Groups is "groups" if empty.
type ClaimNames struct {
	Name      string `yaml:"name,omitempty"`
	Groups    string `yaml:"groups,omitempty"`
	Tenant    string `yaml:"tenant,omitempty"`
	Namespace string `yaml:"namespace,omitempty"`
	Manager   string `yaml:"manager,omitempty"`
}

func (c *Config) fillOrganisation() {
	if dir, err := os.UserConfigDir(); c.Secrets.KeyFile == "" && err == nil {
		c.Secrets.KeyFile = filepath.Join(dir, "drawbridge", "secrets.key")
	} else if c.Secrets.KeyFile != "" {
		c.Secrets.KeyFile = c.path(c.Secrets.KeyFile)
	}
	s := &c.Serve
	s.URL, s.MaxBody, s.RequestsPerMinute = strings.TrimSuffix(s.URL, "/"), cmp.Or(s.MaxBody, 16<<20), cmp.Or(s.RequestsPerMinute, 1200)
	if s.TLS != nil && s.TLS.Cert != "" && s.TLS.Key != "" {
		s.TLS = &TLS{c.path(s.TLS.Cert), c.path(s.TLS.Key)}
	}
}

func isOrigin(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && text == u.Scheme+"://"+u.Host
}

func (c Config) checkOrganisation() error {
	s, vault := c.Serve, c.Secrets.Vault
	switch rest, err := filepath.Rel(c.State, c.Secrets.KeyFile); {
	case err == nil && filepath.IsLocal(rest):
		return c.origin.errorf("secrets.key_file", "must be outside the state folder, so that a copy of the state gives no secret away")
	case vault != nil && vault.URL == "":
		return c.origin.errorf("secrets.vault", "url is required")
	case s.URL != "" && !isOrigin(s.URL):
		return c.origin.errorf("serve.url", "must be a scheme and host with no path, such as https://drawbridge.example.com")
	case s.TLS != nil && (s.TLS.Cert == "" || s.TLS.Key == ""):
		return c.origin.errorf("serve.tls", "cert and key are required")
	case s.OIDC != nil && (s.OIDC.Issuer == "" || s.OIDC.Audience == ""):
		return c.origin.errorf("serve.oidc", "issuer and audience are required")
	}
	for _, origin := range s.Origins {
		if !isOrigin(origin) {
			return c.origin.errorf("serve.origins", "%q is not a scheme and host, such as https://app.example.com", origin)
		}
	}
	var err error
	if vault != nil {
		err = c.checkAccess("secrets.vault", vault.Access)
	}
	if s.OIDC != nil {
		err = cmp.Or(err, c.checkAccess("serve.oidc", s.OIDC.Access))
	}
	_, patternErr := c.Patterns()
	_, policyErr := c.CompiledPolicy()
	return cmp.Or(err, patternErr, policyErr, checkEach("tenants", c.Tenants, func(at string, t Tenant) error {
		return c.checkSourceList(at, t.Servers)
	}))
}

// Patterns compiles the owner's patterns for redaction.
func (c Config) Patterns() (patterns []*regexp.Regexp, err error) {
	for _, text := range c.Secrets.Redact {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, c.origin.errorf("secrets.redact", "%v", err)
		} else if pattern.MatchString("") {
			return nil, c.origin.errorf("secrets.redact", "%q matches empty text, and so everywhere", text)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// CompiledPolicy compiles the owner's rules.
func (c Config) CompiledPolicy() (compiled policy.Policy, err error) {
	names := map[string]bool{}
	for i, rule := range c.Policy {
		at := itemPath("policy", i)
		one, err := policy.Compile(rule)
		if err != nil {
			return nil, c.origin.errorf(at, "%v", err)
		} else if names[rule.Name] {
			return nil, c.origin.errorf(at, "an earlier rule is also named %q", rule.Name)
		}
		for _, name := range rule.Approvers {
			if err := c.checkPerson(at+".approvers", name); err != nil {
				return nil, err
			}
		}
		for _, name := range rule.Tools {
			if !strings.Contains(name, "*") && !toolName.MatchString(name) {
				return nil, c.origin.errorf(at+".tools", "%q is not a tool's full name, such as mcp:pay:refund", name)
			}
		}
		names[rule.Name], compiled = true, append(compiled, one)
	}
	return compiled, nil
}
