package sandbox

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// A Stream is what a script has printed to stdout or stderr. Of a long one, only the start and the end are kept.
// A copy of a Stream does not change when the script prints more.
type Stream struct {
	head, tail []byte
	size       int64
}

// StreamOf returns a stream that keeps all of some text.
func StreamOf(text []byte) Stream { return Stream{head: text, size: int64(len(text))} }

// write keeps at least the first and the last half of capacity.
func (s *Stream) write(p []byte, capacity int64) {
	half := int(capacity+1) / 2
	s.size += int64(len(p))

	forHead := min(len(p), half-len(s.head))
	s.head = append(s.head, p[:forHead]...)
	p = p[forHead:]

	// The tail may grow to twice its share, so that it is seldom copied. Of a longer write, one byte more than that is
	// taken: the tail is then cut at once, and so never has a gap in it.
	s.tail = append(s.tail, p[max(len(p)-2*half-1, 0):]...)
	if len(s.tail) > 2*half {
		s.tail = slices.Clone(s.tail[len(s.tail)-half:])
	}
}

// Size is how many bytes were printed, kept or not.
func (s Stream) Size() int64 { return s.size }

// String returns all that is kept.
func (s Stream) String() string { return string(s.Cut(s.size)) }

// Cut returns the text if it has at most limit bytes and is all kept. Otherwise it returns the start and the end,
// cut between characters, around a line that says how much is left out. That line is not counted in the limit.
func (s Stream) Cut(limit int64) []byte {
	head, tail := s.head, s.tail
	if isWhole := int64(len(head)+len(tail)) == s.size; isWhole {
		whole := slices.Concat(head, tail)
		if s.size <= limit {
			return whole
		}
		head, tail = whole, whole
	}
	head = head[:min(int64(len(head)), limit/2)]
	tail = tail[max(int64(len(tail))-limit/2, 0):]
	// Either cut may have left part of a character.
	for range utf8.UTFMax - 1 {
		if r, width := utf8.DecodeLastRune(head); r == utf8.RuneError && width == 1 {
			head = head[:len(head)-1]
		}
		if len(tail) > 0 && !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	omitted := humanize.Comma(s.size - int64(len(head)+len(tail)))
	return slices.Concat(head, fmt.Appendf(nil, "\n[… %s bytes are left out …]\n", omitted), tail)
}
