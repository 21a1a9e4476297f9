package region

import (
	"cmp"
	"unsafe"

	"golang.org/x/sys/windows"
)

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func reserve(size int) ([]byte, error) {
	start, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE, windows.PAGE_NOACCESS)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&start)), size), nil
}

func commit(b []byte) error {
	_, err := windows.VirtualAlloc(address(b), uintptr(len(b)), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err
}

func discard(b []byte) error {
	return cmp.Or(windows.VirtualFree(address(b), uintptr(len(b)), windows.MEM_DECOMMIT), commit(b))
}

func release(b []byte) error { return windows.VirtualFree(address(b), 0, windows.MEM_RELEASE) }
