package config

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"reflect"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// sectionsBySource returns, for each source's name, the sections that have a source of that name.
func (c Config) sectionsBySource() map[string][]string {
	sections := map[string][]string{}
	add := func(section string, names iter.Seq[string]) {
		for name := range names {
			sections[name] = append(sections[name], section)
		}
	}
	add("servers", maps.Keys(c.Servers))
	add("gateways", maps.Keys(c.Gateways))
	add("http", maps.Keys(c.HTTP))
	add("openapi", maps.Keys(c.OpenAPI))
	add("cli", maps.Keys(c.CLI))
	add("workspaces", maps.Keys(c.Workspaces))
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

func (c Config) checkSourceNames() error {
	sections := c.sectionsBySource()
	for _, name := range sortedKeys(sections) {
		at := sections[name][0] + "." + name
		isValid := name != "" && !strings.Contains(name, ":") && !strings.ContainsFunc(name, unicode.IsControl)
		switch {
		case !isValid:
			return c.origin.errorf(at,
				`a source's name must be printable and cannot hold ":", which separates the parts of a tool's name`)
		case len(sections[name]) > 1:
			return c.origin.errorf(at, "%s has a source of this name too", sections[name][1])
		case c.gatewayOf(name) != "":
			return c.origin.errorf(at, "this name could be that of a plugin of the gateway %s", c.gatewayOf(name))
		}
	}
	return nil
}

func (c Config) checkServer(at string, s Server) error {
	hasCommand := s.Command != ""
	hasURL := s.URL != ""
	hasCommandSettings := len(s.Args) > 0 || len(s.Env) > 0 || s.Dir != ""
	hasURLSettings := len(s.Headers) > 0 || s.OAuth != nil || s.TLS != nil || s.AllowAddresses != nil || s.Transport != ""
	switch {
	case hasCommand == hasURL:
		return c.origin.errorf(at, "give either command or url")
	case hasCommand && hasURLSettings:
		return c.origin.errorf(at,
			"headers, oauth, tls, allow_addresses and transport go with url; give a command its settings in env")
	case hasURL && hasCommandSettings:
		return c.origin.errorf(at, "args, env and cwd go with command, not url")
	}
	transport := cmp.Or(s.Transport, StreamableHTTP)
	return cmp.Or(
		c.origin.checkChoice(at+".transport", "transport", string(transport), transport.Choices()),
		c.checkSignInAccess(at, s.Access),
		checkEach(at+".tools", s.Tools, c.checkRule),
	)
}

// checkAccess is for an entry that nobody can sign in to.
func (c Config) checkAccess(at string, access Access) error {
	return cmp.Or(c.checkClientCredentials(at+".oauth", access.OAuth), c.checkConnection(at, access))
}

// checkSignInAccess is for an entry that may use people's own accounts.
func (c Config) checkSignInAccess(at string, access Access) error {
	return cmp.Or(c.checkAnyGrant(at+".oauth", access.OAuth), c.checkConnection(at, access))
}

func (c Config) checkConnection(at string, access Access) error {
	if tls := access.TLS; tls != nil && tls.Key != "" && tls.Cert == "" {
		return c.origin.errorf(at+".tls", "key goes with cert")
	}
	for _, allowance := range access.AllowAddresses {
		if !allowance.Valid() {
			return c.origin.errorf(at+".allow_addresses",
				"%q is not loopback, private, an IP address or a CIDR range", allowance)
		}
	}
	for header := range access.Headers {
		headerAt := at + ".headers." + header
		switch {
		case !httpguts.ValidHeaderFieldName(header):
			return c.origin.errorf(headerAt, "this is not a valid name for a header")
		case strings.HasSuffix(strings.ToLower(header), "idempotency-key"):
			return c.origin.errorf(headerAt,
				"this header invites proxies to send a call twice; declare the tool idempotent instead")
		case access.OAuth != nil && strings.EqualFold(header, "Authorization"):
			return c.origin.errorf(headerAt, "oauth sets this header; give one or the other")
		}
	}
	return nil
}

func (c Config) checkGateway(at string, g Gateway) error {
	if g.Inventory == "" {
		return c.origin.errorf(at, "inventory is required")
	}
	if err := c.checkAccess(at, g.Access); err != nil {
		return err
	}
	return checkEach(at+".plugins", g.Plugins, func(at string, rules tool.Rules) error {
		return checkEach(at+".tools", rules.Tools, c.checkRule)
	})
}

func (c Config) checkHTTP(at string, s HTTPSource) error {
	if err := c.checkAccess(at, s.Access); err != nil {
		return err
	}
	return checkEach(at+".tools", s.Tools, func(at string, t HTTPTool) error {
		if t.URL == "" {
			return c.origin.errorf(at, "url is required")
		}
		return c.checkDeclaration(at, t.Declaration)
	})
}

func (c Config) checkCLI(at string, s CLISource) error {
	return checkEach(at+".tools", s.Tools, func(at string, t CLITool) error {
		if len(t.Command) == 0 || t.Command[0] == "" {
			return c.origin.errorf(at, "command is required, as a list of the program and its arguments")
		}
		return c.checkDeclaration(at, t.Declaration)
	})
}

func (c Config) checkWorkspace(at string, w Workspace) error {
	if w.Path == "" {
		return c.origin.errorf(at, "path is required")
	}
	for _, pattern := range w.Exclude {
		_, err := path.Match(pattern, "")
		if err != nil || pattern != path.Base(pattern) {
			return c.origin.errorf(at+".exclude",
				"%q is not a pattern for one name, such as node_modules or *.key", pattern)
		}
	}
	return checkEach(at+".tools", w.Tools, c.checkRule)
}

func (c Config) checkEmbeddings() error {
	switch {
	case c.Embeddings == nil:
		return nil
	case c.Embeddings.Model == "":
		return c.origin.errorf("embeddings", "model is required")
	case c.Embeddings.URL == "" && !reflect.ValueOf(c.Embeddings.Access).IsZero():
		return c.origin.errorf("embeddings", "a model with no url runs in the host, and takes no other key")
	}
	return c.checkAccess("embeddings", c.Embeddings.Access)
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
	if rule.Class != "" {
		if err := c.origin.checkChoice(at+".class", "class", string(rule.Class), rule.Class.Choices()); err != nil {
			return err
		}
	}
	if err := c.checkBefore(at, rule.Before); err != nil {
		return err
	}
	key := rule.Key()
	hasTwoPlaces := key.Argument != "" && key.Meta != ""
	lacksPlace := rule.Idempotent != nil && key == tool.KeyPlace{}
	switch {
	case rule.Idempotent != nil && rule.Queryable != nil:
		return c.origin.errorf(at, "a tool is either idempotent or queryable")
	case hasTwoPlaces || lacksPlace:
		return c.origin.errorf(at, "name one place for the effect key: argument or meta")
	case rule.Queryable != nil:
		return c.checkQueryable(at+".queryable", rule)
	}
	return nil
}

// checkQueryable checks the query by which a rule finds out whether a write happened.
func (c Config) checkQueryable(at string, rule tool.Rule) error {
	query := rule.Queryable
	if query.Tool == "" || query.Happened == "" {
		return c.origin.errorf(at, "tool and happened are required")
	}

	writeHasKey := rule.Key() != tool.KeyPlace{}
	identifiesWrite := false
	for name, value := range query.Arguments {
		switch {
		case value == "$key" && !writeHasKey:
			return c.origin.errorf(at, "$key is of use only if the write carries it; add argument or meta")
		case value == "$key", strings.HasPrefix(value, "$arguments."):
			identifiesWrite = true
		case strings.HasPrefix(value, "$"):
			return c.origin.errorf(at+".arguments."+name, "%q is neither $key nor $arguments.NAME", value)
		}
	}
	if !identifiesWrite {
		return c.origin.errorf(at, "the query's arguments must say which write is meant, with $key or $arguments.NAME")
	}
	return nil
}
