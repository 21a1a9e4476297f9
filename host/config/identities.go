package config

import (
	"cmp"
	"strings"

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

// An Identity is an agent or a person.
type Identity struct {
	Roles  []tool.Role `yaml:"roles,omitempty"`
	Tenant string      `yaml:"tenant,omitempty"`
	// Namespace is a label, such as a team or a stage, for the policy and the audit log.
	Namespace string `yaml:"namespace,omitempty"`
	// Manager, if set, limits who may decide this identity's actions to those above it.
	Manager string `yaml:"manager,omitempty"`
	// Servers names the sources that it may use; a Go source as "go:NAME". Nil means all.
	Servers []string `yaml:"servers,omitempty"`
	// Profile names its limits. Empty means the config's own.
	Profile string `yaml:"profile,omitempty"`
	// MaxServers caps the MCP servers that it connects to. Zero means no cap.
	MaxServers int `yaml:"max_servers,omitempty"`
	// CallsPerMinute, unless it is zero, takes the place of the limit with that name.
	CallsPerMinute int `yaml:"calls_per_minute,omitempty"`
}

func (c Config) checkIdentity(at string, identity Identity) error {
	name := strings.TrimPrefix(at, "identities.")
	if name == "" || len(identity.Roles) == 0 {
		return c.origin.errorf(at, "an identity needs a name and roles")
	}
	for _, role := range identity.Roles {
		if err := c.origin.checkChoice(at+".roles", "role", string(role), role.Choices()); err != nil {
			return err
		}
	}
	return cmp.Or(
		c.checkManager(at+".manager", name, identity),
		c.checkTenantName(at+".tenant", identity.Tenant),
		c.checkProfileName(at+".profile", identity.Profile),
		c.checkSourceList(at+".servers", identity.Servers),
	)
}

func (c Config) checkManager(at, name string, identity Identity) error {
	if identity.Manager == "" {
		return nil
	}
	manager, isListed := c.Identities[identity.Manager]
	switch {
	case !isListed:
		return c.checkPerson(at, identity.Manager)
	case manager.Tenant != identity.Tenant:
		return c.origin.errorf(at, "%s belongs to another tenant", identity.Manager)
	case c.managesItself(name):
		return c.origin.errorf(at, "the chain of managers leads back to %s", name)
	}
	return nil
}

// managesItself reports whether the chain of an identity's managers leads back to it.
func (c Config) managesItself(name string) bool {
	above := name
	for range len(c.Identities) { // the chain may run into a loop that the identity is not part of
		above = c.Identities[above].Manager
		if above == name {
			return true
		}
	}
	return false
}

// checkPerson accepts a listed identity, or one that the OIDC issuer could vouch for.
func (c Config) checkPerson(at, name string) error {
	_, isListed := c.Identities[name]
	isFromIssuer := c.Serve.OIDC != nil && strings.HasPrefix(name, OIDCPrefix)
	if isListed || isFromIssuer {
		return nil
	}
	return c.origin.unknown(at, "identity", name, sortedKeys(c.Identities))
}

func (c Config) checkTenant(at string, tenant Tenant) error {
	return c.checkSourceList(at+".servers", tenant.Servers)
}

// checkTenantName accepts any name if the config lists no tenants.
func (c Config) checkTenantName(at, name string) error {
	_, isListed := c.Tenants[name]
	if isListed || name == "" || len(c.Tenants) == 0 {
		return nil
	}
	return c.origin.unknown(at, "tenant", name, sortedKeys(c.Tenants))
}

// checkSourceList accepts the config's sources, the plugins of its gateways, and Go sources, which it cannot know.
func (c Config) checkSourceList(at string, names []string) error {
	sources := c.sectionsBySource()
	for _, name := range names {
		isSource := sources[name] != nil || c.gatewayOf(name) != "" || strings.HasPrefix(name, "go:")
		if !isSource {
			return c.origin.unknown(at, "server", name, sortedKeys(sources))
		}
	}
	return nil
}
