package settings

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/secrets"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	// minSecret is the shortest secret that can be redacted without spoiling ordinary text.
	minSecret = 6
	maxSecret = 64 << 10
)

var secretName = regexp.MustCompile(`^[\w.-]{1,100}$`)

// SetSecret encrypts a value into the built-in store. The first secret makes the key file.
func (m *Manager) SetSecret(ctx context.Context, owner auth.Actor, name, value string) error {
	settings := m.Current().Secrets
	switch {
	case settings.Vault != nil:
		return actions.Errorf(actions.ErrInvalid, "the config takes its secrets from Vault, so set it there")
	case settings.KeyFile == "":
		return actions.Errorf(config.ErrInvalid, "this user has no config folder for the key; set secrets.key_file")
	case !secretName.MatchString(name):
		return actions.Errorf(actions.ErrInvalid, "a secret's name is letters, digits, hyphens, dots and underscores")
	case len(value) < minSecret || len(value) > maxSecret:
		return actions.Errorf(actions.ErrInvalid,
			"a secret has %d bytes to %d KiB; a shorter one cannot be redacted", minSecret, maxSecret>>10)
	}

	stored, err := m.store.Secrets(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(stored, func(s store.Secret) bool { return s.Name == name })
	key, err := keyOf(others, settings.KeyFile)
	if err != nil {
		return err
	}
	sealed, err := key.Seal(name, value)
	if err != nil {
		return err
	}
	return m.store.SetSecret(ctx, name, sealed, owner.CredentialRecord("set", "the secret "+name))
}

// keyOf returns the key that some secrets were sealed with, since a second key would leave the store in two halves.
// If there are no secrets, it makes a key if need be.
func keyOf(stored []store.Secret, keyFile string) (key secrets.Key, err error) {
	if len(stored) == 0 {
		return secrets.EnsureKey(keyFile)
	}
	key, err = secrets.ReadKey(keyFile)
	if err != nil {
		return key, err
	}
	_, err = key.Open(stored[0].Name, stored[0].Sealed)
	return key, err
}

// RemoveSecret removes a secret from the built-in store.
func (m *Manager) RemoveSecret(ctx context.Context, owner auth.Actor, name string) error {
	return m.store.SetSecret(ctx, name, nil, owner.CredentialRecord("removed", "the secret "+name))
}

// secretLookup returns what resolves a config's secrets. It reads the store, or Vault, once and only if it is called.
func (m *Manager) secretLookup(cfg config.Config) func(name string) (string, error) {
	if cfg.Secrets.Vault != nil {
		return m.vault.lookup(cfg)
	}
	readStore := sync.OnceValues(func() ([]store.Secret, error) { return m.store.Secrets(context.Background()) })
	return func(name string) (string, error) {
		stored, err := readStore()
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(stored, func(s store.Secret) bool { return s.Name == name })
		if i < 0 {
			return "", fmt.Errorf("the secret %s is not set; run `drawbridge secrets set %[1]s`", name)
		}
		key, err := secrets.ReadKey(cfg.Secrets.KeyFile)
		if err != nil {
			return "", err
		}
		return key.Open(name, stored[i].Sealed)
	}
}
