//go:build !linux

package rowfile

// capAddressSpace leaves the cap to watchMemory: macOS does not enforce RLIMIT_AS, and Windows has none.
func capAddressSpace(int64) error { return nil }
