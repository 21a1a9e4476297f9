package host

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/secrets"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A shorter secret could not be redacted without spoiling ordinary text.
const minSecret, maxSecret = 6, 64 << 10

var secretName = regexp.MustCompile(`^[\w.-]{1,100}$`)

// A Secret names one of the built-in store's.
type Secret = store.Secret

// SetSecret encrypts a value into the built-in store. The first makes the key file.
func (h *Host) SetSecret(ctx context.Context, name, value string) error {
	switch settings := h.now().Secrets; {
	case settings.Vault != nil:
		return actions.Errorf(ErrInvalid, "the config takes its secrets from Vault, so set it there")
	case settings.KeyFile == "":
		return actions.Errorf(config.ErrInvalid, "this user has no config folder for the key; set secrets.key_file")
	case !secretName.MatchString(name):
		return actions.Errorf(ErrInvalid, "a secret's name is letters, digits, hyphens, dots and underscores")
	case len(value) < minSecret || len(value) > maxSecret:
		return actions.Errorf(ErrInvalid, "a secret has %d bytes to %d KiB; a shorter one cannot be redacted", minSecret, maxSecret>>10)
	}
	stored, err := h.store.Secrets(ctx)
	if err != nil {
		return err
	}
	// A second key would leave the store in two halves.
	others, load := slices.DeleteFunc(stored, func(s Secret) bool { return s.Name == name }), secrets.EnsureKey
	if len(others) > 0 {
		load = secrets.ReadKey
	}
	key, err := load(h.now().Secrets.KeyFile)
	if err == nil && len(others) > 0 {
		_, err = key.Open(others[0].Name, others[0].Sealed)
	}
	if err != nil {
		return err
	}
	sealed, err := key.Seal(name, value)
	if err != nil {
		return err
	}
	return h.store.SetSecret(ctx, name, sealed, h.ownersRecord("set", "the secret "+name))
}

// Secrets lists the built-in store's secrets, without their values.
func (h *Host) Secrets(ctx context.Context) ([]Secret, error) { return h.store.Secrets(ctx) }

// RemoveSecret removes one from the built-in store.
func (h *Host) RemoveSecret(ctx context.Context, name string) error {
	return h.store.SetSecret(ctx, name, nil, h.ownersRecord("removed", "the secret "+name))
}

// A vaultCache is Vault's last answer, so that a reload neither waits for Vault nor fails with it.
type vaultCache struct {
	last    atomic.Pointer[vaultEntry]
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
	if before := c.last.Swap(&vaultEntry{cfg.Secrets.Vault.URL, fields}); before != nil && !maps.Equal(before.fields, fields) {
		c.changes.Add(1)
	}
	return fields, nil
}

// secretSource reads the store, or Vault, once and only if it is asked.
func (h *Host) secretSource(cfg config.Config) func(name string) (string, error) {
	ctx := context.Background()
	if cfg.Secrets.Vault != nil {
		fields := sync.OnceValues(func() (map[string]string, error) { return h.vault.fetch(ctx, cfg) })
		return func(name string) (string, error) {
			if last := h.vault.last.Load(); last != nil && last.url == cfg.Secrets.Vault.URL && last.fields[name] != "" {
				return last.fields[name], nil
			}
			all, err := fields()
			if _, found := all[name]; err == nil && !found {
				err = fmt.Errorf("the entry in Vault has no field %s", name)
			}
			return all[name], err
		}
	}
	stored := sync.OnceValues(func() ([]Secret, error) { return h.store.Secrets(ctx) })
	return func(name string) (string, error) {
		all, err := stored()
		i := slices.IndexFunc(all, func(s Secret) bool { return s.Name == name })
		if err != nil {
			return "", err
		} else if i < 0 {
			return "", fmt.Errorf("the secret %s is not set; run `drawbridge secrets set %[1]s`", name)
		}
		key, err := secrets.ReadKey(cfg.Secrets.KeyFile)
		if err != nil {
			return "", err
		}
		return key.Open(name, all[i].Sealed)
	}
}
