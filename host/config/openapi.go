package config

import (
	"net/url"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// An OpenAPI is a service whose description gives it a tool for each operation.
type OpenAPI struct {
	// Spec is the path or the URL of the description.
	Spec string `yaml:"spec"`
	// URL is where the description's paths start.
	URL    string `yaml:"url"`
	Access `yaml:",inline"`
	// StartTimeout bounds the loading of the description. Zero means 30 seconds.
	StartTimeout time.Duration `yaml:"start_timeout,omitempty"`
	tool.Rules   `yaml:",inline"`
}

// HasSpecURL reports whether the description is at a URL, and not in a file. Its variables must have been filled in.
func (s OpenAPI) HasSpecURL() bool { return strings.Contains(s.Spec, "://") }

func (c Config) checkOpenAPI(at string, s OpenAPI) error {
	if s.Spec == "" || s.URL == "" {
		return c.origin.errorf(at, "spec and url are required: where the description is, and where its paths start")
	}
	if err := c.checkSignInAccess(at, s.Access); err != nil {
		return err
	}
	return checkEach(at+".tools", s.Tools, func(at string, rule tool.Rule) error {
		if rule.Key().Meta != "" {
			return c.origin.errorf(at, "only MCP calls have _meta; put the effect key in an argument, "+
				"such as the operation's Idempotency-Key header")
		}
		return c.checkRule(at, rule)
	})
}

func (r *resolver) openAPI(e *expansion, s OpenAPI) OpenAPI {
	s.URL = e.expandURL("url", s.URL)
	s.Access = e.expandAccess(s.Access)
	s.Spec = e.expand("spec", s.Spec)
	if s.HasSpecURL() {
		u, err := url.Parse(s.Spec)
		if err != nil || u.Host == "" || !hasWebScheme(u) {
			e.fail("spec", "must be the path of a file, or an http:// or https:// URL")
		}
		return s
	}

	s.Spec = r.config.path(s.Spec)
	// The file says which calls are direct, and is not pinned. So no workspace may reach it, as if it held a key.
	e.privateFiles = append(e.privateFiles, s.Spec)
	return s
}
