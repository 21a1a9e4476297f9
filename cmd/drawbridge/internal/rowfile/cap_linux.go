package rowfile

import (
	"fmt"
	"os"
	"syscall"
)

// capAddressSpace allows so much more than the process has reserved already.
func capAddressSpace(bytes int64) error {
	var pages uint64
	var limit syscall.Rlimit
	usage, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return nil // the watcher is then the only cap
	}
	if _, err := fmt.Sscan(string(usage), &pages); err != nil {
		return err
	}
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, pages*uint64(os.Getpagesize())+uint64(bytes))
	return syscall.Setrlimit(syscall.RLIMIT_AS, &limit)
}
