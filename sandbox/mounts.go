package sandbox

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/experimental/sysfs"

	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/sandbox/internal/memfs"
	"github.com/drawbridge/drawbridge/sandbox/internal/zones"
)

const runtimeDir = "/runtime"

// Each tree has inodes of its own, or Python would take two files for one.
const (
	threadInodes = (iota + 1) << 40
	runtimeInodes
	packageInodes
)

// A system is the files that all of a sandbox's guests share, and how its interpreter is started.
type system struct {
	runtime, packages memfs.Tree
	arguments         []string
	// digest covers all that.
	digest string
}

func newSystem(libraries Libraries) (*system, error) {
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
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", s.arguments)
	for _, e := range slices.Concat(runtime, packages) {
		fmt.Fprintf(hash, "%q %d ", e.Path, e.Size)
		hash.Write(e.Read())
	}
	s.digest = fmt.Sprintf("%x", hash.Sum(nil))
	return s, nil
}

// mount gives an instance its files. The C library in the start image knows the mounts by their order.
func (in *instance) mount(s *system, devices map[string]io.Writer) wazero.FSConfig {
	config := wazero.NewFSConfig()
	mount := func(dir string, fs xsys.FS) {
		config, in.mounts = config.(sysfs.FSConfig).WithSysFSMount(fs, dir), append(in.mounts, fs)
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
	mount("/thread", in.thread)
	return config
}
