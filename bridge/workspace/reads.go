package workspace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"
)

const (
	maxFile, maxRead = 64 << 20, 4 << 20
	maxEntries       = 2000
	// A walk ends after maxVisited entries. A search also ends after maxSearched bytes, and passes over a file that is longer than maxRead.
	maxVisited, maxSearched = 100_000, 256 << 20
	maxMatches, maxLine     = 500, 500
)

type result = map[string]any

func versionOf(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

func (f folder) load(name string) ([]byte, fs.FileInfo, error) {
	file, err := f.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would otherwise wait for a writer
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, nil, fmt.Errorf("%q is not a file of at most %d MiB", name, maxFile>>20)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFile))
	return data, info, err
}

func (f folder) read(a arguments) (result, error) {
	data, _, err := f.load(a.Path)
	if err != nil {
		return nil, err
	}
	from := int(min(a.Offset, float64(len(data))))
	to := min(from+int(min(cmp.Or(a.Limit, maxRead), maxRead)), len(data))
	r := result{"version": versionOf(data), "size": len(data)}
	switch {
	case a.Encoding == "base64":
		r["content"] = base64.StdEncoding.EncodeToString(data[from:to])
	case !isText(data):
		return nil, fmt.Errorf(`%q is not UTF-8 text; read it with "encoding": "base64", and decode it in the script`, a.Path)
	case from < len(data) && !utf8.RuneStart(data[from]):
		return nil, fmt.Errorf("the offset %d is inside a character; use a next_offset", from)
	default:
		for to < len(data) && !utf8.RuneStart(data[to]) {
			to--
		}
		r["content"] = string(data[from:to])
	}
	if to < len(data) {
		r["next_offset"] = to
	}
	return r, nil
}

// walk visits what is within reach, in name order, until visit returns false. It reports whether it ended early.
func (f folder) walk(ctx context.Context, a arguments, visit func(name string, info fs.FileInfo) bool) (truncated bool, err error) {
	if _, err := path.Match(a.Glob, ""); err != nil || strings.Contains(a.Glob, "/") {
		return false, fmt.Errorf("the glob %.100q is not a pattern for a file's name, such as *.md; give the folder as path", a.Glob)
	}
	visited := 0
	err = fs.WalkDir(f.FS(), a.Path, func(name string, entry fs.DirEntry, err error) error {
		if name == a.Path && (err != nil || entry.IsDir()) {
			return err
		}
		info, infoErr := entry.Info()
		hidden := f.hides(entry.Name(), info)
		if !hidden && (err != nil || infoErr != nil || !utf8.ValidString(name) || strings.Contains(name, `\`)) { // it could not be read
			hidden, truncated = true, true
		}
		matches, _ := path.Match(cmp.Or(a.Glob, "*"), entry.Name())
		if visited++; visited > maxVisited || !hidden && matches && !visit(name, info) {
			truncated = true
			return fs.SkipAll
		} else if entry.IsDir() && (hidden || !a.Recursive) {
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return truncated, err
}

func (f folder) list(ctx context.Context, a arguments) (result, error) {
	entries := []result{}
	truncated, err := f.walk(ctx, a, func(name string, info fs.FileInfo) bool {
		entry := result{"path": name, "type": "link or special file", "modified": info.ModTime().UTC().Format(time.RFC3339)}
		if info.IsDir() {
			entry["type"] = "folder"
		} else if info.Mode().IsRegular() {
			entry["type"], entry["size"] = "file", info.Size()
		}
		entries = append(entries, entry)
		return len(entries) <= maxEntries
	})
	return result{"entries": entries[:min(len(entries), maxEntries)], "truncated": truncated}, err
}

func (f folder) search(ctx context.Context, a arguments) (result, error) {
	pattern, err := regexp.Compile(a.Pattern)
	if err != nil {
		return nil, err
	}
	matches, searched, skipped := []result{}, 0, false
	a.Recursive = true
	truncated, err := f.walk(ctx, a, func(name string, info fs.FileInfo) bool {
		var data []byte
		if info.Size() > maxRead {
			skipped = true
		} else if info.Mode().IsRegular() {
			var err error
			data, _, err = f.load(name)
			skipped = skipped || err != nil || bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) // UTF-16 is text too
		}
		if searched += len(data); bytes.IndexByte(data, 0) >= 0 {
			return searched <= maxSearched
		}
		n := 0
		for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
			if n, line = n+1, bytes.TrimRight(line, "\r\n"); len(matches) <= maxMatches && ctx.Err() == nil && pattern.MatchReader(interruptible{ctx, bytes.NewReader(line)}) {
				matches = append(matches, result{"path": name, "line": n, "text": strings.ToValidUTF8(string(line[:min(len(line), maxLine)]), "\ufffd")})
			}
		}
		return len(matches) <= maxMatches && searched <= maxSearched
	})
	return result{"matches": matches[:min(len(matches), maxMatches)], "truncated": truncated || skipped}, cmp.Or(err, ctx.Err())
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
