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
	showing bool   // wazero is being told its size
	fixed   bool   // it may not grow, which the guest is left to cope with
}

// newMemory returns the image and an empty stack.
func newMemory(image *region.Image) (m *memory, err error) {
	m = &memory{start: image.Size() + stackSize}
	if m.region, err = region.New(image, m.start+warmHeap); err != nil {
		return nil, err
	}
	m.current, err = m.region.Bytes(m.start)
	return m, err
}

// reset makes it as new.
func (m *memory) reset() error {
	if err := m.region.Reset(len(m.current)); err != nil {
		return err
	}
	*m = memory{region: m.region, start: m.start, current: m.current[:m.start]}
	return nil
}

// show gives the guest exactly the current size. wazero has no call to shrink a memory, but takes what it gets when it asks for more.
func (m *memory) show(to api.Memory) bool {
	m.showing = true
	to.Grow(1)
	m.showing = false
	return int(to.Size()) == len(m.current)
}

func (m *memory) Reallocate(size uint64) []byte {
	switch {
	case m.showing:
		return m.current
	case size <= uint64(len(m.current)):
		return m.current[:size]
	case m.fixed:
		return nil
	case size > uint64(min(m.limit, region.Size-pageSize)): // wazero keeps a size in 32 bits
		m.full()
	}
	grown, err := m.region.Bytes(int(size))
	if err == nil {
		m.current = grown
	}
	return grown
}

// Free does nothing: the region is released apart.
func (m *memory) Free() {}

// A window is a second module's view of a memory.
type window struct{ of *memory }

func (w window) Reallocate(uint64) []byte { return w.of.current }
func (window) Free()                      {}
