package config

import (
	"cmp"
	"strings"
	"time"
)

// Runs is how hosts share and keep runs.
type Runs struct {
	// Lease is how long a host may be silent before another takes its runs over. Zero means 30 seconds.
	Lease time.Duration `yaml:"lease,omitempty"`
	// Retain is how long a run is kept once it has ended. Zero means for ever.
	Retain time.Duration `yaml:"retain,omitempty"`
}

// Audit is how the audit log is kept.
type Audit struct {
	// Retain is how long records are kept. Zero means for ever.
	Retain time.Duration `yaml:"retain,omitempty"`
	// KeyFile is the key that signs checkpoints. Empty means drawbridge/audit.key in the user's config folder.
	KeyFile string `yaml:"key_file,omitempty"`
	// Notify names the webhooks that get checkpoints.
	Notify map[string]Recipient `yaml:"notify,omitempty"`
}

func (c *Config) fillAudit() error {
	c.Audit.KeyFile = c.keyPath(c.Audit.KeyFile, "audit.key")
	if c.isInState(c.Audit.KeyFile) {
		return c.origin.errorf("audit.key_file",
			"must be outside the state folder, so that whoever can write the log cannot sign it")
	}
	return checkEach("audit.notify", c.Audit.Notify, c.checkCheckpointRecipient)
}

func (c Config) checkCheckpointRecipient(at string, to Recipient) error {
	if to.Webhook == "" || to.Secret == "" || to.Slack != "" || to.Tenants != nil {
		return c.origin.errorf(at, "give a webhook and a secret to sign with, and no slack or tenants")
	}
	return c.checkAccess(at, to.Access)
}

// OnPostgres reports whether the state is in PostgreSQL.
func (c Config) OnPostgres() bool {
	return strings.HasPrefix(c.State, "postgres://") || strings.HasPrefix(c.State, "postgresql://")
}

func (c *Config) fillState() error {
	c.Runs.Lease = cmp.Or(c.Runs.Lease, 30*time.Second)
	if c.Runs.Lease < time.Second {
		return c.origin.errorf("runs.lease", "must be at least 1s")
	}
	if c.OnPostgres() {
		return nil
	}
	if strings.Contains(c.State, "://") {
		return c.origin.errorf("state", "must be a folder, or a postgres:// URL")
	}
	c.State = c.path(cmp.Or(c.State, ".drawbridge"))
	return nil
}
