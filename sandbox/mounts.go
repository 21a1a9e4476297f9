package sandbox

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero"
	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/experimental/sysfs"

	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/sandbox/internal/interpreter"
	"github.com/drawbridge/drawbridge/sandbox/internal/memfs"
	"github.com/drawbridge/drawbridge/sandbox/internal/zones"
)

const (
	runtimeDir = "/runtime" // the guest's own Python
	pythonDir  = "/python"  // a bundle's standard library
)

// Each tree has inodes of its own, or Python would take two files for one.
const (
	threadInodes = (iota + 1) << 40
	runtimeInodes
	packageInodes
	pythonInodes
)

// A system is the files that all of a sandbox's guests share, and how its interpreter is started.
type system struct {
	runtime, packages, python memfs.Tree
	// home is where a bundle's standard library is, or "".
	home      string
	arguments []string
	// digest covers the arguments, the runtime and the packages. A bundle has a digest of its own.
	digest string
}

func newSystem(libraries Libraries, bundle *interpreter.Bundle) (*system, error) {
	names, err := libraries.Names()
	if err != nil {
		return nil, err
	}
	runtime, err := entriesOf(guest.Runtime())
	if err != nil {
		return nil, err
	}
	packages, err := libraries.read()
	if err != nil {
		return nil, fmt.Errorf("reading the libraries: %w", err)
	}

	s := &system{
		runtime:  memfs.NewTree(runtimeInodes, runtime),
		packages: memfs.NewTree(packageInodes, packages),
		python:   memfs.NewTree(pythonInodes, standardLibrary(bundle)),
		arguments: []string{
			"python", "-BPsu", "-Xutf8", "-c", guest.Boot,
			strings.Join(names, " "),
			strings.Join(libraries.Preload, " "),
		},
	}
	if bundle != nil {
		s.home = pythonDir
	}

	hash := sha256.New()
	fmt.Fprintf(hash, "%q", s.arguments)
	for _, e := range slices.Concat(runtime, packages) {
		fmt.Fprintf(hash, "%q %d ", e.Path, e.Size)
		hash.Write(e.Read())
	}
	s.digest = fmt.Sprintf("%x", hash.Sum(nil))
	return s, nil
}

// standardLibrary lists a bundle's modules. Each is unpacked when a script first imports it. One that is damaged reads
// as empty, and Python then refuses it.
func standardLibrary(bundle *interpreter.Bundle) []memfs.Entry {
	if bundle == nil {
		return nil
	}
	var entries []memfs.Entry
	for _, f := range bundle.File {
		if !strings.HasPrefix(f.Name, "lib/") || !fs.ValidPath(f.Name) {
			continue
		}
		unpack := sync.OnceValue(func() []byte {
			data, err := fs.ReadFile(bundle, f.Name)
			if err != nil {
				return nil
			}
			return data
		})
		entries = append(entries, memfs.Entry{Path: f.Name, Size: int64(f.UncompressedSize64), Read: unpack})
	}
	return entries
}

// mount gives an instance its files. The C library in the start image knows the mounts by their order.
func (in *instance) mount(s *system, devices map[string]io.Writer) wazero.FSConfig {
	in.devices = &memfs.Fixed{Quota: &in.quota, Lookup: func(name string) ([]byte, io.Writer, bool) {
		if name == "writers" {
			// The size of this file tells the guest whether there may be a buffer to flush.
			return make([]byte, in.quota.Writers), nil, true
		}
		return nil, devices[name], devices[name] != nil
	}}
	in.thread = memfs.New(&in.quota, func() int64 {
		wall, _ := in.now()
		return wall
	})
	in.thread.Closed = true // until a script of a thread enters

	config := wazero.NewFSConfig()
	mount := func(dir string, files xsys.FS) {
		config = config.(sysfs.FSConfig).WithSysFSMount(files, dir)
		in.mounts = append(in.mounts, files)
	}
	mount("/tmp", memfs.New(&in.quota, in.fileTime))
	mount("/dev", in.devices)
	mount("/zoneinfo", &memfs.Fixed{Quota: &in.quota, Lookup: lookupZone})
	mount(runtimeDir, s.runtime.Mount(&in.quota))
	mount("/packages", s.packages.Mount(&in.quota))
	mount(pythonDir, s.python.Mount(&in.quota))
	mount("/thread", in.thread)
	return config
}

// fileTime is the time that a file under /tmp gets. It reads no clock, so that a journal does not grow with each write.
func (in *instance) fileTime() int64 { return max(in.lastWall, bootTime.UnixNano()) }

// lookupZone gives a zone's file. The file "names" lists the zones.
func lookupZone(name string) ([]byte, io.Writer, bool) {
	if name == "names" {
		return zones.Names, nil, true
	}
	content, ok := zones.File(name)
	return content, nil, ok
}
