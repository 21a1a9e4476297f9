package region

import (
	"encoding/binary"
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
	r.entries = make([]byte, r.warm/page*entrySize)
	_ = unix.Madvise(r.all[r.warm:], unix.MADV_HUGEPAGE) // it is only advice
	_, err := unix.MmapPtr(int(s.file.Fd()), 0, unsafe.Pointer(&r.all[0]), uintptr(len(r.image.data)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

// reset implements [Region.Reset].
func (s *shared) reset(r *Region, used int) error {
	if !s.readPagemap(r) || r.dirtyBytes() > maxDirty {
		// Dropping the pages brings back those of the file, and zeros after them.
		return unix.Madvise(r.all[:max(used, r.warm)], unix.MADV_DONTNEED)
	}

	for at := 0; at < r.warm; at += page {
		if !r.isDirty(at) {
			continue
		}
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

// readPagemap fills in the entries for a region's warm part, and reports whether they can be trusted. It first writes
// to the region: a kernel that does not report this write cannot be trusted to report a script's.
func (s *shared) readPagemap(r *Region) bool {
	r.all[0]++
	firstPage := uintptr(unsafe.Pointer(&r.all[0])) / uintptr(page)
	if _, err := s.pagemap.ReadAt(r.entries, int64(firstPage)*entrySize); err != nil {
		return false
	}
	return r.isDirty(0)
}

// isDirty reports whether the page at an offset was the region's own when the pagemap was read.
func (r *Region) isDirty(at int) bool {
	entry := binary.NativeEndian.Uint64(r.entries[at/page*entrySize:])
	return entry&(present|swapped) != 0 && entry&ofFile == 0
}

func (r *Region) dirtyBytes() int {
	total := 0
	for at := 0; at < r.warm; at += page {
		if r.isDirty(at) {
			total += page
		}
	}
	return total
}
