// Package region holds a guest's memory outside Go's heap. It then grows without moving,
// goes back to the system at once, and does not make the collector keep as much again.
package region

import "fmt"

// Size is all that WebAssembly can address. Only what is used takes memory.
const Size = 4 << 30

const step = 4 << 20

// A Region starts as zeros. Each offset given to it must be a multiple of 64 KiB.
type Region struct {
	all       []byte
	committed int
}

// New reserves addresses.
func New() (*Region, error) {
	all, err := reserve(Size)
	if err != nil {
		return nil, fmt.Errorf("reserving 4 GiB of addresses for a sandbox: %w", err)
	}
	return &Region{all: all}, nil
}

// Bytes returns the first n bytes, which stay valid until Release.
func (r *Region) Bytes(n int) ([]byte, error) {
	if n > r.committed {
		end := min((n+step-1)/step*step, Size)
		if err := commit(r.all[r.committed:end]); err != nil {
			return nil, err
		}
		r.committed = end
	}
	return r.all[:n:n], nil
}

// Discard makes a range zeros again, and gives its memory back.
func (r *Region) Discard(from, to int) error {
	if from >= to {
		return nil
	}
	return discard(r.all[from:to])
}

// Release ends the region.
func (r *Region) Release() { _ = release(r.all) } // it fails only for what is not a region
