package libraries

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// The marker is a file that shows a folder to be this package's, and so safe to replace. It also keeps it out of Git.
const (
	markerName = ".gitignore"
	markerText = "# `drawbridge libraries` replaces this folder whole. Keep nothing else in it.\n*\n"
)

// A commit puts a finished change in place.
type commit struct {
	folder       string
	lock, config snapshot
	newConfig    []byte
}

// A snapshot is a file as it was when a change began.
type snapshot struct {
	path    string
	data    []byte
	existed bool
}

func makeFolder(path string) error {
	if err := os.Mkdir(path, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(path, markerName), []byte(markerText), 0o644)
}

// prepareCommit finds out, before anything is fetched, whether the folder can be replaced and the config edited.
func (p Project) prepareCommit() (c commit, err error) {
	c.folder = p.Folder()
	entries, err := os.ReadDir(c.folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	marker, _ := os.ReadFile(filepath.Join(c.folder, markerName)) // there may be none
	if len(entries) > 0 && string(marker) != markerText {
		return c, invalidf("%s was not made by this command, which would replace it; move it", c.folder)
	}

	if c.lock, err = takeSnapshot(p.LockFile()); err != nil {
		return c, err
	}
	if c.config, err = takeSnapshot(p.Config); err != nil {
		return c, err
	}
	c.newConfig = c.config.data
	if !c.config.existed {
		c.newConfig = []byte(p.NewConfig)
	}
	if !p.isInConfig() {
		c.newConfig, err = withFolder(c.newConfig, "./"+filepath.Base(c.folder))
	}
	return c, err
}

// apply replaces the folder, the lock file and the config, or else none of them.
func (c commit) apply(w *workspace, lock Lock) error {
	for _, before := range []snapshot{c.lock, c.config} {
		now, err := takeSnapshot(before.path)
		if err != nil {
			return err
		}
		if !bytes.Equal(now.data, before.data) {
			return fmt.Errorf("%s was changed in the meantime; run the command again", before.path)
		}
	}
	newLock, err := lock.encode()
	if err != nil {
		return err
	}

	aside := filepath.Join(w.dir, "old-libraries")
	return allOrNothing(
		step{
			do:   func() error { return renameIfThere(c.folder, aside) },
			undo: func() error { return renameIfThere(aside, c.folder) },
		},
		step{
			do:   func() error { return os.Rename(w.folder(), c.folder) },
			undo: func() error { return os.Rename(c.folder, w.folder()) },
		},
		c.lock.replacement(newLock, 0o644),
		c.config.replacement(c.newConfig, 0o600),
	)
}

// A step is a change to the disk that can be taken back.
type step struct{ do, undo func() error }

func allOrNothing(steps ...step) error {
	if len(steps) == 0 {
		return nil
	}
	if err := steps[0].do(); err != nil {
		return err
	}
	if err := allOrNothing(steps[1:]...); err != nil {
		return errors.Join(err, steps[0].undo())
	}
	return nil
}

func renameIfThere(from, to string) error {
	err := os.Rename(from, to)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// takeSnapshot follows links, so that a file which is replaced stays where it was.
func takeSnapshot(path string) (snapshot, error) {
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return snapshot{path: path}, nil
	}
	if err != nil {
		return snapshot{}, err
	}
	data, err := os.ReadFile(target)
	return snapshot{path: target, data: data, existed: true}, err
}

// replacement returns the step that gives the file new content. The mode is for a file that did not exist.
func (s snapshot) replacement(data []byte, mode fs.FileMode) step {
	if !s.existed {
		return step{
			do:   func() error { return os.WriteFile(s.path, data, mode) },
			undo: func() error { return os.Remove(s.path) },
		}
	}
	write := func(content []byte) error {
		if bytes.Equal(data, s.data) {
			return nil
		}
		return atomic.WriteFile(s.path, bytes.NewReader(content))
	}
	return step{
		do:   func() error { return write(data) },
		undo: func() error { return write(s.data) },
	}
}
