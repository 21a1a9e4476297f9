package memfs

import (
	"io"
	"io/fs"

	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"
)

// A Fixed is a folder whose entries the host supplies by name. The guest cannot
// list, add or remove them.
type Fixed struct {
	xsys.UnimplementedFS

	Quota *Quota
	// Lookup returns a file's content, or a device's writer, or false.
	Lookup func(name string) (content []byte, device io.Writer, ok bool)
	// Next, if set, is what the next open of a file gives, whatever its name.
	Next xsys.File
}

// OpenFile implements [xsys.FS].
func (f *Fixed) OpenFile(name string, flag xsys.Oflag, _ fs.FileMode) (xsys.File, xsys.Errno) {
	if next := f.Next; next != nil && name != "." {
		f.Next = nil
		return next, 0
	}

	n, writer, ok := f.find(name)
	if !ok {
		return nil, xsys.ENOENT
	}
	if writer == nil && opensForWriting(flag) {
		return nil, xsys.EROFS
	}
	opened := borrowed(f, f.Quota, name, n)
	if writer != nil {
		return &device{file: opened, writer: writer}, 0
	}
	return opened, 0
}

// find returns a new node for a name and, if the name is a device's, its writer.
func (f *Fixed) find(name string) (n *node, writer io.Writer, ok bool) {
	if name == "." {
		return &node{children: map[string]*node{}}, nil, true
	}
	content, writer, ok := f.Lookup(name)
	return &node{data: content}, writer, ok
}

// Stat implements [xsys.FS].
func (f *Fixed) Stat(name string) (sys.Stat_t, xsys.Errno) {
	opened, errno := f.OpenFile(name, xsys.O_RDONLY, 0)
	if errno != 0 {
		return sys.Stat_t{}, errno
	}
	defer opened.Close()
	return opened.Stat()
}

// Lstat implements [xsys.FS].
func (f *Fixed) Lstat(name string) (sys.Stat_t, xsys.Errno) { return f.Stat(name) }

// A device is an open file whose writes go to the host.
type device struct {
	*file
	writer io.Writer
}

func (d *device) Write(p []byte) (int, xsys.Errno) {
	n, err := d.writer.Write(p)
	return n, xsys.UnwrapOSError(err)
}
