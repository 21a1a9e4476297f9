package config

import (
	"strings"

	"github.com/drawbridge/drawbridge/bridge/policy"
)

// CompiledPolicy compiles the owner's rules.
func (c Config) CompiledPolicy() (compiled policy.Policy, err error) {
	isNameTaken := map[string]bool{}
	for i, rule := range c.Policy {
		at := itemPath("policy", i)
		compiledRule, err := policy.Compile(rule)
		if err != nil {
			return nil, c.origin.errorf(at, "%v", err)
		}
		if isNameTaken[rule.Name] {
			return nil, c.origin.errorf(at, "an earlier rule is also named %q", rule.Name)
		}
		if err := c.checkNamesInRule(at, rule); err != nil {
			return nil, err
		}
		isNameTaken[rule.Name] = true
		compiled = append(compiled, compiledRule)
	}
	return compiled, nil
}

func (c Config) checkNamesInRule(at string, rule policy.Rule) error {
	for _, name := range rule.Approvers {
		if err := c.checkPerson(at+".approvers", name); err != nil {
			return err
		}
	}
	for _, name := range rule.Tools {
		isPattern := strings.Contains(name, "*")
		if !isPattern && !toolName.MatchString(name) {
			return c.origin.errorf(at+".tools", "%q is not a tool's full name, such as mcp:pay:refund", name)
		}
	}
	return nil
}
