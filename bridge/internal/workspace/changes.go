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
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/gofrs/flock"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// maxDiff bounds each side of a diff.
const maxDiff = 1 << 20

func (a arguments) bytes() ([]byte, error) {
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

// current returns the file, or nil for a new one, if that is what the call expects.
func (f folder) current(a arguments) ([]byte, fs.FileInfo, error) {
	data, info, err := f.load(a.Path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && a.Version == nil:
		return nil, nil, nil
	case missing:
		return nil, nil, fmt.Errorf("conflict: %q is not there, and nothing was changed; to create it, leave out version", a.Path)
	case err != nil:
		return nil, nil, err
	case info.Mode()&0o200 == 0:
		return nil, nil, fmt.Errorf("%q is read-only", a.Path)
	case a.Version == nil:
		return nil, nil, fmt.Errorf("conflict: %q exists, and was not changed; read it, and give its version", a.Path)
	case *a.Version != versionOf(data):
		return nil, nil, fmt.Errorf("conflict: %q has changed since that version was read, and was left as it is; read it again", a.Path)
	}
	return data, info, nil
}

func (f folder) diff(name string, a arguments) (string, error) {
	after, err := a.bytes()
	if err != nil {
		return "", err
	}
	before, info, err := f.current(a)
	if name == "write" {
		after = a.keepBOM(before, after)
	}
	from, to := a.Path, a.Path
	if info == nil {
		from = "(no file)"
	} else if name == "delete" {
		to = "(no file)"
	}
	switch {
	case err != nil:
		return "", err
	case !isText(before) || !isText(after) || max(len(before), len(after)) > maxDiff:
		return fmt.Sprintf("%d bytes take the place of %d. They are too many to compare, or not text.\n", len(after), len(before)), nil
	case string(before) == string(after) && from == to:
		return "The content stays the same.\n", nil
	}
	if bytes.HasPrefix(before, bom) && bytes.HasPrefix(after, bom) {
		before, after = before[len(bom):], after[len(bom):]
	}
	return udiff.Unified(fmt.Sprintf("%q", from), fmt.Sprintf("%q", to), string(before), string(after)), nil
}

// change checks the version at the last moment, with the new content already on disk.
func (f folder) change(ctx context.Context, name string, a arguments) (result, error) {
	data, err := a.bytes()
	if err != nil {
		return nil, err
	}
	changing.Lock()
	defer changing.Unlock()
	lock := flock.New(f.Name(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if _, _ = lock.TryLockContext(ctx, 10*time.Millisecond); ctx.Err() != nil { // some systems cannot lock a folder
		return nil, ctx.Err()
	}
	before, info, err := f.current(a)
	if err != nil {
		return nil, err
	} else if name == "delete" {
		return result{"deleted": a.Path}, f.Remove(a.Path)
	}
	data = a.keepBOM(before, data)
	draft := path.Join(path.Dir(a.Path), ".drawbridge-"+rand.Text())
	defer f.Remove(draft) //nolint:errcheck // it is gone if all went well
	if err := f.draft(draft, data, info); err != nil {
		return nil, err
	} else if _, _, err := f.current(a); err != nil {
		return nil, err
	}
	return result{"version": versionOf(data)}, f.Rename(draft, a.Path)
}

// draft writes a file with the permissions of the one that it is to replace, if there is one.
func (f folder) draft(name string, data []byte, like fs.FileInfo) error {
	if err := f.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := f.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if like != nil {
		err = file.Chmod(like.Mode().Perm())
	}
	if err == nil {
		_, err = file.Write(data)
	}
	return errors.Join(err, file.Sync(), file.Close())
}
