//go:build unix

package region

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const flags = unix.MAP_PRIVATE | unix.MAP_ANON

func reserve(size int) ([]byte, error) { return unix.Mmap(-1, 0, size, unix.PROT_NONE, flags) }

func commit(b []byte) error { return unix.Mprotect(b, unix.PROT_READ|unix.PROT_WRITE) }

// discard turns b into zeros, and frees its memory. It maps b afresh, since not every system's madvise gives zeros.
func discard(b []byte) error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(unsafe.SliceData(b)), uintptr(len(b)),
		unix.PROT_READ|unix.PROT_WRITE, flags|unix.MAP_FIXED)
	return err
}

func release(b []byte) error { return unix.Munmap(b) }
