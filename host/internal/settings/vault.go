package settings

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/secrets"
)

// RefreshVault reads the config's entry in Vault again, if it has one. [Manager.ReloadIfChanged] takes in any change.
func (m *Manager) RefreshVault(ctx context.Context) error {
	cfg := m.Current().Config
	if cfg.Secrets.Vault == nil {
		return nil
	}
	_, err := m.vault.fetch(ctx, cfg)
	return err
}

// A vaultCache is Vault's last answer, so that a reload neither waits for Vault nor fails with it.
type vaultCache struct {
	last atomic.Pointer[vaultEntry]
	// changes counts the answers that differed from the one before.
	changes atomic.Int64
}

type vaultEntry struct {
	url    string
	fields map[string]string
}

func (c *vaultCache) fetch(ctx context.Context, cfg config.Config) (map[string]string, error) {
	vault, err := cfg.ResolveVault()
	if err != nil {
		return nil, err
	}
	fields, err := secrets.FromVault(ctx, web.New(webOptions("secrets.vault", vault.Access)), vault.URL)
	if err != nil {
		return nil, err
	}
	before := c.last.Swap(&vaultEntry{url: cfg.Secrets.Vault.URL, fields: fields})
	if before != nil && !maps.Equal(before.fields, fields) {
		c.changes.Add(1)
	}
	return fields, nil
}

// lookup returns what resolves a config's secrets. It asks Vault at most once, and only for a field that is not cached.
func (c *vaultCache) lookup(cfg config.Config) func(name string) (string, error) {
	fetchOnce := sync.OnceValues(func() (map[string]string, error) { return c.fetch(context.Background(), cfg) })
	return func(name string) (string, error) {
		last := c.last.Load()
		if last != nil && last.url == cfg.Secrets.Vault.URL && last.fields[name] != "" {
			return last.fields[name], nil
		}
		fields, err := fetchOnce()
		if err != nil {
			return "", err
		}
		value, found := fields[name]
		if !found {
			return "", fmt.Errorf("the entry in Vault has no field %s", name)
		}
		return value, nil
	}
}
