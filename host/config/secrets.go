package config

import (
	"os"
	"path/filepath"
	"regexp"
)

// Secrets says where ${secret:name} comes from. The zero value is the built-in store.
type Secrets struct {
	// KeyFile is the built-in store's key. Empty means drawbridge/secrets.key in the user's config folder.
	KeyFile string `yaml:"key_file,omitempty"`
	// Vault, if set, takes the place of the built-in store.
	Vault *Vault `yaml:"vault,omitempty"`
	// Redact has regular expressions for more things to redact.
	Redact []string `yaml:"redact,omitempty"`
}

// A Vault is one entry in a KV engine, whose fields are the secrets.
type Vault struct {
	// URL is the entry's, such as https://vault.example.com/v1/secret/data/drawbridge.
	URL    string `yaml:"url"`
	Token  string `yaml:"token,omitempty"`
	Access `yaml:",inline"`
}

func (c *Config) fillSecrets() { c.Secrets.KeyFile = c.keyPath(c.Secrets.KeyFile, "secrets.key") }

// keyPath makes a key file's path absolute. With none given, it is a file in the user's config folder, or "" if the
// account has no such folder.
func (c Config) keyPath(given, defaultName string) string {
	if given != "" {
		return c.path(given)
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "drawbridge", defaultName)
}

func (c Config) isInState(path string) bool {
	fromState, err := filepath.Rel(c.State, path)
	return err == nil && filepath.IsLocal(fromState)
}

func (c Config) checkSecrets() error {
	if c.isInState(c.Secrets.KeyFile) {
		return c.origin.errorf("secrets.key_file",
			"must be outside the state folder, so that a copy of the state gives no secret away")
	}
	if vault := c.Secrets.Vault; vault != nil && vault.URL == "" {
		return c.origin.errorf("secrets.vault", "url is required")
	}
	return nil
}

func (c Config) checkVaultAccess() error {
	if c.Secrets.Vault == nil {
		return nil
	}
	return c.checkAccess("secrets.vault", c.Secrets.Vault.Access)
}

// Patterns compiles the owner's patterns for redaction.
func (c Config) Patterns() (patterns []*regexp.Regexp, err error) {
	for _, text := range c.Secrets.Redact {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, c.origin.errorf("secrets.redact", "%v", err)
		}
		if pattern.MatchString("") {
			return nil, c.origin.errorf("secrets.redact", "%q matches empty text, and so everywhere", text)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}
