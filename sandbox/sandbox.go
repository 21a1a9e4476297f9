// Package sandbox runs Python on CPython inside WebAssembly, with no network,
// environment or host files. Each run starts from the same image of a started
// interpreter, and sees only its code, its seed and what its [World] tells it.
//
// The package knows nothing of tools or approval: it passes calls through.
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
	pages   *region.Image // its memory

	bundle *interpreter.Bundle // nil unless it is one
	// cores holds a value for each guest that is computing.
	cores     chan struct{}
	spare     chan *instance
	used      chan machine // that wait to become spares
	recycling sync.WaitGroup
}

// Open prepares the interpreter. That takes seconds the first time on a machine.
func Open(ctx context.Context, opts Options) (*Sandbox, error) {
	if err := opts.fill(); err != nil {
		return nil, err
	}
	cache, err := wazero.NewCompilationCacheWithDir(opts.CacheDir)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{cache: cache, spare: make(chan *instance, 2*opts.Cores+2), used: make(chan machine, 2*opts.Cores+2), cores: make(chan struct{}, opts.Cores)}
	s.runtime = wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(cache))
	if s.wasi, err = instantiateWASI(ctx, s.runtime); err == nil {
		err = s.load(ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.pages = region.NewImage(s.image.memory)
	return s, nil
}

func (o *Options) fill() error {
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
func (s *Sandbox) load(ctx context.Context, opts Options) (err error) {
	chosen := opts.choose()
	digest, read, err := s.source(ctx, chosen, opts)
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
	if err != nil && s.bundle != nil {
		return fmt.Errorf("the bundle %s is damaged, so install it again: %w", chosen.Path, err)
	} else if err != nil {
		return err
	}
	if err := s.build(ctx, wasm, opts.Progress); err != nil {
		return fmt.Errorf("cannot use the interpreter %s: %w", chosen.Path, err)
	}
	return s.image.save(path)
}

// source identifies an interpreter, and reads it only if it must.
func (s *Sandbox) source(ctx context.Context, chosen Interpreter, opts Options) (digest string, read func() ([]byte, error), err error) {
	switch {
	case chosen.Name == NPM:
		return interpreter.SHA256, func() ([]byte, error) { return interpreter.Default(ctx, opts.CacheDir, opts.Progress) }, nil
	case chosen.IsBundle():
		if s.bundle, err = interpreter.OpenBundle(chosen.Path); err != nil {
			return "", nil, err
		}
		return s.bundle.Digest, func() ([]byte, error) { return fs.ReadFile(s.bundle, "python.wasm") }, nil
	}
	wasm, err := os.ReadFile(chosen.Path)
	if err != nil {
		return "", nil, fmt.Errorf("reading the interpreter, since %s: %w", chosen.InUse, err)
	}
	return interpreter.Digest(wasm), func() ([]byte, error) { return wasm, nil }, nil
}

func (s *Sandbox) build(ctx context.Context, wasm []byte, progress func(string)) error {
	progress("compiling Python to machine code; this takes a few seconds, once")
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

// Image identifies the interpreter, the guest and the libraries. A thread's variables fit only the image that they were made on.
func (s *Sandbox) Image() string { return s.image.id() }

// Close frees the interpreter. Every Run must have returned.
func (s *Sandbox) Close() error {
	for s.recycling.Wait(); len(s.spare) > 0; {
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
