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
	"strings"
	"syscall"
	"time"
	"unicode/utf8"
)

const (
	maxFile = 64 << 20
	// maxRead is the most that one read returns, and the largest file that is searched.
	maxRead    = 4 << 20
	maxEntries = 2000
	// A walk ends after maxVisited entries.
	maxVisited = 100_000
)

// bom is the mark that Excel and Notepad put before UTF-8. It is the file's, and no part of its text.
var bom = []byte("\ufeff")

type result = map[string]any

// versionOf returns the version of a file's content, which a change must name.
func versionOf(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// load reads the whole of a regular file.
func (f folder) load(name string) ([]byte, fs.FileInfo, error) {
	file, err := f.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would otherwise wait for a writer
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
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
	if from == 0 && a.Encoding != "base64" && bytes.HasPrefix(data, bom) {
		from = len(bom)
	}
	limit := int(min(cmp.Or(a.Limit, maxRead), maxRead))
	to := min(from+limit, len(data))

	r := result{"version": versionOf(data), "size": len(data)}
	switch {
	case a.Encoding == "base64":
		r["content"] = base64.StdEncoding.EncodeToString(data[from:to])
	case !isText(data):
		return nil, fmt.Errorf(
			`%q is not UTF-8 text; read it with "encoding": "base64", and decode it in the script`, a.Path)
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
func (f folder) walk(
	ctx context.Context, a arguments, visit func(name string, info fs.FileInfo) bool,
) (truncated bool, err error) {
	if _, err := path.Match(a.Glob, ""); err != nil || strings.Contains(a.Glob, "/") {
		return false, fmt.Errorf(
			"the glob %.100q is not a pattern for a file's name, such as *.md; give the folder as path", a.Glob)
	}

	visited := 0
	err = fs.WalkDir(f.FS(), a.Path, func(name string, entry fs.DirEntry, err error) error {
		if name == a.Path && (err != nil || entry.IsDir()) {
			return err // the folder that was asked for is not itself visited
		}
		visited++
		if visited > maxVisited {
			truncated = true
			return fs.SkipAll
		}

		info, infoErr := entry.Info()
		isHidden := f.hides(entry.Name(), info)
		isReadable := err == nil && infoErr == nil && utf8.ValidString(name) && !strings.Contains(name, `\`)
		if !isHidden && !isReadable {
			truncated = true
		}
		inReach := !isHidden && isReadable

		matches, _ := path.Match(cmp.Or(a.Glob, "*"), entry.Name())
		if inReach && matches && !visit(name, info) {
			truncated = true
			return fs.SkipAll
		}
		descends := inReach && a.Recursive
		if entry.IsDir() && !descends {
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return truncated, err
}

func (f folder) list(ctx context.Context, a arguments) (result, error) {
	entries := []result{}
	truncated, err := f.walk(ctx, a, func(name string, info fs.FileInfo) bool {
		entries = append(entries, describeEntry(name, info))
		return len(entries) <= maxEntries
	})
	return result{"entries": entries[:min(len(entries), maxEntries)], "truncated": truncated}, err
}

func describeEntry(name string, info fs.FileInfo) result {
	entry := result{"path": name, "modified": info.ModTime().UTC().Format(time.RFC3339)}
	switch {
	case info.IsDir():
		entry["type"] = "folder"
	case info.Mode().IsRegular():
		entry["type"] = "file"
		entry["size"] = info.Size()
	default:
		entry["type"] = "link or special file"
	}
	return entry
}
