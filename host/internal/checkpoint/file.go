package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/drawbridge/drawbridge/actions"
)

// A File keeps a log's latest checkpoint outside its state, where the state's writers cannot remove it. It has the
// public key on its first line, and then the note.
type File struct {
	path string // empty if the account has no folder for it
}

// FileOf returns the file of the state at a place. It goes by the place and by nothing in the state, since whoever
// replaces a log could change that too.
func FileOf(place string) File {
	dir, err := os.UserConfigDir()
	if err != nil {
		return File{}
	}
	return File{filepath.Join(dir, "drawbridge", "checkpoints", actions.Digest([]byte(place))[:32])}
}

// Read returns the checkpoint, or nil if none is kept.
func (f File) Read() (*Checkpoint, error) {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	key, signed, _ := strings.Cut(string(data), "\n")
	c, err := Open(signed, key)
	if err != nil {
		return nil, fmt.Errorf("the checkpoint in %s cannot be used, so move that file aside: %v", f.path, err.Error())
	}
	return &c, nil
}

// Lock waits until no other process is about to replace the checkpoint.
func (f File) Lock() (unlock func(), _ error) {
	if f.path == "" {
		return nil, errors.New("the account has no home in which to keep a checkpoint")
	}
	return lockBeside(f.path)
}

// Write replaces the checkpoint. The caller holds the lock.
func (f File) Write(c Checkpoint) error {
	return atomic.WriteFile(f.path, strings.NewReader(c.Key+"\n"+c.Note))
}

// CopyTo makes another file have this one's checkpoint, or none if this has none.
func (f File) CopyTo(other File) error {
	c, err := f.Read()
	if err != nil {
		return err
	}
	if c != nil {
		return other.Write(*c)
	}
	if err := os.Remove(other.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
