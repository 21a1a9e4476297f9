package config

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

func (c Config) checkServer(name string) error {
	s, at := c.Servers[name], "servers."+name
	switch {
	case name == "" || strings.Contains(name, ":") || strings.ContainsFunc(name, unicode.IsControl):
		return c.origin.errorf(at, `a server's name must be printable and cannot hold ":", which separates the parts of a tool's name`)
	case (s.Command == "") == (s.URL == ""):
		return c.origin.errorf(at, "give either command or url")
	case s.Command != "" && len(s.Headers) > 0:
		return c.origin.errorf(at+".headers", "headers go with url; give a command its settings in env")
	case s.URL != "" && (len(s.Args)+len(s.Env) > 0 || s.Dir != ""):
		return c.origin.errorf(at, "args, env and cwd go with command, not url")
	}
	for header := range s.Headers {
		switch {
		case !httpguts.ValidHeaderFieldName(header):
			return c.origin.errorf(at+".headers."+header, "this is not a valid name for a header")
		case strings.HasSuffix(strings.ToLower(header), "idempotency-key"):
			return c.origin.errorf(at+".headers."+header, "this header invites proxies to send a call twice; declare the tool idempotent instead")
		}
	}
	for _, toolName := range slices.Sorted(maps.Keys(s.Tools)) {
		if err := c.checkRule(at+".tools."+toolName, s.Tools[toolName]); err != nil {
			return err
		}
	}
	return nil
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

func (c Config) checkIdentity(name string) error {
	identity, at := c.Identities[name], "identities."+name
	if name == "" || len(identity.Roles) == 0 {
		return c.origin.errorf(at, "an identity needs a name and roles")
	}
	for _, role := range identity.Roles {
		if !slices.Contains(role.Choices(), string(role)) {
			return c.origin.errorf(at+".roles", "%s", unknown("role", string(role), role.Choices()))
		}
	}
	for _, server := range identity.Servers {
		if _, ok := c.Servers[server]; !ok {
			return c.origin.errorf(at+".servers", "%s", unknown("server", server, slices.Sorted(maps.Keys(c.Servers))))
		}
	}
	manager, ok := c.Identities[identity.Manager]
	switch {
	case identity.Manager == "":
	case !ok:
		return c.origin.errorf(at+".manager", "%s", unknown("identity", identity.Manager, slices.Sorted(maps.Keys(c.Identities))))
	case manager.Tenant != identity.Tenant:
		return c.origin.errorf(at+".manager", "%s belongs to another tenant", identity.Manager)
	case slices.Contains(c.Managers(name), name):
		return c.origin.errorf(at+".manager", "the chain of managers leads back to %s", name)
	}
	return nil
}

// Managers returns the identities above one, nearest first.
func (c Config) Managers(name string) (chain []string) {
	for name = c.Identities[name].Manager; name != "" && !slices.Contains(chain, name); name = c.Identities[name].Manager {
		chain = append(chain, name)
	}
	return chain
}
