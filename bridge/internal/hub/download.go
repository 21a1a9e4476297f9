package hub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	maxFile = 2 << 30
	// largeFile is the size from which a download is announced.
	largeFile        = 1 << 20
	progressInterval = 3 * time.Second
)

var errTooLarge = fmt.Errorf("it is over %s", humanize.IBytes(maxFile))

// download saves a file of a model, and carries on from what an earlier try has left. The caller holds the lock.
func (c *Client) download(ctx context.Context, model Model, file, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial, err := os.OpenFile(path+".incomplete", os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer partial.Close()
	if err := c.complete(ctx, model, file, partial); err != nil {
		return err
	}
	if err := errors.Join(checkDigest(partial, model.Digests[file]), partial.Sync(), partial.Close()); err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return os.Rename(partial.Name(), path)
}

// complete adds what a partial file lacks.
func (c *Client) complete(ctx context.Context, model Model, file string, partial *os.File) error {
	size, err := partial.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	offset := max(size-1, 0) // the file may be whole already, and a range cannot be empty
	reply, err := c.get(ctx, "/"+model.Name+"/resolve/"+model.Commit+"/"+file, offset)
	if err != nil {
		return err
	}
	defer reply.Close()
	if reply.response.StatusCode != http.StatusPartialContent {
		offset = 0
	}
	if reply.response.ContentLength > maxFile-offset {
		return errTooLarge
	}
	if err := partial.Truncate(offset); err != nil {
		return err
	}

	m := &meter{name: model.Name, done: offset, total: offset + reply.response.ContentLength, progress: c.progress}
	_, err = io.Copy(io.MultiWriter(m, io.NewOffsetWriter(partial, offset)), reply)
	return err
}

func checkDigest(file *os.File, want string) error {
	if want == "" {
		return nil
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, maxFile)); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != want {
		return errors.New("what the hub sent is not the pinned file")
	}
	return nil
}

// A meter counts a download's bytes, and tells of its progress now and then.
type meter struct {
	name        string
	done, total int64
	progress    func(step string)
	told        time.Time
}

func (m *meter) Write(data []byte) (int, error) {
	if m.total >= largeFile && time.Since(m.told) >= progressInterval {
		m.told = time.Now()
		m.progress(fmt.Sprintf("downloading the search model %s: %d%% of %s",
			m.name, 100*m.done/m.total, humanize.Bytes(uint64(m.total))))
	}
	m.done += int64(len(data))
	if m.done > maxFile {
		return 0, errTooLarge
	}
	return len(data), nil
}
