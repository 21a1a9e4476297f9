package region

import (
	"encoding/binary"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Bits of an entry in /proc/self/pagemap.
const (
	present, swapped, ofFile = 1 << 63, 1 << 62, 1 << 61
	entrySize                = 8
)

// mostKept bounds the pages of its own that a region keeps, and so must refill after every later script.
const mostKept = 3 << 20

// A shared image is a file in memory, of which each region has a private mapping. A page becomes
// the region's own when it is written to. Those are refilled in place, which spares the next script their faults.
type shared struct{ file, pagemap *os.File }

// share returns nil where the system is set up to refuse it.
func share(data []byte) *shared {
	pagemap, err := os.Open("/proc/self/pagemap")
	if err != nil {
		return nil
	}
	s := &shared{pagemap: pagemap}
	fd, err := unix.MemfdCreate("drawbridge-image", unix.MFD_CLOEXEC)
	if err == nil {
		s.file = os.NewFile(uintptr(fd), "image")
		_, err = s.file.Write(data)
	}
	if err != nil {
		s.close()
		return nil
	}
	return s
}

func (s *shared) close() { _, _ = s.file.Close(), s.pagemap.Close() } // neither holds anything to keep

func (s *shared) place(r *Region) error {
	r.entries = make([]byte, r.warm/page*entrySize)
	_ = unix.Madvise(r.all[r.warm:], unix.MADV_HUGEPAGE) // it is only advice
	_, err := unix.MmapPtr(int(s.file.Fd()), 0, unsafe.Pointer(&r.all[0]), uintptr(len(r.image.data)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

func (s *shared) reset(r *Region, used int) error {
	own := func(at int) bool {
		entry := binary.NativeEndian.Uint64(r.entries[at/page*entrySize:])
		return entry&(present|swapped) != 0 && entry&ofFile == 0
	}
	// A kernel that does not report this write cannot be trusted to report a script's.
	r.all[0]++
	_, err := s.pagemap.ReadAt(r.entries, int64(uintptr(unsafe.Pointer(&r.all[0]))/uintptr(page))*entrySize)
	kept := 0
	for at := 0; at < r.warm; at += page {
		if own(at) {
			kept += page
		}
	}
	if err != nil || !own(0) || kept > mostKept {
		return unix.Madvise(r.all[:max(used, r.warm)], unix.MADV_DONTNEED) // which brings back the file's pages, and zeros
	}
	for at := 0; at < r.warm; at += page {
		switch {
		case !own(at):
		case at < len(r.image.data):
			copy(r.all[at:][:page], r.image.data[at:])
		default:
			clear(r.all[at:][:page])
		}
	}
	if used <= r.warm {
		return nil
	}
	return unix.Madvise(r.all[r.warm:used], unix.MADV_DONTNEED)
}
