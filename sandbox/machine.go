package sandbox

import (
	"context"
	"errors"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/drawbridge/drawbridge/sandbox/internal/region"
	"github.com/drawbridge/drawbridge/sandbox/internal/rewrite"
)

// A machine is the interpreter's code on a memory. It serves one run after another, since filling its table takes
// longer than a small script does.
//
// Nothing of a run stays in a machine. The rewriter admits no state but the memory, which is reset, and the stack
// pointer, which each run sets. The rewriter's own counter does stay, but a guest cannot read it, and it only moves the
// moment of a check. Descriptors, files and randomness belong to the [instance].
type machine struct {
	wasm   api.Module
	memory *memory
}

// instantiateOn gives a module the memory mem, and only what config grants.
func (s *Sandbox) instantiateOn(
	mem experimental.LinearMemory, module wazero.CompiledModule, config wazero.ModuleConfig,
) (api.Module, error) {
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return mem })
	ctx := experimental.WithMemoryAllocator(context.Background(), allocator)
	return s.runtime.InstantiateModule(ctx, module, config.WithName("").WithStartFunctions())
}

// newMachine returns a machine whose memory starts as image. The guest sees as much of it as its module asks for.
func (s *Sandbox) newMachine(image *region.Image) (machine, error) {
	mem, err := newMemory(image)
	if err != nil {
		return machine{}, err
	}
	wasm, err := s.instantiateOn(mem, s.module, wazero.NewModuleConfig())
	if err != nil {
		mem.region.Release()
		return machine{}, err
	}
	return machine{wasm: wasm, memory: mem}, nil
}

func (m machine) global(name string) api.MutableGlobal {
	return m.wasm.ExportedGlobal(name).(api.MutableGlobal)
}

// pointer returns the type and size of the interpreter's pointers. Its memory is within 4 GiB whichever they are.
func (m machine) pointer() (api.ValueType, uint32) {
	if m.global(rewrite.StackPointer).Type() == api.ValueTypeI64 {
		return api.ValueTypeI64, 8
	}
	return api.ValueTypeI32, 4
}

func (m machine) release() {
	_ = m.wasm.Close(context.Background()) // it has no files
	m.memory.region.Release()
}

// take returns an instance at the start image: a spare if there is one, or else one on a used or a new machine.
func (s *Sandbox) take() (*instance, error) {
	select {
	case in := <-s.spare:
		return in, nil
	default:
	}
	// On a busy host, a used machine may still be waiting for a core on which to become a spare.
	if in := s.renew(); in != nil {
		return in, nil
	}
	m, err := s.newMachine(s.pages)
	if err != nil {
		return nil, err
	}
	return s.instanceAtImage(m)
}

// instanceAtImage returns an instance that is ready to run a script. It takes over m, whose memory must be as new.
func (s *Sandbox) instanceAtImage(m machine) (*instance, error) {
	if !m.memory.syncSize(m.wasm.Memory()) {
		m.release()
		return nil, errors.New("the interpreter declares a maximum memory, and has reached it")
	}
	in, err := s.instantiate(m, false)
	if err != nil {
		return nil, err
	}
	in.prepare(s.image)
	return in, nil
}

// renew returns an instance on a used machine, or nil if there is no such machine or it cannot be used again. It drops
// errors, since take then tries a new machine and reports any error of that.
func (s *Sandbox) renew() *instance {
	var m machine
	select {
	case m = <-s.used:
	default:
		return nil
	}
	if err := m.memory.reset(); err != nil {
		m.release()
		return nil
	}
	in, _ := s.instanceAtImage(m)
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
		in := s.renew()
		if in == nil {
			return
		}
		select {
		case s.spare <- in:
		default:
			in.close()
		}
	})
}
