package sandbox

import (
	"bytes"
	"cmp"

	"github.com/drawbridge/drawbridge/sandbox/internal/region"
)

const (
	// stackSize is that of the C stack, which lies just after the image. The
	// default interpreter's own 512 KiB overflows at 60 levels of memoised
	// recursion; this is enough for Python to raise RecursionError first.
	stackSize = 3 << 20
	// warmStack and warmHeap are what a small script uses. Clearing them costs less than faulting them in again.
	warmStack, warmHeap = 128 << 10, 2 << 20
)

// A memory is one instance's linear memory. It implements wazero's LinearMemory.
// Its region is zeros beyond current.
type memory struct {
	region  *region.Region
	current []byte
	limit   int64
	full    func() // stops the guest
	fixed   bool   // it may not grow, which the guest is left to cope with
}

// newMemory fills a region with image and an empty stack. It takes over used, an earlier memory of that image, unless that is nil.
func newMemory(image []byte, used *memory) (m *memory, err error) {
	m, top := &memory{}, len(image)+stackSize
	if used == nil {
		if m.region, err = region.New(); err != nil {
			return nil, err
		}
		m.region.Dense(len(image))
	} else {
		warm := min(len(used.current), top+warmHeap)
		clear(used.current[top-warmStack : warm])
		m.region = used.region
		err = cmp.Or(m.region.Discard(len(image), top-warmStack), m.region.Discard(warm, len(used.current)))
	}
	if err == nil {
		m.current, err = m.region.Bytes(top)
	}
	if err != nil {
		m.region.Release()
		return nil, err
	}
	// A script changes few blocks, and comparing leaves the rest in the processor's cache, where a large copy would not.
	for at := 0; at < len(image); at += blockSize {
		if was, is := image[at:][:blockSize], m.current[at:][:blockSize]; used == nil || !bytes.Equal(was, is) {
			copy(is, was)
		}
	}
	return m, nil
}

func (m *memory) Reallocate(size uint64) []byte {
	switch {
	case size <= uint64(len(m.current)):
		return m.current[:size]
	case m.fixed:
		return nil
	case size > uint64(m.limit):
		m.full()
	}
	grown, err := m.region.Bytes(int(size))
	if err == nil {
		m.current = grown
	}
	return grown
}

// Free does nothing: the region outlives its instance.
func (m *memory) Free() {}
