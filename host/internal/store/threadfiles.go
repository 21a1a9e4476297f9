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

// A FileInfo is a file of a thread.
type FileInfo struct {
	// Path is as a script names it, and ID as read_document does.
	Path string `json:"path"`
	ID   string `json:"id"`
	Size int64  `json:"size"`
}

// InfoOf describes a file of a thread.
func InfoOf(thread string, f sandbox.File) FileInfo {
	return FileInfo{Path: "/thread/" + f.Path, ID: "thread:" + thread + "/" + f.Path, Size: f.Size}
}

// files returns a thread's files and folders without their content. It sorts them by the bytes of their paths, since
// a database's own order depends on its collation.
func (t *tx) files(threadID string) (files []sandbox.File) {
	var f sandbox.File
	t.query(`
		SELECT path, size, modified, inode, digest
		FROM thread_files
		WHERE thread_id = $1`,
		threadID,
	).each([]any{&f.Path, &f.Size, &f.Modified, &f.Inode, &f.Digest}, func() {
		f.Dir = f.Digest == ""
		files = append(files, f)
	})
	slices.SortFunc(files, func(a, b sandbox.File) int { return strings.Compare(a.Path, b.Path) })
	return files
}

// ThreadFiles returns a thread with its files and folders, without their content.
func (s *Store) ThreadFiles(ctx context.Context, owner actions.Caller, name string) (Thread, []sandbox.File, error) {
	var thread Thread
	var files []sandbox.File
	err := s.read(ctx, func(t *tx) {
		thread = t.thread(owner, name)
		files = t.files(thread.id)
	})
	return thread, files, err
}

// ThreadFile returns a file's content.
func (s *Store) ThreadFile(ctx context.Context, owner actions.Caller, name, path string) (data []byte, err error) {
	err = s.read(ctx, func(t *tx) {
		thread := t.thread(owner, name)
		found := t.query(`
			SELECT data
			FROM thread_files
			WHERE thread_id = $1 AND path = $2 AND digest <> ''`,
			thread.id, path,
		).scan(&data)
		if !found {
			t.fail(actions.Errorf(ErrNotFound, "the thread %q has no file %.200q", name, path))
		}
	})
	return data, err
}

// Overlay returns files with others added or in their place, and with the folders that those need.
// It is an error if a file and a folder would have one path.
func Overlay(files []sandbox.File, added ...sandbox.File) ([]sandbox.File, error) {
	files = slices.Clone(files)
	indexOfPath := map[string]int{}
	for i, f := range files {
		indexOfPath[f.Path] = i
	}
	for _, file := range added {
		for entry := file; entry.Path != "."; entry = folderOf(entry) {
			i, exists := indexOfPath[entry.Path]
			switch {
			case !exists:
				indexOfPath[entry.Path] = len(files)
				files = append(files, entry)
			case files[i].Dir != entry.Dir:
				return nil, actions.Errorf(actions.ErrConflict,
					"/thread/%s cannot be written, because /thread/%s is in its way", file.Path, entry.Path)
			case !entry.Dir:
				files[i] = entry
			}
		}
	}
	return files, nil
}

func folderOf(f sandbox.File) sandbox.File {
	return sandbox.File{Path: path.Dir(f.Path), Dir: true, Modified: f.Modified}
}

// SizeOf adds up the bytes of files.
func SizeOf(files []sandbox.File) (size int64) {
	for _, f := range files {
		size += f.Size
	}
	return size
}

// setFiles changes a thread's stored files from before to after, and writes only what differs.
func (t *tx) setFiles(threadID string, before, after []sandbox.File) {
	unmatched := map[string]sandbox.File{}
	for _, f := range before {
		unmatched[f.Path] = f
	}
	for _, f := range after {
		old, existed := unmatched[f.Path]
		delete(unmatched, f.Path)
		switch {
		case !existed || old.Digest != f.Digest:
			t.exec(`
				INSERT INTO thread_files (thread_id, path, size, modified, inode, digest, data)
				VALUES ($1, $2, $3, $4, $5, $6, $7)
				ON CONFLICT (thread_id, path) DO UPDATE
				SET size = $3, modified = $4, inode = $5, digest = $6, data = $7`,
				threadID, f.Path, f.Size, f.Modified, int64(f.Inode), f.Digest, f.Data)
		case old.Modified != f.Modified || old.Inode != f.Inode:
			t.exec(`
				UPDATE thread_files
				SET modified = $3, inode = $4
				WHERE thread_id = $1 AND path = $2`,
				threadID, f.Path, f.Modified, int64(f.Inode))
		}
	}
	for path := range unmatched {
		t.exec(`DELETE FROM thread_files WHERE thread_id = $1 AND path = $2`, threadID, path)
	}
	t.exec(`UPDATE threads SET file_count = $2, file_bytes = $3 WHERE id = $1`, threadID, len(after), SizeOf(after))
}

// PutFiles adds files to a thread that no run has, which it makes if need be. limit bounds that thread's files.
// The change is durable if it comes with audit records.
func (s *Store) PutFiles(
	ctx context.Context, owner actions.Caller, name string, files []sandbox.File,
	quota config.Threads, limit config.Size, records ...audit.Record,
) error {
	return s.write(ctx, durableIf(records != nil), func(t *tx) {
		thread := t.claimThread(owner, name, quota)
		before := t.files(thread.id)
		after, err := Overlay(before, files...)
		if err != nil {
			t.fail(err)
			return
		}
		if SizeOf(after) > int64(limit) {
			t.fail(sandbox.SizeLimit("files", int64(limit), "nothing was saved; delete some of the thread's files"))
			return
		}
		t.checkStorage(thread, after, thread.VariableBytes, quota)
		t.setFiles(thread.id, before, after)
		t.audit(records...)
	})
}
