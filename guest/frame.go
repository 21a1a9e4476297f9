package guest

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A frame is the byte 0xC1, a big-endian uint32 length, and that many bytes of
// MessagePack. Neither MessagePack nor UTF-8 uses 0xC1, so stray text on the
// channel is recognised at its first byte.
const (
	frameMark  = 0xC1
	headerSize = 5

	maxDepth    = 6
	maxElements = 1 << 20
)

// Errors from [Reader.Feed].
var (
	ErrMalformed = errors.New("malformed frame")
	ErrTooLarge  = errors.New("frame too large")
)

// seal fills in the header of a frame that has room for it.
func seal(frame []byte) []byte {
	frame[0] = frameMark
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-headerSize))
	return frame
}

// A Reader assembles messages from the guest's writes. The guest waits for a
// reply to each frame, so bytes that follow a whole frame are an error.
type Reader struct {
	// MaxSize is the largest payload accepted.
	MaxSize int64

	held []byte
}

// Feed takes the bytes of one write, and does not keep p. It returns nil until
// a frame is whole. After an error the Reader must not be used again.
func (r *Reader) Feed(p []byte) (*Message, error) {
	if int64(len(r.held)+len(p)) > r.MaxSize+headerSize {
		return nil, r.overflow(p)
	}
	r.held = append(r.held, p...)
	if len(r.held) > 0 && r.held[0] != frameMark {
		return nil, stray(r.held)
	}
	if len(r.held) < headerSize {
		return nil, nil
	}

	size := int64(binary.BigEndian.Uint32(r.held[1:]))
	payload := r.held[headerSize:]
	switch {
	case size > r.MaxSize:
		return nil, ErrTooLarge
	case int64(len(payload)) < size:
		return nil, nil
	case int64(len(payload)) > size:
		return nil, fmt.Errorf("%w: bytes after its end", ErrMalformed)
	}
	r.held = nil
	return decode(payload)
}

// overflow returns the error for a write that is too large to hold.
func (r *Reader) overflow(p []byte) error {
	if len(r.held) == 0 && p[0] != frameMark {
		return stray(p)
	}
	return ErrTooLarge
}

// stray returns the error for bytes that do not start as a frame does.
func stray(p []byte) error {
	return fmt.Errorf("%w: it begins %+q", ErrMalformed, p[:min(len(p), 24)])
}

// scan checks a payload without recursion or allocation. The decoder trusts
// declared lengths and has no depth limit, and neither failure can be recovered.
// Only the fixed-width forms that the guest writes are accepted.
func scan(p []byte) error {
	var left [maxDepth + 1]int64 // values still to come at each depth
	left[0] = 1
	depth, elements := 0, int64(0)
	for depth >= 0 {
		if left[depth] == 0 {
			depth--
			continue
		}
		left[depth]--
		if len(p) == 0 {
			return fmt.Errorf("%w: cut short", ErrMalformed)
		}
		code := p[0]
		if code == msgpcode.Nil || code == msgpcode.True || code == msgpcode.False {
			p = p[1:]
			continue
		}
		// Every other form starts with its code and a uint32, which is a number's value or else a length.
		const prefixSize = 5
		if len(p) < prefixSize {
			return fmt.Errorf("%w: cut short", ErrMalformed)
		}
		n := int64(binary.BigEndian.Uint32(p[1:]))
		p = p[prefixSize:]
		switch {
		case code == msgpcode.Uint32:
		case n > int64(len(p)):
			return fmt.Errorf("%w: a length of %d with %d bytes left", ErrMalformed, n, len(p))
		case code == msgpcode.Str32 || code == msgpcode.Bin32:
			p = p[n:]
		case code != msgpcode.Array32:
			return fmt.Errorf("%w: type %#x", ErrMalformed, code)
		case depth == maxDepth:
			return fmt.Errorf("%w: nested more than %d deep", ErrMalformed, maxDepth)
		case elements+n > maxElements:
			return fmt.Errorf("%w: more than %d values", ErrMalformed, maxElements)
		default:
			elements += n
			depth++
			left[depth] = n
		}
	}
	if len(p) > 0 {
		return fmt.Errorf("%w: bytes after its value", ErrMalformed)
	}
	return nil
}
