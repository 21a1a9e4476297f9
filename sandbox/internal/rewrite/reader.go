package rewrite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

var errTruncated = errors.New("the module is cut short")

// A reader consumes a module's bytes. Its first error sticks and empties it, so
// a caller checks once, after a loop that runs while more() holds.
type reader struct {
	data []byte
	err  error
}

func (r *reader) more() bool { return len(r.data) > 0 }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.data = nil
}

func (r *reader) failf(format string, args ...any) { r.fail(fmt.Errorf(format, args...)) }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.data)) {
		r.fail(errTruncated)
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint32() uint32 {
	v, n := binary.Uvarint(r.data)
	if n <= 0 || v > math.MaxUint32 {
		r.fail(errTruncated)
		return 0
	}
	r.data = r.data[n:]
	return uint32(v)
}

// int64 reads a signed LEB128 number.
func (r *reader) int64() int64 {
	var v int64
	for shift := 0; shift < 70; shift += 7 {
		b := r.byte()
		v |= int64(b&0x7f) << shift
		if b&0x80 == 0 {
			if b&0x40 != 0 {
				v |= -1 << (shift + 7)
			}
			return v
		}
	}
	r.failf("a number is too long")
	return 0
}

// sized reads a length and that many bytes.
func (r *reader) sized() []byte { return r.take(r.uint32()) }

// each reads a count and calls item that many times, or until an error.
func (r *reader) each(item func(i uint32)) (count uint32) {
	count = r.uint32()
	for i := uint32(0); i < count && r.err == nil; i++ {
		item(i)
	}
	return count
}

// constant reads the expression "i32.const N; end", or the same with i64.
func (r *reader) constant() uint32 {
	op := r.byte()
	value := r.int64()
	end := r.byte()
	if op != opI32Const && op != opI64Const || end != opEnd {
		r.failf("an initial value is not an integer constant")
	}
	return uint32(value)
}

func appendUint(out []byte, v uint32) []byte { return binary.AppendUvarint(out, uint64(v)) }

func appendSized(out, data []byte) []byte {
	return append(appendUint(out, uint32(len(data))), data...)
}
