package store

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/sandbox"
)

// files are in the order of their bytes, whatever the database's own.
func (t *tx) files(threadID string) (all []sandbox.File) {
	var f sandbox.File
	t.each([]any{&f.Path, &f.Size, &f.Modified, &f.Inode, &f.Digest}, func() {
		f.Dir = f.Digest == ""
		all = append(all, f)
	}, `SELECT path, size, modified, inode, digest FROM thread_files WHERE thread_id = $1`, threadID)
	slices.SortFunc(all, func(a, b sandbox.File) int { return strings.Compare(a.Path, b.Path) })
	return all
}

// ThreadFiles returns a thread with its files and folders, without their content.
func (s *Store) ThreadFiles(ctx context.Context, owner actions.Caller, name string) (h Thread, files []sandbox.File, err error) {
	err = s.read(ctx, func(t *tx) {
		h = t.thread(owner, name)
		files = t.files(h.id)
	})
	return h, files, err
}

// ThreadFile returns a file's content.
func (s *Store) ThreadFile(ctx context.Context, owner actions.Caller, name, path string) (data []byte, err error) {
	err = s.read(ctx, func(t *tx) {
		if !t.get([]any{&data}, `SELECT data FROM thread_files WHERE thread_id = $1 AND path = $2 AND digest <> ''`, t.thread(owner, name).id, path) {
			t.fail(actions.Errorf(ErrNotFound, "the thread %q has no file %.200q", name, path))
		}
	})
	return data, err
}

// Overlay returns files with others added or in their place, and with the folders that those need.
// It is an error if a file and a folder would have one path.
func Overlay(files []sandbox.File, added ...sandbox.File) ([]sandbox.File, error) {
	files, at := slices.Clone(files), map[string]int{}
	for i, f := range files {
		at[f.Path] = i
	}
	for _, file := range added {
		for f := file; f.Path != "."; f = (sandbox.File{Path: path.Dir(f.Path), Dir: true, Modified: f.Modified}) {
			switch i, taken := at[f.Path]; {
			case !taken:
				at[f.Path], files = len(files), append(files, f)
			case files[i].Dir != f.Dir:
				return nil, actions.Errorf(actions.ErrConflict, "/thread/%s cannot be written, because /thread/%s is in its way", file.Path, f.Path)
			case !f.Dir:
				files[i] = f
			}
		}
	}
	return files, nil
}

// SizeOf adds up the bytes of files.
func SizeOf(files []sandbox.File) (size int64) {
	for _, f := range files {
		size += f.Size
	}
	return size
}

// setFiles stores the difference between two lists.
func (t *tx) setFiles(threadID string, before, after []sandbox.File) {
	left := map[string]sandbox.File{}
	for _, f := range before {
		left[f.Path] = f
	}
	for _, f := range after {
		switch was, known := left[f.Path]; {
		case !known || was.Digest != f.Digest:
			t.exec(`INSERT INTO thread_files (thread_id, path, size, modified, inode, digest, data) VALUES ($1, $2, $3, $4, $5, $6, $7)
				ON CONFLICT (thread_id, path) DO UPDATE SET size = $3, modified = $4, inode = $5, digest = $6, data = $7`, threadID, f.Path, f.Size, f.Modified, int64(f.Inode), f.Digest, f.Data)
		case was.Modified != f.Modified || was.Inode != f.Inode:
			t.exec(`UPDATE thread_files SET modified = $3, inode = $4 WHERE thread_id = $1 AND path = $2`, threadID, f.Path, f.Modified, int64(f.Inode))
		}
		delete(left, f.Path)
	}
	for path := range left {
		t.exec(`DELETE FROM thread_files WHERE thread_id = $1 AND path = $2`, threadID, path)
	}
	t.exec(`UPDATE threads SET file_count = $2, file_bytes = $3 WHERE id = $1`, threadID, len(after), SizeOf(after))
}

// PutFiles adds files to a thread that no run has, which it makes if need be. limit bounds that thread's files.
func (s *Store) PutFiles(ctx context.Context, owner actions.Caller, name string, files []sandbox.File, quota config.Threads, limit config.Size, records ...audit.Record) error {
	return s.write(ctx, records != nil, func(t *tx) {
		h := t.claimThread(owner, name, quota)
		before := t.files(h.id)
		after, err := Overlay(before, files...)
		if t.fail(err); SizeOf(after) > int64(limit) {
			t.fail(sandbox.SizeLimit("files", int64(limit), "nothing was saved; delete some of the thread's files"))
		}
		t.mustFit(h, after, h.VariableBytes, quota)
		t.setFiles(h.id, before, after)
		t.audit(records...)
	})
}
