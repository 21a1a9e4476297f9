package sandbox

import (
	"github.com/tetratelabs/wazero/api"

	"github.com/drawbridge/drawbridge/sandbox/internal/region"
)

const (
	// stackSize is that of the C stack, which lies just after the image. The
	// default interpreter's own 512 KiB overflows at 60 levels of memoised
	// recursion; this is enough for Python to raise RecursionError first.
	stackSize = 8 << 20
	// warmHeap is what a small script adds. Clearing it costs less than faulting it in again.
	warmHeap = 2 << 20
)

// A memory is one instance's linear memory. It implements wazero's LinearMemory.
// Its region is zeros beyond current.
type memory struct {
	region  *region.Region
	start   int // its size when new
	current []byte
	limit   int64
	full    func() // stops the guest
	syncing bool   // set during syncSize
	fixed   bool   // it may not grow, and the guest is left to cope with that
}

// newMemory returns a memory that holds the image and an empty stack.
func newMemory(image *region.Image) (*memory, error) {
	start := image.Size() + stackSize
	r, err := region.New(image, start+warmHeap)
	if err != nil {
		return nil, err
	}
	current, err := r.Bytes(start)
	if err != nil {
		return nil, err
	}
	return &memory{region: r, start: start, current: current}, nil
}

// reset makes the memory as it was when new.
func (m *memory) reset() error {
	if err := m.region.Reset(len(m.current)); err != nil {
		return err
	}
	*m = memory{region: m.region, start: m.start, current: m.current[:m.start]}
	return nil
}

// syncSize makes the guest's view of the memory exactly as large as current, and reports whether it could. wazero has
// no call to shrink a memory, but takes whatever it gets when it asks for more.
func (m *memory) syncSize(view api.Memory) bool {
	m.syncing = true
	view.Grow(1)
	m.syncing = false
	return int(view.Size()) == len(m.current)
}

// Reallocate returns the first size bytes, or nil if the memory cannot grow so far. Past the limit, it stops the guest.
func (m *memory) Reallocate(size uint64) []byte {
	switch {
	case m.syncing:
		return m.current
	case size <= uint64(len(m.current)):
		return m.current[:size]
	case m.fixed:
		return nil
	case size > uint64(min(m.limit, region.Size-pageSize)): // wazero keeps a size in 32 bits
		m.full()
	}
	grown, err := m.region.Bytes(int(size))
	if err != nil {
		return nil
	}
	m.current = grown
	return grown
}

// Free does nothing, since the machine releases the region.
func (m *memory) Free() {}

// A window is a second module's view of a memory.
type window struct{ of *memory }

func (w window) Reallocate(uint64) []byte { return w.of.current }
func (window) Free()                      {}
