package sandbox

import (
	"context"
	"errors"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/drawbridge/drawbridge/sandbox/internal/region"
)

// A machine is the interpreter's code on a memory. It serves one run after another, since filling its table takes longer than a small script.
//
// Nothing of a run stays in it. The rewriter admits no state but the memory, which is reset, and the stack pointer, which each run sets.
// Its own counter, which a guest cannot read, only moves the moment of a check.
// Descriptors, files and randomness belong to the [instance].
type machine struct {
	wasm   api.Module
	memory *memory
}

// instantiateOn gives a module the memory mem, and only what config grants.
func (s *Sandbox) instantiateOn(mem experimental.LinearMemory, module wazero.CompiledModule, config wazero.ModuleConfig) (api.Module, error) {
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return mem })
	return s.runtime.InstantiateModule(experimental.WithMemoryAllocator(context.Background(), allocator), module, config.WithName("").WithStartFunctions())
}

// newMachine returns one whose memory starts as image. The guest sees as much of it as its module asks for.
func (s *Sandbox) newMachine(image *region.Image) (m machine, err error) {
	if m.memory, err = newMemory(image); err != nil {
		return m, err
	}
	if m.wasm, err = s.instantiateOn(m.memory, s.module, wazero.NewModuleConfig()); err != nil {
		m.memory.region.Release()
	}
	return m, err
}

func (m machine) global(name string) api.MutableGlobal {
	return m.wasm.ExportedGlobal(name).(api.MutableGlobal)
}

func (m machine) release() {
	_ = m.wasm.Close(context.Background()) // it has no files
	m.memory.region.Release()
}

// take returns an instance at the start image.
func (s *Sandbox) take() (*instance, error) {
	select {
	case in := <-s.spare:
		return in, nil
	default:
	}
	if in := s.renew(); in != nil { // on a busy host, no core has been free for it
		return in, nil
	}
	m, err := s.newMachine(s.pages)
	if err != nil {
		return nil, err
	}
	return s.ready(m)
}

// ready takes over a machine whose memory is as new.
func (s *Sandbox) ready(m machine) (*instance, error) {
	if !m.memory.show(m.wasm.Memory()) {
		m.release()
		return nil, errors.New("the interpreter declares a maximum memory, and has reached it")
	}
	in, err := s.instantiate(m, false)
	if err == nil {
		in.prepare(s.image)
	}
	return in, err
}

// renew returns an instance on a used machine, or nil.
func (s *Sandbox) renew() (in *instance) {
	select {
	case m := <-s.used:
		if m.memory.reset() != nil {
			m.release()
		} else {
			in, _ = s.ready(m) // take then tries a new machine, and reports any error of that
		}
	default:
	}
	return in
}

// recycle makes a spare on a used instance's machine, off the caller's path.
func (s *Sandbox) recycle(used *instance) {
	m := used.retire()
	select {
	case s.used <- m:
	default:
		m.release()
		return
	}
	s.recycling.Go(func() {
		if in := s.renew(); in != nil {
			select {
			case s.spare <- in:
			default:
				in.close()
			}
		}
	})
}
