package config

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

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
	// Profiles gives a profile of limits for some of those values. Of several, the first in the order of names counts.
	Profiles map[string]string `yaml:"profiles,omitempty"`
	Claims   ClaimNames        `yaml:"claims,omitempty"`
	// With a ClientID, people can sign in to the pages.
	ClientID     string `yaml:"client_id,omitempty"`
	ClientSecret string `yaml:"client_secret,omitempty"`
	// Scopes are asked for besides openid. Nil means profile and email.
	Scopes []string `yaml:"scopes,omitempty"`
	Access `yaml:",inline"`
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

// ClaimNames say which claims to read. A dot in a name leads into an object. An empty Name means "sub", and an empty
// Groups means "groups".
type ClaimNames struct {
	Name      string `yaml:"name,omitempty"`
	Groups    string `yaml:"groups,omitempty"`
	Tenant    string `yaml:"tenant,omitempty"`
	Namespace string `yaml:"namespace,omitempty"`
	Manager   string `yaml:"manager,omitempty"`
}

func (c *Config) fillServe() {
	s := &c.Serve
	s.URL = strings.TrimSuffix(s.URL, "/")
	s.MaxBody = cmp.Or(s.MaxBody, 16<<20)
	s.RequestsPerMinute = cmp.Or(s.RequestsPerMinute, 1200)
	if s.TLS != nil && s.TLS.isComplete() {
		s.TLS = &TLS{Cert: c.path(s.TLS.Cert), Key: c.path(s.TLS.Key)}
	}
}

func (t *TLS) isComplete() bool { return t.Cert != "" && t.Key != "" }

func (c Config) checkServe() error {
	s := c.Serve
	switch {
	case s.URL != "" && !isWebOrigin(s.URL):
		return c.origin.errorf("serve.url",
			"must be a scheme and host with no path, such as https://drawbridge.example.com")
	case s.TLS != nil && !s.TLS.isComplete():
		return c.origin.errorf("serve.tls", "cert and key are required")
	case s.OIDC != nil && (s.OIDC.Issuer == "" || s.OIDC.Audience == ""):
		return c.origin.errorf("serve.oidc", "issuer and audience are required")
	}
	for _, site := range s.Origins {
		if !isWebOrigin(site) {
			return c.origin.errorf("serve.origins",
				"%q is not a scheme and host, such as https://app.example.com", site)
		}
	}
	return nil
}

func (c Config) checkOIDCAccess() error {
	if c.Serve.OIDC == nil {
		return nil
	}
	return c.checkAccess("serve.oidc", c.Serve.OIDC.Access)
}

func hasWebScheme(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

// isWebOrigin reports whether a text is an HTTP or HTTPS scheme and a host, and nothing more.
func isWebOrigin(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	return hasWebScheme(u) && u.Host != "" && text == u.Scheme+"://"+u.Host
}
