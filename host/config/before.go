package config

import (
	"strings"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// checkBefore checks the read that a tool's rule declares for its reviewer, if it declares one.
func (c Config) checkBefore(at string, before *tool.Before) error {
	if before == nil {
		return nil
	}
	if before.Tool == "" {
		return c.origin.errorf(at+".before", "tool is required")
	}
	for name, value := range before.Arguments {
		if strings.HasPrefix(value, "$") && !strings.HasPrefix(value, "$arguments.") {
			return c.origin.errorf(at+".before.arguments."+name, "%q is not $arguments.NAME", value)
		}
	}
	return nil
}
