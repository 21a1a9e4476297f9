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

func (c *Config) fillSecrets() {
	if c.Secrets.KeyFile != "" {
		c.Secrets.KeyFile = c.path(c.Secrets.KeyFile)
		return
	}
	if dir, err := os.UserConfigDir(); err == nil {
		c.Secrets.KeyFile = filepath.Join(dir, "drawbridge", "secrets.key")
	}
}

func (c Config) checkSecrets() error {
	fromState, err := filepath.Rel(c.State, c.Secrets.KeyFile)
	isKeyInState := err == nil && filepath.IsLocal(fromState)
	if isKeyInState {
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
