package workspace

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/gofrs/flock"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// maxDiff bounds each side of a diff.
const maxDiff = 1 << 20

// content returns the bytes that a write gives.
func (a arguments) content() ([]byte, error) {
	if a.Encoding != "base64" {
		return []byte(a.Content), nil
	}
	data, err := base64.StdEncoding.DecodeString(a.Content)
	if err != nil {
		return nil, tool.Errorf(tool.InvalidArguments, tool.Declined, "the content is not base64: %v", err)
	}
	return data, nil
}

// keepBOM gives new text the mark that the file had, since read leaves that out.
func (a arguments) keepBOM(before, after []byte) []byte {
	if a.Encoding == "base64" || !bytes.HasPrefix(before, bom) || bytes.HasPrefix(after, bom) {
		return after
	}
	return slices.Concat(bom, after)
}

// current returns the file as it is, or nil for a new one. It is an error if that is not the version in the call.
func (f folder) current(a arguments) ([]byte, fs.FileInfo, error) {
	data, info, err := f.load(a.Path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && a.Version == nil:
		return nil, nil, nil
	case missing:
		return nil, nil, fmt.Errorf("conflict: %q is not there, and nothing was changed; "+
			"to create it, leave out version", a.Path)
	case err != nil:
		return nil, nil, err
	case info.Mode()&0o200 == 0:
		return nil, nil, fmt.Errorf("%q is read-only", a.Path)
	case a.Version == nil:
		return nil, nil, fmt.Errorf("conflict: %q exists, and was not changed; read it, and give its version", a.Path)
	case *a.Version != versionOf(data):
		return nil, nil, fmt.Errorf("conflict: %q has changed since that version was read, and was left as it is; "+
			"read it again", a.Path)
	}
	return data, info, nil
}

// diff describes what a call to the named tool, which is write or delete, would change.
func (f folder) diff(name string, a arguments) (string, error) {
	after, err := a.content()
	if err != nil {
		return "", err
	}
	before, info, err := f.current(a)
	if err != nil {
		return "", err
	}
	if name == "write" {
		after = a.keepBOM(before, after)
	}

	from, to := a.Path, a.Path
	if info == nil {
		from = "(no file)"
	} else if name == "delete" {
		to = "(no file)"
	}
	return describeChange(from, to, before, after), nil
}

func describeChange(from, to string, before, after []byte) string {
	isComparable := isText(before) && isText(after) && max(len(before), len(after)) <= maxDiff
	if !isComparable {
		return fmt.Sprintf("%d bytes take the place of %d. They are too many to compare, or not text.\n",
			len(after), len(before))
	}
	if from == to && bytes.Equal(before, after) {
		return "The content stays the same.\n"
	}
	if bytes.HasPrefix(before, bom) && bytes.HasPrefix(after, bom) {
		before = before[len(bom):]
		after = after[len(bom):]
	}
	return udiff.Unified(strconv.Quote(from), strconv.Quote(to), string(before), string(after))
}

// change carries out a call to the named tool, which is write or delete.
func (f folder) change(ctx context.Context, name string, a arguments) (result, error) {
	data, err := a.content()
	if err != nil {
		return nil, err
	}

	changing.Lock()
	defer changing.Unlock()
	lock := flock.New(f.Name(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	_, _ = lock.TryLockContext(ctx, 10*time.Millisecond) // some systems cannot lock a folder
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	before, info, err := f.current(a)
	if err != nil {
		return nil, err
	}
	if name == "delete" {
		return result{"deleted": a.Path}, f.Remove(a.Path)
	}
	data = a.keepBOM(before, data)
	return result{"version": versionOf(data)}, f.replace(a, data, info)
}

// replace puts new content in place. It checks the version again at the last moment, with that content on disk.
func (f folder) replace(a arguments, data []byte, old fs.FileInfo) error {
	draft := path.Join(path.Dir(a.Path), ".drawbridge-"+rand.Text())
	defer f.Remove(draft) //nolint:errcheck // it is gone if all went well
	if err := f.writeDraft(draft, data, old); err != nil {
		return err
	}
	if _, _, err := f.current(a); err != nil {
		return err
	}
	return f.Rename(draft, a.Path)
}

// writeDraft writes a file with the permissions of the one that it is to replace, if there is one.
func (f folder) writeDraft(name string, data []byte, old fs.FileInfo) error {
	if err := f.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := f.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old != nil {
		if err := file.Chmod(old.Mode().Perm()); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}
