package checkpoint

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
	"golang.org/x/mod/sumdb/note"
)

// A Key signs checkpoints. Its file has the private key on one line and the public key on the next, in the forms of
// [note.GenerateKey].
type Key struct {
	// Public is all that is needed to check a checkpoint.
	Public string
	signer note.Signer
}

// ReadKey reads a key file. No error quotes the key.
func ReadKey(path string) (Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Key{}, fmt.Errorf("the key of the audit log cannot be read: %w", err)
	}
	notAKey := fmt.Errorf("%s is not a key of an audit log", path)
	lines := strings.Fields(string(data))
	if len(lines) != 2 {
		return Key{}, notAKey
	}
	signer, signerErr := note.NewSigner(lines[0])
	verifier, verifierErr := note.NewVerifier(lines[1])
	if signerErr != nil || verifierErr != nil || signer.KeyHash() != verifier.KeyHash() {
		return Key{}, notAKey
	}
	return Key{Public: lines[1], signer: signer}, nil
}

// EnsureKey reads a key file, which it first makes if there is none. Processes that do so at once get the same key.
func EnsureKey(path string) (Key, error) {
	if path == "" {
		return Key{}, errors.New("the account has no home for the key of the audit log; set audit.key_file")
	}
	if key, err := ReadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	unlock, err := lockBeside(path)
	if err != nil {
		return Key{}, err
	}
	defer unlock()
	if key, err := ReadKey(path); !errors.Is(err, fs.ErrNotExist) { // another process was first
		return key, err
	}

	private, public, err := note.GenerateKey(rand.Reader, "drawbridge")
	if err != nil {
		return Key{}, err
	}
	// WriteFile makes a new file readable by its owner alone.
	if err := atomic.WriteFile(path, strings.NewReader(private+"\n"+public+"\n")); err != nil {
		return Key{}, err
	}
	return ReadKey(path)
}

// lockBeside makes a file's folder, and waits for the lock by which the file's writers take turns.
func lockBeside(path string) (unlock func(), _ error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// Sign returns the checkpoint with its Key and Note.
func (k Key) Sign(c Checkpoint) (Checkpoint, error) {
	signed, err := note.Sign(&note.Note{Text: c.text()}, k.signer)
	c.Key = k.Public
	c.Note = string(signed)
	return c, err
}
