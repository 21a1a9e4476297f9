package region

import "golang.org/x/sys/unix"

// Dense says that all of the first n bytes will be used, so that they may have huge pages.
func (r *Region) Dense(n int) { _ = unix.Madvise(r.all[:n], unix.MADV_HUGEPAGE) } // it is only advice
