package sandbox

const (
	// stackSize is that of the C stack, which lies just after the image. The
	// default interpreter's own 512 KiB overflows at 60 levels of memoised
	// recursion; this is enough for Python to raise RecursionError first.
	stackSize = 3 << 20
	// headroom lets a small script grow its heap without moving it.
	headroom = 4 << 20
)

// A memory is one instance's linear memory. It implements wazero's LinearMemory.
// Bytes between the length and capacity of current are always zero.
type memory struct {
	home    []byte // the buffer that is recycled
	current []byte // home, or a larger buffer once the guest has outgrown it
	limit   int64
	full    func() // stops the guest
}

// newMemory fills a buffer with image and an empty stack. used is an earlier memory's home, or nil.
func newMemory(image, used []byte) *memory {
	size := len(image) + stackSize
	if used == nil {
		used = make([]byte, 0, size+headroom)
	}
	clear(used[min(len(image), len(used)):])
	home := used[:size]
	copy(home, image)
	return &memory{home: home, current: home}
}

func (m *memory) Reallocate(size uint64) []byte {
	if size <= uint64(len(m.current)) {
		return m.current[:size]
	}
	if size > uint64(m.limit) {
		m.full()
	}
	if size > uint64(cap(m.current)) {
		m.current = append(make([]byte, 0, min(2*size, uint64(m.limit))), m.current...)
	}
	m.current = m.current[:size]
	if size <= uint64(cap(m.home)) {
		m.home = m.current
	}
	return m.current
}

func (m *memory) Free() {}
