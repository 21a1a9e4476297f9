package region

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestAResetRegionIsTheImageThenZeros(t *testing.T) {
	const size, warm, used = 5 << 20, 6 << 20, 12 << 20
	want := make([]byte, used+commitStep)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want[:size])
	for name, img := range map[string]*Image{"shared": NewImage(bytes.Clone(want[:size])), "copied": {data: bytes.Clone(want[:size])}} {
		t.Run(name, func(t *testing.T) {
			defer img.Close()
			resets(t, img, want, warm, used)
		})
	}
}

func resets(t *testing.T, img *Image, want []byte, warm, used int) {
	var regions [2][]byte
	var r *Region
	for i := range regions {
		var err error
		if r, err = New(img, warm); err != nil {
			t.Fatal(err)
		}
		defer r.Release()
		if regions[i], err = r.Bytes(len(want)); err != nil {
			t.Fatal(err)
		}
	}
	for _, writes := range []int{0, 1, 30, 30, 100_000, 30} {
		for range writes {
			regions[1][rand.N(used)]++
		}
		if !bytes.Equal(regions[0][:warm], want[:warm]) {
			t.Fatal("a write reached another region")
		} else if err := r.Reset(used); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(regions[1], want) {
			t.Fatalf("something is left of %d writes", writes)
		}
	}
}
