package memfs

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"
)

// An Entry is a file or folder on its way into or out of a tree.
type Entry struct {
	Path           string
	Dir            bool
	Size, Modified int64
	// Inode may be zero on the way in.
	Inode uint64
	// Read returns a file's content. On the way in, it is called when the file is first opened.
	Read func() []byte
	// Changed says, on the way out, that the content is not that which came in under this path.
	Changed bool
}

// Fill adds entries, and the folders that they lie in. They count toward the quota, and may exceed it.
// Their inodes are above base, which keeps them apart from those of other trees.
func (f *FS) Fill(base uint64, entries []Entry) {
	f.root.inode = base
	f.inodes = base
	for _, e := range entries {
		f.inodes = max(f.inodes, e.Inode)
	}

	for _, e := range entries {
		n := f.makePath(e.Path, e.Modified)
		if e.Inode != 0 {
			n.inode = e.Inode
		}
		if e.Dir {
			n.makeDir()
			continue
		}
		n.read = e.Read
		n.unread = e.Size
		n.origin = e.Path
		f.quota.used += e.Size
	}
	f.quota.Peak = max(f.quota.Peak, f.quota.used)
}

// makePath returns the node at a path. It adds that node and the folders above it, where they are missing.
func (f *FS) makePath(name string, modified int64) *node {
	n := f.root
	for element := range strings.SplitSeq(name, "/") {
		n.makeDir()
		if n.children[element] == nil {
			f.inodes++
			n.children[element] = &node{inode: f.inodes, modified: modified, users: 1}
			f.quota.used += entryCost
		}
		n = n.children[element]
	}
	return n
}

func (n *node) makeDir() {
	if n.children == nil {
		n.children = map[string]*node{}
	}
}

// Walk visits every entry in name order, until visit returns false.
func (f *FS) Walk(visit func(Entry) bool) { walk(f.root, "", visit) }

func walk(dir *node, dirPath string, visit func(Entry) bool) bool {
	for _, base := range slices.Sorted(maps.Keys(dir.children)) {
		n := dir.children[base]
		name := path.Join(dirPath, base)
		entry := Entry{
			Path:     name,
			Dir:      n.isDir(),
			Size:     n.size(),
			Modified: n.modified,
			Inode:    n.inode,
			Read:     n.content,
			Changed:  !n.isDir() && n.origin != name,
		}
		if !visit(entry) || !walk(n, name, visit) {
			return false
		}
	}
	return true
}

// A Tree never changes, so any number of guests can share it. Its entries' Read must allow for that.
type Tree struct{ fs *FS }

// NewTree returns a tree of the given entries. Its arguments are those of [FS.Fill].
func NewTree(base uint64, entries []Entry) Tree {
	f := New(&Quota{}, nil)
	f.Fill(base, entries)
	return Tree{f}
}

// Mount returns one guest's view of the tree.
func (t Tree) Mount(quota *Quota) xsys.FS { return &readOnly{tree: t.fs, quota: quota} }

type readOnly struct {
	xsys.UnimplementedFS
	tree  *FS
	quota *Quota
}

func (r *readOnly) OpenFile(name string, flag xsys.Oflag, _ fs.FileMode) (xsys.File, xsys.Errno) {
	changes := opensForWriting(flag) || flag&xsys.O_CREAT != 0
	if changes && flag&xsys.O_DIRECTORY == 0 {
		return nil, xsys.EROFS
	}
	_, _, n, errno := r.tree.existing(name)
	if errno != 0 {
		return nil, errno
	}
	// Loading and opening change a node, so they are done on a copy of the shared one.
	own := *n
	own.content()
	return borrowed(r, r.quota, name, &own), 0
}

func (r *readOnly) Stat(name string) (sys.Stat_t, xsys.Errno)  { return r.tree.Stat(name) }
func (r *readOnly) Lstat(name string) (sys.Stat_t, xsys.Errno) { return r.tree.Stat(name) }
func (r *readOnly) Readlink(name string) (string, xsys.Errno)  { return r.tree.Readlink(name) }
func (*readOnly) Mkdir(string, fs.FileMode) xsys.Errno         { return xsys.EROFS }
func (*readOnly) Unlink(string) xsys.Errno                     { return xsys.EROFS }

// borrowed opens, for reading, a node whose bytes count toward no quota.
func borrowed(mount xsys.FS, quota *Quota, name string, n *node) *file {
	quota.open()
	n.users = 2 // closing then leaves one user, and so gives the quota no bytes back
	return &file{fs: &FS{quota: quota}, mount: mount, name: name, node: n, reads: true}
}
