package region

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The size and bits of an entry in /proc/self/pagemap.
const (
	entrySize = 8

	present = 1 << 63
	swapped = 1 << 62
	ofFile  = 1 << 61
)

// maxDirty bounds the bytes of dirty pages that a region keeps, since it must refill them after every later script.
const maxDirty = 3 << 20

// A shared image is a file in memory, of which each region has a private mapping. A page that is written to becomes
// dirty: the region's own copy. Dirty pages are refilled in place, which spares the next script their faults.
type shared struct{ file, pagemap *os.File }

// share returns nil where the system is set up to refuse it.
func share(data []byte) *shared {
	pagemap, err := os.Open("/proc/self/pagemap")
	if err != nil {
		return nil
	}
	fd, err := unix.MemfdCreate("drawbridge-image", unix.MFD_CLOEXEC)
	if err != nil {
		pagemap.Close()
		return nil
	}
	s := &shared{file: os.NewFile(uintptr(fd), "image"), pagemap: pagemap}
	if _, err := s.file.Write(data); err != nil {
		s.close()
		return nil
	}
	return s
}

// close ignores errors, since neither file holds anything to keep.
func (s *shared) close() {
	s.file.Close()
	s.pagemap.Close()
}

// place maps the image to the start of a region.
func (s *shared) place(r *Region) error {
	r.entries = make([]uint64, r.warm/page)
	_ = unix.Madvise(r.all[r.warm:], unix.MADV_HUGEPAGE) // it is only advice
	_, err := unix.MmapPtr(int(s.file.Fd()), 0, unsafe.Pointer(&r.all[0]), uintptr(len(r.image.data)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

// reset implements [Region.Reset].
func (s *shared) reset(r *Region, used int) error {
	if !s.findDirty(r) {
		// Dropping the pages brings back those of the file, and zeros after them.
		return unix.Madvise(r.all[:max(used, r.warm)], unix.MADV_DONTNEED)
	}

	for _, at := range r.dirty {
		if at < len(r.image.data) {
			copy(r.all[at:][:page], r.image.data[at:])
		} else {
			clear(r.all[at:][:page])
		}
	}
	if used <= r.warm {
		return nil
	}
	return unix.Madvise(r.all[r.warm:used], unix.MADV_DONTNEED)
}

// findDirty lists the dirty pages of a region's warm part, and reports whether they are few and the list can be
// trusted. It first writes to the region: a kernel that does not report this write cannot be trusted to report a
// script's.
func (s *shared) findDirty(r *Region) bool {
	r.all[0]++
	firstPage := uintptr(unsafe.Pointer(&r.all[0])) / uintptr(page)
	asBytes := unsafe.Slice((*byte)(unsafe.Pointer(&r.entries[0])), len(r.entries)*entrySize)
	if _, err := s.pagemap.ReadAt(asBytes, int64(firstPage)*entrySize); err != nil {
		return false
	}
	r.dirty = r.dirty[:0]
	for i, entry := range r.entries {
		if entry&(present|swapped) != 0 && entry&ofFile == 0 {
			r.dirty = append(r.dirty, i*page)
		}
	}
	hasOurWrite := len(r.dirty) > 0 && r.dirty[0] == 0
	return hasOurWrite && len(r.dirty)*page <= maxDirty
}
