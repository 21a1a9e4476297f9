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
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/drawbridge/drawbridge/sandbox/internal/interpreter"
	"github.com/drawbridge/drawbridge/sandbox/internal/rewrite"
)

// Options configure [Open]. The zero value uses the default interpreter and cache.
type Options struct {
	// Python is the path of a CPython 3.12+ build for WASI preview 1, with its
	// standard library inside. If empty, the default is fetched with npm on first use.
	Python string
	// CacheDir holds the interpreter, its machine code and the start image. If
	// empty it is $DRAWBRIDGE_CACHE, or "drawbridge" in the user's cache folder.
	CacheDir  string
	Libraries Libraries
	// Progress, if not nil, is told of each slow step.
	Progress func(step string)
}

// A Sandbox runs scripts. It is safe for concurrent use.
type Sandbox struct {
	cache   wazero.CompilationCache
	runtime wazero.Runtime
	module  wazero.CompiledModule
	wasi    map[string]api.FunctionDefinition
	system  *system
	image   *image

	spare     chan *instance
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
	s := &Sandbox{cache: cache, spare: make(chan *instance, 2*runtime.GOMAXPROCS(0)+2)}
	s.runtime = wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(cache))
	if s.wasi, err = instantiateWASI(ctx, s.runtime); err == nil {
		err = s.load(ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (o *Options) fill() error {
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
	var wasm []byte
	digest, label := interpreter.SHA256, interpreter.Package
	if opts.Python != "" {
		if wasm, err = os.ReadFile(opts.Python); err != nil {
			return fmt.Errorf("reading the interpreter named by `python:`: %w", err)
		}
		digest, label = interpreter.Digest(wasm), opts.Python
	}
	if s.system, err = newSystem(opts.Libraries); err != nil {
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
	if opts.Python == "" {
		if wasm, err = interpreter.Default(ctx, opts.CacheDir, opts.Progress); err != nil {
			return err
		}
	}
	if err := s.build(ctx, wasm, opts.Progress); err != nil {
		return fmt.Errorf("cannot use the interpreter %s: %w", label, err)
	}
	return s.image.save(path)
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

// take returns an instance at the start image.
func (s *Sandbox) take() (*instance, error) {
	select {
	case in := <-s.spare:
		return in, nil
	default:
		return s.instantiate(s.image.memory, nil, false)
	}
}

// recycle makes a spare on a used instance's memory, off the caller's path.
// Copying over memory that is already mapped costs far less than page faults.
func (s *Sandbox) recycle(used *instance) {
	s.recycling.Go(func() {
		if len(s.spare) == cap(s.spare) {
			used.close()
			return
		}
		in, err := s.instantiate(s.image.memory, used.retire(), false)
		if err != nil {
			return // the next take meets the same error, and reports it
		}
		select {
		case s.spare <- in:
		default:
			in.close()
		}
	})
}

// Close frees the interpreter. Every Run must have returned.
func (s *Sandbox) Close() error {
	for s.recycling.Wait(); len(s.spare) > 0; {
		(<-s.spare).close()
	}
	return errors.Join(s.runtime.Close(context.Background()), s.cache.Close(context.Background()))
}
