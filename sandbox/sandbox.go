// Package sandbox runs Python on CPython inside WebAssembly, with no network,
// environment or host files. Each run starts from the same image of a started
// interpreter, and sees only its code, its seed and what its [World] tells it.
//
// The package knows nothing of tools or approval: it passes calls through.
//
// Nothing that a guest does or says is trusted. Every run is bounded by its [Limits], and leaves nothing behind for
// the next, unless both are turns of one [Thread].
//
// Any number of goroutines may call [Sandbox.Run], and [Options.Cores] of them compute at a time. A run stays on the
// goroutine that started it. Its machine is then reset on another, which [Sandbox.Close] waits for.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/drawbridge/drawbridge/sandbox/internal/interpreter"
	"github.com/drawbridge/drawbridge/sandbox/internal/region"
	"github.com/drawbridge/drawbridge/sandbox/internal/rewrite"
)

// Options configure [Open]. The zero value uses the default interpreter and cache.
type Options struct {
	// Python is the path of a bundle, or of a CPython 3.12+ build for WASI preview 1 with its standard
	// library inside. If empty, it is the first of [Interpreters].
	Python string
	// CacheDir holds the interpreter, its machine code and the start image. If
	// empty it is $DRAWBRIDGE_CACHE, or "drawbridge" in the user's cache folder.
	CacheDir  string
	Libraries Libraries
	// Cores is how many scripts may compute at once. Zero means GOMAXPROCS. With
	// GOMAXPROCS above it, the process notices the network at once however busy they are.
	Cores int
	// Progress, if not nil, is told of each slow step.
	Progress func(step string)
}

// A Sandbox runs scripts. It is safe for concurrent use.
type Sandbox struct {
	cache   wazero.CompilationCache
	runtime wazero.Runtime
	module  wazero.CompiledModule
	wasi    *wasi
	system  *system
	image   *image
	pages   *region.Image       // the image's memory, which machines share
	bundle  *interpreter.Bundle // nil unless the interpreter is a bundle

	// cores holds a value for each guest that is computing.
	cores chan struct{}
	// spare holds instances that are ready for a run, and used the machines that wait to become such.
	spare     chan *instance
	used      chan machine
	recycling sync.WaitGroup
}

// Open prepares the interpreter. That takes seconds the first time on a machine.
func Open(ctx context.Context, opts Options) (*Sandbox, error) {
	if err := opts.setDefaults(); err != nil {
		return nil, err
	}
	cache, err := wazero.NewCompilationCacheWithDir(opts.CacheDir)
	if err != nil {
		return nil, err
	}
	poolSize := 2*opts.Cores + 2
	s := &Sandbox{
		cache:   cache,
		runtime: wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(cache)),
		cores:   make(chan struct{}, opts.Cores),
		spare:   make(chan *instance, poolSize),
		used:    make(chan machine, poolSize),
	}
	if s.wasi, err = instantiateWASI(ctx, s.runtime); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.load(ctx, opts); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.pages = region.NewImage(s.image.memory)
	return s, nil
}

// setDefaults fills in the options that are not set, and makes the cache folder.
func (o *Options) setDefaults() error {
	if o.Cores <= 0 {
		o.Cores = runtime.GOMAXPROCS(0)
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	if o.CacheDir == "" {
		o.CacheDir = os.Getenv("DRAWBRIDGE_CACHE")
	}
	if o.CacheDir == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("%w; set DRAWBRIDGE_CACHE to a folder", err)
		}
		o.CacheDir = filepath.Join(dir, "drawbridge")
	}
	return os.MkdirAll(o.CacheDir, 0o700)
}

// load sets the image and the module, from the cache if it can.
func (s *Sandbox) load(ctx context.Context, opts Options) error {
	chosen := opts.choose()
	digest, read, err := s.identify(ctx, chosen, opts)
	if err != nil {
		return err
	}
	if s.system, err = newSystem(opts.Libraries, s.bundle); err != nil {
		return err
	}
	path := filepath.Join(opts.CacheDir, imageName(digest, s.system))
	if s.image = loadImage(path); s.image != nil {
		return s.compile(ctx, s.image.code)
	}

	lock := flock.New(filepath.Join(opts.CacheDir, "lock"))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return fmt.Errorf("locking the cache: %w", err)
	}
	defer lock.Close()
	if s.image = loadImage(path); s.image != nil { // another process has just built it
		return s.compile(ctx, s.image.code)
	}

	wasm, err := read()
	if err != nil {
		return err
	}
	if err := s.build(ctx, wasm, opts.Progress); err != nil {
		return fmt.Errorf("cannot use the interpreter %s: %w", chosen.Path, err)
	}
	return s.image.save(path)
}

// A wasmReader returns an interpreter's WebAssembly, which is needed only if no image of it is cached.
type wasmReader func() ([]byte, error)

// identify returns an interpreter's digest, without reading its WebAssembly if it can. For a bundle, it sets s.bundle.
func (s *Sandbox) identify(ctx context.Context, chosen Interpreter, opts Options) (string, wasmReader, error) {
	if chosen.Name == NPM {
		fetch := func() ([]byte, error) { return interpreter.Default(ctx, opts.CacheDir, opts.Progress) }
		return interpreter.SHA256, fetch, nil
	}

	if chosen.IsBundle() {
		bundle, err := interpreter.OpenBundle(chosen.Path)
		if err != nil {
			return "", nil, err
		}
		s.bundle = bundle
		unpack := func() ([]byte, error) {
			wasm, err := fs.ReadFile(bundle, "python.wasm")
			if err != nil {
				return nil, fmt.Errorf("the bundle %s is damaged, so install it again: %w", chosen.Path, err)
			}
			return wasm, nil
		}
		return bundle.Digest, unpack, nil
	}

	wasm, err := os.ReadFile(chosen.Path)
	if err != nil {
		return "", nil, fmt.Errorf("reading the interpreter, since %s: %w", chosen.InUse, err)
	}
	return interpreter.Digest(wasm), func() ([]byte, error) { return wasm, nil }, nil
}

// build rewrites and compiles an interpreter, and takes its start image.
func (s *Sandbox) build(ctx context.Context, wasm []byte, progress func(string)) error {
	progress("compiling Python to machine code; this happens once, and may take a minute")
	module, err := rewrite.Rewrite(wasm)
	if err != nil {
		return err
	}
	if err := s.compile(ctx, module.Code); err != nil {
		return err
	}
	progress("taking Python's start image")
	s.image, err = s.buildImage(ctx, module)
	return err
}

func (s *Sandbox) compile(ctx context.Context, code []byte) (err error) {
	s.module, err = s.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), code)
	return err
}

// Image identifies the interpreter, the guest and the libraries. A thread's variables fit only the image that they were
// made on.
func (s *Sandbox) Image() string { return s.image.id() }

// Close frees the interpreter. Every Run must have returned.
func (s *Sandbox) Close() error {
	s.recycling.Wait()
	for len(s.spare) > 0 {
		(<-s.spare).close()
	}
	if s.pages != nil {
		s.pages.Close()
	}
	if s.bundle != nil {
		defer s.bundle.Close()
	}
	return errors.Join(s.runtime.Close(context.Background()), s.cache.Close(context.Background()))
}
