package sandbox

import (
	"crypto/sha256"
	"fmt"
	"slices"

	xsys "github.com/tetratelabs/wazero/experimental/sys"

	"github.com/drawbridge/drawbridge/sandbox/internal/memfs"
)

// Bounds on the files of a thread, besides [Limits.Files].
const (
	MaxThreadFiles = 10_000
	MaxThreadPath  = 1000
)

// A Thread is what one script leaves for the next: its variables, and the files under /thread.
type Thread struct {
	// Variables is nil for an interpreter at its start image.
	Variables *Variables
	Files     []File
}

// A File is a file or folder of a thread.
type File struct {
	// Path is below /thread, with no slash at either end.
	Path string
	Dir  bool
	Size int64
	// Modified is in nanoseconds. Inode is zero until a script has seen the file.
	Modified int64
	Inode    uint64
	// Digest is the SHA-256 of its content.
	Digest string
	// Data is set, in a [Result], for a file that is new or has changed.
	Data []byte
}

// NewFile returns a file with its content.
func NewFile(path string, data []byte, modified int64) File {
	return File{Path: path, Size: int64(len(data)), Modified: modified, Digest: fmt.Sprintf("%x", sha256.Sum256(data)), Data: append([]byte{}, data...)}
}

// A Turn is a job's place in a thread.
//
// Such a job keeps as much of each output stream as half of [Limits.Files], so that the host can make a file of it.
type Turn struct {
	Thread
	// Read returns the content of one of the files, when the script first opens it.
	Read func(path string) ([]byte, error)
	// Discard, if not nil, is asked when the script ends whether to spare the work of keeping its state.
	Discard func() bool
}

// enter gives an instance the state that the last script left.
func (in *instance) enter(turn *Turn, img *image) error {
	entries := make([]memfs.Entry, len(turn.Files))
	for i, f := range turn.Files {
		entries[i] = memfs.Entry{Path: f.Path, Dir: f.Dir, Size: f.Size, Modified: f.Modified, Inode: f.Inode, Read: func() []byte {
			if in.meter != nil && in.meter.counting { // the wait must not hold a core
				in.meter.stop()
				defer in.meter.start()
			}
			data, err := turn.Read(f.Path)
			if err != nil {
				in.stop(err)
			}
			return data
		}}
	}
	in.thread.Fill(threadInodes, entries)
	in.thread.Closed = false
	if turn.Variables == nil {
		return nil
	}
	return in.restore(turn, img)
}

// leave returns the state that a script has left.
func (in *instance) leave(turn *Turn, img *image) (after *Thread, err error) {
	defer func() {
		if in.stopped != nil { // a file that had only been renamed could not be read
			_, after, err = recover(), nil, in.stopped
		}
	}()
	after, digests := &Thread{}, map[string]string{}
	for _, f := range turn.Files {
		digests[f.Path] = f.Digest
	}
	in.thread.Walk(func(e memfs.Entry) bool {
		f := File{Path: e.Path, Dir: e.Dir, Size: e.Size, Modified: e.Modified}
		if e.Changed {
			f = NewFile(e.Path, e.Read(), e.Modified)
		}
		if !e.Dir && (!e.Changed || f.Digest == digests[f.Path]) {
			f.Digest, f.Data = digests[f.Path], nil
		}
		f.Inode = e.Inode
		if after.Files = append(after.Files, f); len(after.Files) > MaxThreadFiles || len(e.Path) > MaxThreadPath {
			err = &LimitError{"files", fmt.Sprintf("%d in a thread, with paths of %d bytes", MaxThreadFiles, MaxThreadPath), "keep fewer files under /thread, and in fewer folders"}
		}
		return err == nil
	})
	if err != nil {
		return nil, err
	}
	for fd := range in.firstFD() {
		if d := in.describe(fd); d != nil && d.Mount != nil {
			return nil, &CrashError{fmt.Sprintf("the script closed descriptor %d, which is the sandbox's own", fd)}
		}
	}
	after.Variables, err = in.capture(turn.Variables, after.Files, img)
	return after, err
}

// An openFile is a descriptor that a script has left open.
type openFile struct {
	FD int `json:"fd"`
	// Mount is an index into the instance's, or -1 if the file is gone.
	Mount  int    `json:"mount"`
	Name   string `json:"name,omitempty"`
	Digest string `json:"digest,omitempty"` // of a file of the thread, which may be replaced from outside
	Flag   uint32 `json:"flag,omitempty"`
	Offset int64  `json:"offset,omitempty"`
}

// firstFD comes after the standard streams and the mounts.
func (in *instance) firstFD() int { return 3 + len(in.mounts) }

func (in *instance) describe(fd int) *memfs.Descriptor {
	in.quota.Synced = nil
	in.wasi("fd_sync", uint64(fd))
	return in.quota.Synced
}

func (in *instance) openFiles(files []File) (open []openFile) {
	for fd := in.firstFD(); fd <= in.firstFD()+memfs.MaxOpen; fd++ {
		d := in.describe(fd)
		if d == nil {
			continue
		}
		f := openFile{FD: fd, Mount: slices.Index(in.mounts, d.Mount), Name: d.Name, Flag: uint32(d.Flag), Offset: d.Offset}
		if i := slices.IndexFunc(files, func(f File) bool { return f.Inode == d.Inode }); d.Mount == in.thread && i >= 0 {
			f.Name, f.Digest = files[i].Path, files[i].Digest
		} else if _, writable := d.Mount.(*memfs.FS); writable {
			f.Mount = -1
		}
		open = append(open, f)
	}
	return open
}

// reopen takes every number up to the last that was open, in order, and then frees those that were not.
func (in *instance) reopen(open []openFile, files []File, scratch uint32) {
	var free []int
	take := func(d memfs.Descriptor) {
		in.devices.Next = memfs.Reopen(&in.quota, d)
		in.wasm.Memory().WriteByte(scratch, 'x')
		in.wasi("path_open", uint64(3+slices.Index(in.mounts, xsys.FS(in.devices))), 0, uint64(scratch), 1, 0, 0, 0, 0, uint64(scratch))
		in.wasm.Memory().WriteUint32Le(scratch, 0)
	}
	fd := in.firstFD()
	for _, f := range open {
		for ; fd < f.FD; fd++ {
			take(memfs.Descriptor{})
			free = append(free, fd)
		}
		d := memfs.Descriptor{Name: f.Name, Flag: xsys.Oflag(f.Flag), Offset: f.Offset}
		if f.Mount >= 0 && (f.Digest == "" || slices.ContainsFunc(files, func(now File) bool { return now.Path == f.Name && now.Digest == f.Digest })) {
			d.Mount = in.mounts[f.Mount]
		}
		take(d)
		fd++
	}
	for _, fd := range free {
		in.wasi("fd_close", uint64(fd))
	}
}
