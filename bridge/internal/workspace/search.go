package workspace

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// A search ends after maxSearched bytes.
	maxSearched = 256 << 20
	maxMatches  = 500
	// maxLine is how many bytes of a matching line are returned.
	maxLine = 500
	// maxUnsearched is how many of the files that were not searched are named.
	maxUnsearched = 100
)

// A search is what has been found so far.
type search struct {
	pattern *regexp.Regexp
	matches []result
	size    int // of the files that have been read
	// missed are the files that may hold a match which was not found. binary are those that seem to hold no text.
	missed, binary []result
}

func (f folder) search(ctx context.Context, a arguments) (result, error) {
	pattern, err := regexp.Compile(a.Pattern)
	if err != nil {
		return nil, err
	}
	s := search{pattern: pattern, matches: []result{}}
	a.Recursive = true
	truncated, err := f.walk(ctx, a, func(name string, info fs.FileInfo) bool {
		if info.Mode().IsRegular() {
			s.scan(ctx, name, s.load(f, name, info))
		}
		return len(s.matches) <= maxMatches && s.size <= maxSearched
	})

	found := result{
		"matches":   s.matches[:min(len(s.matches), maxMatches)],
		"truncated": truncated || s.missed != nil,
	}
	if unsearched := slices.Concat(s.missed, s.binary); len(unsearched) > 0 {
		found["unsearched"] = unsearched[:min(len(unsearched), maxUnsearched)]
	}
	return found, cmp.Or(err, ctx.Err())
}

// load returns what can be searched of a file, and notes why if that is not all of it.
func (s *search) load(f folder, name string, info fs.FileInfo) []byte {
	miss := func(reason string) { s.missed = append(s.missed, result{"path": name, "reason": reason}) }
	if info.Size() > maxRead {
		miss("it is over 4 MiB")
		return nil
	}
	data, _, err := f.load(name)
	s.size += len(data)
	switch {
	case err != nil:
		miss("it cannot be read")
		return nil
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")):
		miss("it is UTF-16, not UTF-8")
		return nil
	case bytes.IndexByte(data, 0) >= 0:
		s.binary = append(s.binary, result{"path": name, "reason": "it is binary, or not UTF-8"})
		return nil
	case !utf8.Valid(data):
		miss("it is not UTF-8, so only its ASCII text was searched")
	}
	return bytes.TrimPrefix(data, bom)
}

// scan adds the lines of a file that match.
func (s *search) scan(ctx context.Context, name string, data []byte) {
	n := 0
	for line := range bytes.Lines(data) {
		if len(s.matches) > maxMatches || ctx.Err() != nil {
			return
		}
		n++
		line = bytes.TrimRight(line, "\r\n")
		if s.pattern.MatchReader(interruptible{ctx, bytes.NewReader(line)}) {
			text := strings.ToValidUTF8(string(line[:min(len(line), maxLine)]), "\ufffd")
			s.matches = append(s.matches, result{"path": name, "line": n, "text": text})
		}
	}
}

// An interruptible ends a match whose call has timed out: a large pattern can take minutes over one long line.
type interruptible struct {
	ctx context.Context
	*bytes.Reader
}

func (i interruptible) ReadRune() (rune, int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return i.Reader.ReadRune()
}
