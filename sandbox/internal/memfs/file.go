package memfs

import (
	"bytes"
	"io"
	"maps"
	"math"
	"slices"

	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"
)

// A file is an open descriptor. Its methods implement [xsys.File].
type file struct {
	xsys.UnimplementedFile

	fs                     *FS
	mount                  xsys.FS
	name                   string // set only in a mount that cannot change
	node                   *node
	reads, writes, appends bool
	closed                 bool
	offset                 int64
	listed                 string // the last name that Readdir gave
}

func (f *file) Ino() (sys.Inode, xsys.Errno)   { return f.node.inode, 0 }
func (f *file) IsDir() (bool, xsys.Errno)      { return f.node.isDir(), 0 }
func (f *file) Stat() (sys.Stat_t, xsys.Errno) { return f.node.stat(), 0 }
func (f *file) IsAppend() bool                 { return f.appends }

func (f *file) SetAppend(enable bool) xsys.Errno {
	f.appends = enable
	return 0
}

// check returns why a read or write at offset must fail, or 0. allowed says whether the file was opened for it.
func (f *file) check(allowed bool, offset int64) xsys.Errno {
	switch {
	case f.node.isDir():
		return xsys.EISDIR
	case !allowed:
		return xsys.EBADF
	case offset < 0 || offset > math.MaxInt64/2:
		return xsys.EINVAL
	}
	return 0
}

func (f *file) Read(p []byte) (int, xsys.Errno) {
	n, errno := f.Pread(p, f.offset)
	f.offset += int64(n)
	return n, errno
}

func (f *file) Pread(p []byte, offset int64) (int, xsys.Errno) {
	if errno := f.check(f.reads, offset); errno != 0 {
		return 0, errno
	}
	if offset >= int64(len(f.node.data)) {
		return 0, 0
	}
	return copy(p, f.node.data[offset:]), 0
}

func (f *file) Write(p []byte) (int, xsys.Errno) {
	if f.appends {
		f.offset = int64(len(f.node.data))
	}
	n, errno := f.Pwrite(p, f.offset)
	f.offset += int64(n)
	return n, errno
}

func (f *file) Pwrite(p []byte, offset int64) (int, xsys.Errno) {
	if errno := f.check(f.writes, offset); errno != 0 {
		return 0, errno
	}
	if len(p) == 0 {
		return 0, 0
	}
	f.resize(max(offset+int64(len(p)), int64(len(f.node.data))))
	return copy(f.node.data[offset:], p), 0
}

func (f *file) Truncate(size int64) xsys.Errno {
	if errno := f.check(f.writes, size); errno != 0 {
		return errno
	}
	f.resize(size)
	return 0
}

// resize sets the file's size, charges the quota for it, and marks the file as changed.
func (f *file) resize(size int64) {
	n := f.node
	more := size - int64(len(n.data))
	f.fs.quota.grow(more)
	if more >= 0 {
		n.data = append(n.data, make([]byte, more)...)
	} else {
		n.data = bytes.Clone(n.data[:size]) // the quota no longer covers the rest
	}
	n.modified = f.fs.now()
	n.origin = ""
}

// position keeps go vet from taking Seek for a faulty io.Seeker.
type position = int64

func (f *file) Seek(offset position, whence int) (position, xsys.Errno) {
	switch whence {
	case io.SeekCurrent:
		offset += f.offset
	case io.SeekEnd:
		offset += int64(len(f.node.data))
	}
	if offset < 0 {
		return 0, xsys.EINVAL
	}
	f.offset = offset
	f.listed = ""
	return offset, 0
}

// Readdir lists in name order. It gives at least n entries, not at most: wazero
// keeps the surplus, and sorting once for every few entries would be quadratic.
func (f *file) Readdir(int) ([]xsys.Dirent, xsys.Errno) {
	if !f.node.isDir() {
		return nil, xsys.ENOTDIR
	}
	var entries []xsys.Dirent
	for _, name := range slices.Sorted(maps.Keys(f.node.children)) {
		if name > f.listed {
			child := f.node.children[name]
			entries = append(entries, xsys.Dirent{Name: name, Ino: child.inode, Type: child.stat().Mode.Type()})
			f.listed = name
		}
	}
	return entries, 0
}

func (f *file) Utimens(_, modified int64) xsys.Errno {
	if modified != xsys.UTIME_OMIT {
		f.node.modified = modified
	}
	return 0
}

func (f *file) Close() xsys.Errno {
	if f.closed {
		return 0
	}
	f.closed = true
	f.fs.quota.close()
	if f.writes {
		f.fs.quota.Writers--
	}
	f.fs.release(f.node)
	return 0
}
