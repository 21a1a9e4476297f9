package sandbox

import (
	"crypto/sha256"
	"fmt"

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

// NewFile returns a file that holds a copy of data.
func NewFile(path string, data []byte, modified int64) File {
	return File{
		Path:     path,
		Size:     int64(len(data)),
		Modified: modified,
		Digest:   fmt.Sprintf("%x", sha256.Sum256(data)),
		Data:     append([]byte{}, data...), // not nil, even for an empty file
	}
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
		entries[i] = memfs.Entry{
			Path:     f.Path,
			Dir:      f.Dir,
			Size:     f.Size,
			Modified: f.Modified,
			Inode:    f.Inode,
			Read:     func() []byte { return in.readThreadFile(turn, f.Path) },
		}
	}
	in.thread.Fill(threadInodes, entries)
	in.thread.Closed = false
	if turn.Variables == nil {
		return nil
	}
	return in.restore(turn, img)
}

// readThreadFile returns the content of one of a turn's files, or stops the guest.
func (in *instance) readThreadFile(turn *Turn, path string) []byte {
	if in.meter != nil && in.meter.counting {
		// The guest must not hold a core while it waits.
		in.meter.stop()
		defer in.meter.start()
	}
	data, err := turn.Read(path)
	if err != nil {
		in.stop(err)
	}
	return data
}

// leave returns the state that a script has left.
func (in *instance) leave(turn *Turn, img *image) (_ *Thread, err error) {
	// A file that has only been renamed is first read here, and that may fail.
	defer in.recoverStop(&err)

	files, err := in.threadFiles(turn.Files)
	if err != nil {
		return nil, err
	}
	for fd := range in.firstFD() {
		if d := in.describe(fd); d != nil && d.Mount != nil {
			return nil, &CrashError{fmt.Sprintf("the script closed descriptor %d, which is the sandbox's own", fd)}
		}
	}
	variables, err := in.capture(turn.Variables, files, img)
	if err != nil {
		return nil, err
	}
	return &Thread{Variables: variables, Files: files}, nil
}

// threadFiles lists what is under /thread. Only a file whose content differs from what it was before has its Data.
func (in *instance) threadFiles(before []File) (files []File, err error) {
	digests := map[string]string{}
	for _, f := range before {
		digests[f.Path] = f.Digest
	}
	in.thread.Walk(func(e memfs.Entry) bool {
		files = append(files, fileOf(e, digests[e.Path]))
		if len(files) > MaxThreadFiles || len(e.Path) > MaxThreadPath {
			err = &LimitError{
				Limit:  "files",
				Value:  fmt.Sprintf("%d in a thread, with paths of %d bytes", MaxThreadFiles, MaxThreadPath),
				Advice: "keep fewer files under /thread, and in fewer folders",
			}
		}
		return err == nil
	})
	return files, err
}

// fileOf describes an entry of /thread, given the digest of the file that had its path before the script.
func fileOf(e memfs.Entry, oldDigest string) File {
	if e.Changed {
		f := NewFile(e.Path, e.Read(), e.Modified)
		f.Inode = e.Inode
		if f.Digest == oldDigest {
			f.Data = nil
		}
		return f
	}
	f := File{Path: e.Path, Dir: e.Dir, Size: e.Size, Modified: e.Modified, Inode: e.Inode}
	if !e.Dir {
		f.Digest = oldDigest
	}
	return f
}
