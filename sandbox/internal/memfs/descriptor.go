package memfs

import (
	"io"

	xsys "github.com/tetratelabs/wazero/experimental/sys"
)

// A Descriptor is the state of an open file.
type Descriptor struct {
	// Mount is nil if the file cannot be opened again.
	Mount xsys.FS
	// Name is what the file was opened as. Inode finds it if it has been renamed since.
	Name   string
	Inode  uint64
	Flag   xsys.Oflag
	Offset int64
}

// Sync implements [xsys.File]. It also describes the file to its quota, which is how
// the host learns what a descriptor's number stands for: wazero keeps that table to itself.
func (f *file) Sync() xsys.Errno {
	d := &Descriptor{Mount: f.mount, Name: f.name, Inode: f.node.inode, Offset: f.offset, Flag: xsys.O_RDONLY}
	if f.writes && f.reads {
		d.Flag = xsys.O_RDWR
	} else if f.writes {
		d.Flag = xsys.O_WRONLY
	}
	if f.appends {
		d.Flag |= xsys.O_APPEND
	}
	if f.node.isDir() {
		d.Mount = nil
	}
	f.fs.quota.Synced = d
	return 0
}

// Reopen returns the file of a descriptor, or else a file that keeps the number taken and refuses all use.
func Reopen(quota *Quota, d Descriptor) xsys.File {
	if d.Mount != nil {
		if opened, errno := d.Mount.OpenFile(d.Name, d.Flag, 0); errno == 0 {
			_, _ = opened.Seek(d.Offset, io.SeekStart) // the offset was valid
			return opened
		}
	}
	stale := borrowed(nil, quota, "", &node{})
	stale.reads = false
	return stale
}
