package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sized(code byte, n int) string {
	return string(binary.BigEndian.AppendUint32([]byte{code}, uint32(n)))
}
func text(s string) string         { return sized(0xdb, len(s)) + s }
func array(items ...string) string { return sized(0xdd, len(items)) + strings.Join(items, "") }
func frame(payload string) []byte  { return []byte(sized(frameMark, len(payload)) + payload) }

const null = "\xc0"

var oneCall = array(null,
	array(array(text("echo"), text("{}"), text("why"), sized(0xce, 7), "\xc3", "\xc2", null)), null)

func TestFrameInPieces(t *testing.T) {
	r := Reader{MaxSize: 100}
	want := &Message{Calls: []Call{{"echo", []byte("{}"), "why", 7, true, false, nil}}}
	for range 2 {
		var got *Message
		for _, b := range frame(oneCall) {
			var err error
			if got, err = r.Feed([]byte{b}); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

var badFrames = map[string][]byte{
	"text":             []byte("hello"),
	"empty":            frame(""),
	"huge array":       frame("\xdd\xff\xff\xff\xff"),
	"huge map":         frame("\xdf\xff\xff\xff\xff"),
	"huge bytes":       frame("\xc6\xff\xff\xff\xff"),
	"deep":             frame(strings.Repeat(sized(0xdd, 1), 1000) + null),
	"many values":      frame(sized(0xdd, maxElements+1) + strings.Repeat(null, maxElements+1)),
	"extension":        frame("\xd6\xff\x00\x00\x00\x00"),
	"trailing value":   frame(oneCall + null),
	"trailing frame":   append(frame(oneCall), frameMark),
	"no message":       frame(array(null, null, null)),
	"wrong field type": frame(array(text("x"), null, null)),
}

func TestBadFrames(t *testing.T) {
	for name, data := range badFrames {
		if _, err := (&Reader{MaxSize: 1 << 21}).Feed(data); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: error = %v", name, err)
		}
	}
	if _, err := (&Reader{MaxSize: 10}).Feed(frame(oneCall)[:headerSize]); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a large frame is not refused at its header: %v", err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte(oneCall), 3)
	for _, data := range badFrames {
		f.Add(data[min(len(data), headerSize):min(len(data), 200)], 0)
	}
	f.Fuzz(func(t *testing.T, payload []byte, cut int) {
		_, _ = (&Reader{MaxSize: 64}).Feed(payload)
		data := frame(string(payload))
		whole, wholeErr := (&Reader{MaxSize: 1 << 20}).Feed(bytes.Clone(data))
		if (whole == nil) == (wholeErr == nil) {
			t.Fatalf("a whole frame gave %v, %v", whole, wholeErr)
		}
		r, at := Reader{MaxSize: 1 << 20}, int(uint(cut)%uint(len(data)))
		if m, err := r.Feed(data[:at]); m != nil || (err != nil && wholeErr == nil) {
			t.Fatalf("part of a frame gave %v, %v", m, err)
		}
		if split, _ := r.Feed(data[at:]); !cmp.Equal(whole, split) {
			t.Fatalf("whole %+v, in two writes %+v", whole, split)
		}
	})
}
