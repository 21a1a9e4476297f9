package config

import (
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

func (c Config) checkOpenAPI(at string, s OpenAPI) error {
	if s.Spec == "" || s.URL == "" {
		return c.origin.errorf(at, "spec and url are required")
	}
	if err := c.checkAccess(at, s.Access); err != nil {
		return err
	}
	return checkEach(at+".tools", s.Tools, c.checkRule)
}

func (r *resolver) openAPI(e *expansion, s OpenAPI) OpenAPI {
	s.URL = e.expandURL("url", s.URL)
	s.Access = e.expandAccess(s.Access)
	return s
}
