package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// checkEach returns the first fault, in the order of names.
func checkEach[T any](at string, all map[string]T, check func(at string, one T) error) error {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := check(at+"."+name, all[name]); err != nil {
			return err
		}
	}
	return nil
}

func (c Config) check() error {
	err := cmp.Or(c.checkNames(),
		checkEach("servers", c.Servers, c.checkServer), checkEach("gateways", c.Gateways, c.checkGateway),
		checkEach("http", c.HTTP, c.checkHTTP), checkEach("cli", c.CLI, c.checkCLI), checkEach("workspaces", c.Workspaces, c.checkWorkspace),
		checkEach("identities", c.Identities, c.checkIdentity), c.checkOrganisation(), c.checkProfiles(), c.checkReview())
	switch e := c.Embeddings; {
	case err != nil || e == nil:
		return err
	case e.URL == "" || e.Model == "":
		return c.origin.errorf("embeddings", "url and model are required")
	}
	return c.checkAccess("embeddings", c.Embeddings.Access)
}

// sourceNames returns each source's section, by its name.
func (c Config) sourceNames() map[string][]string {
	sections := map[string][]string{}
	add := func(section string, names []string) {
		for _, name := range names {
			sections[name] = append(sections[name], section)
		}
	}
	add("servers", slices.Collect(maps.Keys(c.Servers)))
	add("gateways", slices.Collect(maps.Keys(c.Gateways)))
	add("http", slices.Collect(maps.Keys(c.HTTP)))
	add("cli", slices.Collect(maps.Keys(c.CLI)))
	add("workspaces", slices.Collect(maps.Keys(c.Workspaces)))
	return sections
}

// gatewayOf returns the gateway to whose plugins a name would belong, or "".
func (c Config) gatewayOf(name string) string {
	for gateway := range c.Gateways {
		if strings.HasPrefix(name, gateway+".") {
			return gateway
		}
	}
	return ""
}

func (c Config) checkNames() error {
	sections := c.sourceNames()
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		switch at := sections[name][0] + "." + name; {
		case name == "" || strings.Contains(name, ":") || strings.ContainsFunc(name, unicode.IsControl):
			return c.origin.errorf(at, `a source's name must be printable and cannot hold ":", which separates the parts of a tool's name`)
		case len(sections[name]) > 1:
			return c.origin.errorf(at, "%s has a source of this name too", sections[name][1])
		case c.gatewayOf(name) != "":
			return c.origin.errorf(at, "this name could be that of a plugin of the gateway %s", c.gatewayOf(name))
		}
	}
	return nil
}

func (c Config) checkServer(at string, s Server) error {
	switch {
	case (s.Command == "") == (s.URL == ""):
		return c.origin.errorf(at, "give either command or url")
	case s.Command != "" && (len(s.Headers) > 0 || s.OAuth != nil || s.AllowAddresses != nil || s.Transport != ""):
		return c.origin.errorf(at, "headers, oauth, allow_addresses and transport go with url; give a command its settings in env")
	case s.URL != "" && (len(s.Args)+len(s.Env) > 0 || s.Dir != ""):
		return c.origin.errorf(at, "args, env and cwd go with command, not url")
	case s.Transport != "" && !slices.Contains(s.Transport.Choices(), string(s.Transport)):
		return c.origin.errorf(at+".transport", "%s", unknown("transport", string(s.Transport), s.Transport.Choices()))
	}
	return cmp.Or(c.checkAccess(at, s.Access), checkEach(at+".tools", s.Tools, c.checkRule))
}

func (c Config) checkAccess(at string, a Access) error {
	if o := a.OAuth; o != nil && (o.TokenURL == "" || o.ClientID == "" || o.ClientSecret == "") {
		return c.origin.errorf(at+".oauth", "token_url, client_id and client_secret are required")
	}
	for _, allowance := range a.AllowAddresses {
		if !allowance.Valid() {
			return c.origin.errorf(at+".allow_addresses", "%q is not loopback, private, an IP address or a CIDR range", allowance)
		}
	}
	for header := range a.Headers {
		switch at := at + ".headers." + header; {
		case !httpguts.ValidHeaderFieldName(header):
			return c.origin.errorf(at, "this is not a valid name for a header")
		case strings.HasSuffix(strings.ToLower(header), "idempotency-key"):
			return c.origin.errorf(at, "this header invites proxies to send a call twice; declare the tool idempotent instead")
		case a.OAuth != nil && strings.EqualFold(header, "Authorization"):
			return c.origin.errorf(at, "oauth sets this header; give one or the other")
		}
	}
	return nil
}

func (c Config) checkGateway(at string, g Gateway) error {
	if g.Inventory == "" {
		return c.origin.errorf(at, "inventory is required")
	}
	return cmp.Or(c.checkAccess(at, g.Access), checkEach(at+".plugins", g.Plugins, func(at string, rules tool.Rules) error {
		return checkEach(at+".tools", rules.Tools, c.checkRule)
	}))
}

func (c Config) checkHTTP(at string, s HTTPSource) error {
	return cmp.Or(c.checkAccess(at, s.Access), checkEach(at+".tools", s.Tools, func(at string, t HTTPTool) error {
		if t.URL == "" {
			return c.origin.errorf(at, "url is required")
		}
		return c.checkDeclaration(at, t.Declaration)
	}))
}

func (c Config) checkCLI(at string, s CLISource) error {
	return checkEach(at+".tools", s.Tools, func(at string, t CLITool) error {
		if len(t.Command) == 0 || t.Command[0] == "" {
			return c.origin.errorf(at, "command is required, as a list of the program and its arguments")
		}
		return c.checkDeclaration(at, t.Declaration)
	})
}

func (c Config) checkDeclaration(at string, d Declaration) error {
	switch {
	case d.Description == "":
		return c.origin.errorf(at, "description is required, since agents find a tool by it")
	case d.Key().Meta != "":
		return c.origin.errorf(at, "only MCP calls have _meta; put the effect key in an argument")
	}
	return c.checkRule(at, d.Rule)
}

func (c Config) checkRule(at string, rule tool.Rule) error {
	key, query := rule.Key(), rule.Queryable
	switch {
	case rule.Class != "" && !slices.Contains(rule.Class.Choices(), string(rule.Class)):
		return c.origin.errorf(at+".class", "%s", unknown("class", string(rule.Class), rule.Class.Choices()))
	case rule.Idempotent != nil && query != nil:
		return c.origin.errorf(at, "a tool is either idempotent or queryable")
	case key.Argument != "" && key.Meta != "", rule.Idempotent != nil && key == tool.KeyPlace{}:
		return c.origin.errorf(at, "name one place for the effect key: argument or meta")
	case query == nil:
		return nil
	case query.Tool == "" || query.Happened == "":
		return c.origin.errorf(at+".queryable", "tool and happened are required")
	}
	identified := false
	for name, value := range query.Arguments {
		switch {
		case value == "$key" && key == tool.KeyPlace{}:
			return c.origin.errorf(at+".queryable", "$key is of use only if the write carries it; add argument or meta")
		case value == "$key", strings.HasPrefix(value, "$arguments."):
			identified = true
		case strings.HasPrefix(value, "$"):
			return c.origin.errorf(at+".queryable.arguments."+name, "%q is neither $key nor $arguments.NAME", value)
		}
	}
	if !identified {
		return c.origin.errorf(at+".queryable", "the query's arguments must say which write is meant, with $key or $arguments.NAME")
	}
	return nil
}

func (c Config) checkIdentity(at string, identity Identity) error {
	name := strings.TrimPrefix(at, "identities.")
	if name == "" || len(identity.Roles) == 0 {
		return c.origin.errorf(at, "an identity needs a name and roles")
	}
	for _, role := range identity.Roles {
		if !slices.Contains(role.Choices(), string(role)) {
			return c.origin.errorf(at+".roles", "%s", unknown("role", string(role), role.Choices()))
		}
	}
	manager, listed := c.Identities[identity.Manager]
	above := identity.Manager
	for range len(c.Identities) {
		if above != name {
			above = c.Identities[above].Manager
		}
	}
	switch {
	case identity.Manager == "":
	case !listed:
		if err := c.checkPerson(at+".manager", identity.Manager); err != nil {
			return err
		}
	case manager.Tenant != identity.Tenant:
		return c.origin.errorf(at+".manager", "%s belongs to another tenant", identity.Manager)
	case above == name:
		return c.origin.errorf(at+".manager", "the chain of managers leads back to %s", name)
	}
	return cmp.Or(c.checkTenant(at+".tenant", identity.Tenant), c.checkProfileName(at+".profile", identity.Profile), c.checkSourceList(at, identity.Servers))
}

func (c Config) checkTenant(at, name string) error {
	if _, known := c.Tenants[name]; !known && len(c.Tenants) > 0 && name != "" {
		return c.origin.errorf(at, "%s", unknown("tenant", name, slices.Sorted(maps.Keys(c.Tenants))))
	}
	return nil
}

func (c Config) checkPerson(at, name string) error {
	if _, listed := c.Identities[name]; listed || c.Serve.OIDC != nil && strings.HasPrefix(name, OIDCPrefix) {
		return nil
	}
	return c.origin.errorf(at, "%s", unknown("identity", name, slices.Sorted(maps.Keys(c.Identities))))
}

func (c Config) checkSourceList(at string, names []string) error {
	sources := c.sourceNames()
	for _, name := range names {
		if sources[name] == nil && c.gatewayOf(name) == "" && !strings.HasPrefix(name, "go:") {
			return c.origin.errorf(at+".servers", "%s", unknown("server", name, slices.Sorted(maps.Keys(sources))))
		}
	}
	return nil
}
