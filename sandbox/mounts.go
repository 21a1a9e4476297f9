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

const runtimeDir, pythonDir = "/runtime", "/python"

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
	// digest covers all that.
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
	s := &system{runtime: memfs.NewTree(runtimeInodes, runtime), packages: memfs.NewTree(packageInodes, packages),
		arguments: []string{"python", "-BPsu", "-Xutf8", "-c", guest.Boot, strings.Join(names, " "), strings.Join(libraries.Preload, " ")}}
	if s.python = memfs.NewTree(pythonInodes, standardLibrary(bundle)); bundle != nil {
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

// standardLibrary unpacks each of a bundle's modules when a script first imports it. One that is damaged is then refused by Python.
func standardLibrary(bundle *interpreter.Bundle) (entries []memfs.Entry) {
	if bundle == nil {
		return nil
	}
	for _, f := range bundle.File {
		if strings.HasPrefix(f.Name, "lib/") && fs.ValidPath(f.Name) {
			entries = append(entries, memfs.Entry{Path: f.Name, Size: int64(f.UncompressedSize64), Read: sync.OnceValue(func() []byte {
				if data, err := fs.ReadFile(bundle, f.Name); err == nil {
					return data
				}
				return nil
			})})
		}
	}
	return entries
}

// mount gives an instance its files. The C library in the start image knows the mounts by their order.
func (in *instance) mount(s *system, devices map[string]io.Writer) wazero.FSConfig {
	config := wazero.NewFSConfig()
	mount := func(dir string, files xsys.FS) {
		config, in.mounts = config.(sysfs.FSConfig).WithSysFSMount(files, dir), append(in.mounts, files)
	}
	in.devices = &memfs.Fixed{Quota: &in.quota, Lookup: func(name string) ([]byte, io.Writer, bool) {
		if name == "writers" { // its size tells the guest whether there may be a buffer to flush
			return make([]byte, in.quota.Writers), nil, true
		}
		return nil, devices[name], devices[name] != nil
	}}
	in.thread = memfs.New(&in.quota, func() int64 {
		wall, _ := in.now()
		return wall
	})
	in.thread.Closed = true
	mount("/tmp", memfs.New(&in.quota, func() int64 { return in.lastWall }))
	mount("/dev", in.devices)
	mount("/zoneinfo", &memfs.Fixed{Quota: &in.quota, Lookup: func(name string) ([]byte, io.Writer, bool) {
		content, ok := zones.File(name)
		return content, nil, ok
	}})
	mount(runtimeDir, s.runtime.Mount(&in.quota))
	mount("/packages", s.packages.Mount(&in.quota))
	mount(pythonDir, s.python.Mount(&in.quota))
	mount("/thread", in.thread)
	return config
}
