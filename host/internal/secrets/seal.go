// Package secrets encrypts the built-in store's secrets, and reads Vault's.
//
// A sealed secret is an age file, which has its own version. It holds the secret's name, a newline and its value, so
// that one secret cannot be put in another's place. No error quotes a key or a value. Everything here may be used
// concurrently, and processes that make a key file at the same time all get the same key.
package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

// A Key seals and opens secrets. It is an age identity.
type Key struct{ identity *age.X25519Identity }

// ReadKey reads a key file, such as age-keygen writes.
func ReadKey(path string) (Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return Key{}, fmt.Errorf("the key of the secret store cannot be read: %w", err)
	}
	defer file.Close()
	identities, _ := age.ParseIdentities(file) // its error could quote the key
	for _, identity := range identities {
		if x, ok := identity.(*age.X25519Identity); ok {
			return Key{x}, nil
		}
	}
	return Key{}, fmt.Errorf("%s is not an age key", path)
}

// EnsureKey reads a key file, which it first makes if there is none.
func EnsureKey(path string) (Key, error) {
	if key, err := ReadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return Key{}, err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return Key{}, err
	}
	defer lock.Close()
	if key, err := ReadKey(path); !errors.Is(err, fs.ErrNotExist) { // another process was first
		return key, err
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return Key{}, err
	}
	// WriteFile makes a new file readable by its owner alone.
	return Key{identity}, atomic.WriteFile(path, strings.NewReader(identity.String()+"\n"))
}

// Seal encrypts a secret.
func (k Key) Seal(name, value string) ([]byte, error) {
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, k.identity.Recipient())
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(w, name+"\n"+value)
	err = errors.Join(err, w.Close())
	return sealed.Bytes(), err
}

// Open decrypts a secret.
func (k Key) Open(name string, sealed []byte) (string, error) {
	plain, err := k.decrypt(sealed)
	value, hasName := strings.CutPrefix(string(plain), name+"\n")
	if err != nil || !hasName {
		return "", fmt.Errorf("the secret %s was not sealed with this key, or has been changed", name)
	}
	return value, nil
}

func (k Key) decrypt(sealed []byte) ([]byte, error) {
	r, err := age.Decrypt(bytes.NewReader(sealed), k.identity)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
