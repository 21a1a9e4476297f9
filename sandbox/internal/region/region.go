// Package region holds a guest's memory outside Go's heap. It then grows without moving,
// goes back to the system at once, and does not make the collector keep as much again.
package region

import (
	"bytes"
	"fmt"
	"os"
)

// Size is all that WebAssembly can address. Only what is used takes memory.
const Size = 4 << 30

const step = 4 << 20

var page = os.Getpagesize()

// An Image is what regions start as. Where the system can, they share its pages until they write to them.
type Image struct {
	data   []byte
	shared *shared // or nil
}

// NewImage keeps data, whose length must be a multiple of 64 KiB.
func NewImage(data []byte) *Image { return &Image{data, share(data)} }

// Size is that of its data.
func (img *Image) Size() int { return len(img.data) }

// Close leaves its regions to be released, and nothing else.
func (img *Image) Close() {
	if img.shared != nil {
		img.shared.close()
	}
}

// A Region is its image, and then zeros. Each length given to it must be a multiple of 64 KiB.
type Region struct {
	image     *Image
	all       []byte
	warm      int
	committed int
	entries   []byte // room for what the system says of each page
}

// New reserves addresses. What lies beyond warm is taken to be a large script's, and is given back at each Reset.
func New(img *Image, warm int) (*Region, error) {
	all, err := reserve(Size)
	if err != nil {
		return nil, fmt.Errorf("reserving 4 GiB of addresses for a sandbox: %w", err)
	}
	r := &Region{image: img, all: all, warm: warm}
	if _, err = r.Bytes(warm); err == nil && img.shared != nil {
		err = img.shared.place(r)
	} else if err == nil {
		copy(all, img.data)
	}
	if err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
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

// Reset makes a region as new, when no more than its first used bytes have been written to.
func (r *Region) Reset(used int) error {
	image := r.image.data
	if r.image.shared != nil {
		return r.image.shared.reset(r, used)
	}
	// A script changes few pages, and comparing them costs less than copying or faulting them all.
	for at := 0; at < len(image); at += page {
		if was, is := image[at:][:page], r.all[at:][:page]; !bytes.Equal(was, is) {
			copy(is, was)
		}
	}
	return discard(r.all[len(image):used])
}

// Release ends the region.
func (r *Region) Release() { _ = release(r.all) } // it fails only for what is not a region
