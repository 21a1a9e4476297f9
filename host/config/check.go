package config

import (
	"cmp"
	"maps"
	"slices"
)

// check returns the first fault of a config whose defaults have been filled in. The at of each check is the dotted
// path of what it checks, such as "servers.crm".
func (c Config) check() error {
	_, patternErr := c.Patterns()
	_, policyErr := c.CompiledPolicy()
	return cmp.Or(
		c.checkSourceNames(),
		checkEach("servers", c.Servers, c.checkServer),
		checkEach("gateways", c.Gateways, c.checkGateway),
		checkEach("http", c.HTTP, c.checkHTTP),
		checkEach("openapi", c.OpenAPI, c.checkOpenAPI),
		checkEach("cli", c.CLI, c.checkCLI),
		checkEach("workspaces", c.Workspaces, c.checkWorkspace),
		checkEach("identities", c.Identities, c.checkIdentity),
		c.checkSecrets(),
		c.checkServe(),
		c.checkVaultAccess(),
		c.checkOIDCAccess(),
		patternErr,
		policyErr,
		checkEach("tenants", c.Tenants, c.checkTenant),
		c.checkProfiles(),
		c.checkReview(),
		c.checkEmbeddings(),
	)
}

// checkEach returns the first fault among a section's entries, in the order of their names.
func checkEach[T any](at string, entries map[string]T, check func(at string, entry T) error) error {
	for _, name := range sortedKeys(entries) {
		if err := check(at+"."+name, entries[name]); err != nil {
			return err
		}
	}
	return nil
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
