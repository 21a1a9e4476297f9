// Package memfs holds the guest's file systems. None of them touches the host's.
//
// Each belongs to one instance and is not safe for concurrent use, except for a [Tree]. All are
// deterministic, since a replayed script must see what it saw before.
package memfs

import (
	"io/fs"
	"path"
	"strings"
	"time"

	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"
)

const (
	entryCost = 512 // what a file or folder counts as, so that empty ones are bounded too
	maxName   = 255
	maxPath   = 4096
)

// An FS is a writable tree in memory, without links.
type FS struct {
	xsys.UnimplementedFS

	// Closed keeps the tree empty.
	Closed bool

	quota  *Quota
	now    func() int64
	root   *node
	inodes sys.Inode
}

// A node is a file or a folder.
type node struct {
	inode    sys.Inode
	children map[string]*node // nil for a file
	data     []byte
	modified int64
	// users counts the node's name and each open descriptor. At zero, the node no longer counts toward the quota.
	users int

	// read is set for a file whose content has not been loaded yet, and unread is then the size of that content.
	read   func() []byte
	unread int64
	// origin is the path under which its content was filled in, or "" once that has changed.
	origin string
}

func (n *node) size() int64 { return int64(len(n.data)) + n.unread }

// content returns a file's data, and first loads it if need be.
func (n *node) content() []byte {
	if n.read != nil {
		n.data = n.read()
		n.read = nil
		n.unread = 0
	}
	return n.data
}

func (n *node) isDir() bool { return n.children != nil }

func (n *node) stat() sys.Stat_t {
	mode := fs.FileMode(0o644)
	if n.isDir() {
		mode = fs.ModeDir | 0o755
	}
	return sys.Stat_t{
		Ino:   n.inode,
		Mode:  mode,
		Nlink: 1,
		Size:  n.size(),
		Atim:  n.modified,
		Mtim:  n.modified,
		Ctim:  n.modified,
	}
}

// New returns an empty tree. now gives modification times, in nanoseconds.
func New(quota *Quota, now func() int64) *FS {
	return &FS{quota: quota, now: now, inodes: 1, root: &node{inode: 1, children: map[string]*node{}, users: 1}}
}

// find returns the folder that holds name, the last element of name, and the
// node of that name if there is one. The root has no folder.
func (f *FS) find(name string) (parent *node, base string, n *node, errno xsys.Errno) {
	if f.Closed && name != "." {
		return nil, "", nil, xsys.ENOENT
	}
	if len(name) > maxPath {
		return nil, "", nil, xsys.ENAMETOOLONG
	}
	n = f.root
	for base = range strings.FieldsFuncSeq(path.Clean("/"+name), func(r rune) bool { return r == '/' }) {
		switch {
		case n == nil:
			return nil, "", nil, xsys.ENOENT
		case !n.isDir():
			return nil, "", nil, xsys.ENOTDIR
		case len(base) > maxName:
			return nil, "", nil, xsys.ENAMETOOLONG
		}
		parent, n = n, n.children[base]
	}
	return parent, strings.Clone(base), n, 0
}

// existing is find for a name that must exist.
func (f *FS) existing(name string) (parent *node, base string, n *node, errno xsys.Errno) {
	parent, base, n, errno = f.find(name)
	if errno == 0 && n == nil {
		errno = xsys.ENOENT
	}
	return parent, base, n, errno
}

// create adds a folder to parent, or a file if children is nil.
func (f *FS) create(parent *node, base string, children map[string]*node) *node {
	f.quota.grow(entryCost)
	f.inodes++
	n := &node{inode: f.inodes, children: children, modified: f.now(), users: 1}
	parent.children[base] = n
	// The folder's time moves on even if the clock has not, since that is how Python's importer notices a new file.
	parent.modified = max(n.modified, parent.modified+int64(time.Millisecond))
	return n
}

// release takes one user from a node.
func (f *FS) release(n *node) {
	n.users--
	if n.users == 0 {
		f.quota.grow(-entryCost - n.size())
	}
}

func opensForWriting(flag xsys.Oflag) bool { return flag&(xsys.O_WRONLY|xsys.O_RDWR) != 0 }

// OpenFile implements [xsys.FS].
func (f *FS) OpenFile(name string, flag xsys.Oflag, _ fs.FileMode) (xsys.File, xsys.Errno) {
	parent, base, n, errno := f.find(name)
	writes := opensForWriting(flag)
	switch {
	case errno != 0:
		return nil, errno
	case n == nil && flag&xsys.O_CREAT == 0:
		return nil, xsys.ENOENT
	case n == nil:
		n = f.create(parent, base, nil)
	case flag&xsys.O_CREAT != 0 && flag&xsys.O_EXCL != 0:
		return nil, xsys.EEXIST
	case n.isDir() && writes && flag&xsys.O_DIRECTORY == 0:
		return nil, xsys.EISDIR
	}

	f.quota.open()
	n.users++
	n.content() // an open file is always loaded
	if writes {
		f.quota.Writers++
	}
	opened := &file{
		fs:      f,
		mount:   f,
		node:    n,
		reads:   flag&xsys.O_WRONLY == 0,
		writes:  writes,
		appends: flag&xsys.O_APPEND != 0,
	}
	if flag&xsys.O_TRUNC != 0 && !n.isDir() {
		opened.resize(0)
	}
	return opened, 0
}

// Stat implements [xsys.FS].
func (f *FS) Stat(name string) (sys.Stat_t, xsys.Errno) {
	_, _, n, errno := f.existing(name)
	if errno != 0 {
		return sys.Stat_t{}, errno
	}
	return n.stat(), 0
}

// Lstat implements [xsys.FS].
func (f *FS) Lstat(name string) (sys.Stat_t, xsys.Errno) { return f.Stat(name) }

// Readlink implements [xsys.FS]. Nothing here is a link.
func (f *FS) Readlink(name string) (string, xsys.Errno) {
	if _, errno := f.Stat(name); errno != 0 {
		return "", errno
	}
	return "", xsys.EINVAL
}

// Mkdir implements [xsys.FS].
func (f *FS) Mkdir(name string, _ fs.FileMode) xsys.Errno {
	parent, base, n, errno := f.find(name)
	switch {
	case errno != 0:
		return errno
	case n != nil:
		return xsys.EEXIST
	}
	f.create(parent, base, map[string]*node{})
	return 0
}

// Rmdir implements [xsys.FS].
func (f *FS) Rmdir(name string) xsys.Errno { return f.remove(name, true) }

// Unlink implements [xsys.FS].
func (f *FS) Unlink(name string) xsys.Errno { return f.remove(name, false) }

func (f *FS) remove(name string, isDir bool) xsys.Errno {
	parent, base, n, errno := f.existing(name)
	switch {
	case errno != 0:
		return errno
	case parent == nil:
		return xsys.EPERM
	case n.isDir() && !isDir:
		return xsys.EISDIR
	case isDir && !n.isDir():
		return xsys.ENOTDIR
	case len(n.children) > 0:
		return xsys.ENOTEMPTY
	}
	delete(parent.children, base)
	f.release(n)
	return 0
}

// Rename implements [xsys.FS].
func (f *FS) Rename(from, to string) xsys.Errno {
	oldParent, oldBase, n, errno := f.existing(from)
	if errno != 0 {
		return errno
	}
	newParent, newBase, replaced, errno := f.find(to)
	switch {
	case errno != 0:
		return errno
	case replaced == n:
		return 0
	case oldParent == nil || isInside(to, from):
		return xsys.EINVAL
	case replaced != nil:
		if errno := f.remove(to, n.isDir()); errno != 0 {
			return errno
		}
	}
	delete(oldParent.children, oldBase)
	newParent.children[newBase] = n
	return 0
}

// isInside reports whether name lies somewhere below dir.
func isInside(name, dir string) bool {
	return strings.HasPrefix(path.Clean("/"+name), path.Clean("/"+dir)+"/")
}

// Utimens implements [xsys.FS].
func (f *FS) Utimens(name string, _, modified int64) xsys.Errno {
	_, _, n, errno := f.existing(name)
	if errno != 0 {
		return errno
	}
	if modified != xsys.UTIME_OMIT {
		n.modified = modified
	}
	return 0
}
