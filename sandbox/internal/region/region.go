// Package region holds a guest's memory outside Go's heap. It then grows without moving,
// goes back to the system at once, and does not make the collector keep as much again.
//
// An [Image] is safe for concurrent use. A [Region] belongs to one goroutine at a time, and keeps nothing that was
// written to it past a Reset.
package region

import (
	"bytes"
	"fmt"
	"os"
)

// Size is all that WebAssembly can address. Only what is used takes memory.
const Size = 4 << 30

// commitStep is how much of a region is made usable at a time.
const commitStep = 4 << 20

var page = os.Getpagesize()

// An Image is what regions start as. Where the system can, they share its pages until they write to them.
type Image struct {
	data   []byte
	shared *shared // nil if each region must have a copy
}

// NewImage keeps data, whose length must be a multiple of 64 KiB.
func NewImage(data []byte) *Image { return &Image{data: data, shared: share(data)} }

// Size returns the length of the image's data.
func (img *Image) Size() int { return len(img.data) }

// Close frees the image. After that, its regions may only be released.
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
	// entries is room for what the system says of each page, and dirty for the offsets of those that have changed.
	entries []uint64
	dirty   []int
}

// New reserves addresses. What lies beyond warm is taken to be a large script's, and is given back at each Reset.
func New(img *Image, warm int) (*Region, error) {
	all, err := reserve(Size)
	if err != nil {
		return nil, fmt.Errorf("reserving 4 GiB of addresses for a sandbox: %w", err)
	}
	r := &Region{image: img, all: all, warm: warm}
	if err := r.placeImage(); err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

// placeImage makes the warm part of a new region usable, and maps or copies the image to its start.
func (r *Region) placeImage() error {
	if _, err := r.Bytes(r.warm); err != nil {
		return err
	}
	if r.image.shared != nil {
		return r.image.shared.place(r)
	}
	copy(r.all, r.image.data)
	return nil
}

// Bytes returns the first n bytes, which stay valid until Release.
func (r *Region) Bytes(n int) ([]byte, error) {
	if n > r.committed {
		end := min((n+commitStep-1)/commitStep*commitStep, Size)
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
		original, current := image[at:][:page], r.all[at:][:page]
		if !bytes.Equal(original, current) {
			copy(current, original)
		}
	}
	return discard(r.all[len(image):used])
}

// Release ends the region.
func (r *Region) Release() { _ = release(r.all) } // it fails only for what is not a region
