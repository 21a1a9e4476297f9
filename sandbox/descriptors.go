package sandbox

import (
	"slices"

	xsys "github.com/tetratelabs/wazero/experimental/sys"

	"github.com/drawbridge/drawbridge/sandbox/internal/memfs"
)

const (
	// firstMountFD comes after the standard streams. Each mount has a descriptor, in their order.
	firstMountFD = 3
	// noMount is the Mount of an [openFile] whose file is gone.
	noMount = -1
)

// An openFile is a descriptor that a script of a thread has left open.
type openFile struct {
	FD int `json:"fd"`
	// Mount is an index into the instance's mounts, or noMount.
	Mount int    `json:"mount"`
	Name  string `json:"name,omitempty"`
	// Digest is set for a file of the thread, since that may be replaced from outside before the next script.
	Digest string `json:"digest,omitempty"`
	Flag   uint32 `json:"flag,omitempty"`
	Offset int64  `json:"offset,omitempty"`
}

// canReopen reports whether the descriptor's file is still there as it was, given the files of the thread.
func (f openFile) canReopen(files []File) bool {
	if f.Mount < 0 {
		return false
	}
	isSame := func(file File) bool { return file.Path == f.Name && file.Digest == f.Digest }
	return f.Digest == "" || slices.ContainsFunc(files, isSame)
}

// firstFD is the lowest descriptor that a script's own file gets.
func (in *instance) firstFD() int { return firstMountFD + len(in.mounts) }

// describe returns what a descriptor stands for, or nil if it is no open file. wazero keeps its table of descriptors to
// itself, so describe syncs the descriptor, which has the file describe itself to the quota.
func (in *instance) describe(fd int) *memfs.Descriptor {
	in.quota.Synced = nil
	in.wasi("fd_sync", uint64(fd))
	return in.quota.Synced
}

// openFiles lists the descriptors that the script has left open, given the files that it has left in the thread.
func (in *instance) openFiles(files []File) []openFile {
	var open []openFile
	for fd := in.firstFD(); fd <= in.firstFD()+memfs.MaxOpen; fd++ {
		d := in.describe(fd)
		if d == nil {
			continue
		}
		f := openFile{
			FD:     fd,
			Mount:  slices.Index(in.mounts, d.Mount),
			Name:   d.Name,
			Flag:   uint32(d.Flag),
			Offset: d.Offset,
		}

		i := slices.IndexFunc(files, func(file File) bool { return file.Inode == d.Inode })
		_, writable := d.Mount.(*memfs.FS)
		switch {
		case d.Mount == in.thread && i >= 0:
			f.Name = files[i].Path
			f.Digest = files[i].Digest
		case writable:
			// The file is under /tmp, which is not kept, or it has been deleted.
			f.Mount = noMount
		}
		open = append(open, f)
	}
	return open
}

// reopen gives each descriptor its number back. wazero hands out the lowest free number, so reopen takes every number
// up to the last that was open, in order, and then frees those that were not. scratch is as for takeNextFD.
func (in *instance) reopen(open []openFile, files []File, scratch uint32) {
	var fillers []int
	fd := in.firstFD()
	for _, f := range open {
		for ; fd < f.FD; fd++ {
			in.takeNextFD(memfs.Descriptor{}, scratch)
			fillers = append(fillers, fd)
		}
		d := memfs.Descriptor{Name: f.Name, Flag: xsys.Oflag(f.Flag), Offset: f.Offset}
		if f.canReopen(files) {
			d.Mount = in.mounts[f.Mount]
		}
		in.takeNextFD(d, scratch)
		fd++
	}
	for _, fd := range fillers {
		in.wasi("fd_close", uint64(fd))
	}
}

// takeNextFD gives the lowest free descriptor to the file that d describes. It opens a name under /dev, having told
// that mount which file to return. scratch is the address of four zero bytes in the guest's memory, which hold first
// the name and then the call's result, and are left as zeros.
func (in *instance) takeNextFD(d memfs.Descriptor, scratch uint32) {
	in.devices.Next = memfs.Reopen(&in.quota, d)
	devicesFD := firstMountFD + slices.Index(in.mounts, xsys.FS(in.devices))

	const nameLength = 1
	in.wasm.Memory().WriteByte(scratch, 'x')
	in.wasi("path_open", uint64(devicesFD), 0, uint64(scratch), nameLength, 0, 0, 0, 0, uint64(scratch))
	in.wasm.Memory().WriteUint32Le(scratch, 0)
}
