package rowfile

import (
	"fmt"
	"os"
	"syscall"
)

// capAddressSpace lets the process reserve at most the given number of bytes beyond what it has reserved already.
func capAddressSpace(bytes int64) error {
	usage, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return nil // watchMemory is then the only cap
	}
	var pages uint64
	if _, err := fmt.Sscan(string(usage), &pages); err != nil {
		return err
	}
	reserved := pages * uint64(os.Getpagesize())

	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, reserved+uint64(bytes))
	return syscall.Setrlimit(syscall.RLIMIT_AS, &limit)
}
