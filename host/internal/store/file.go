package store

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/drawbridge/drawbridge/actions"
)

const (
	// chunkSize is the most of an Arrow file that one value holds, since a database copies each value several times.
	chunkSize = 1 << 20
	// outlinedFrom is the size from which a file's newest revision also has outlines.
	outlinedFrom = 256 << 10
)

// A Detail says how much of an action's rows is wanted.
//
// A large action has views in the table action_views. Each outline is stored under the number of its Detail, and each
// row that is abridged in them is stored in full under its own number.
type Detail int

// The levels of detail. An action whose file is small is always whole.
const (
	Whole   Detail = 1
	Outline Detail = 0  // as [actions.File.Outline]
	Brief   Detail = -1 // as [actions.File.BriefOutline]
)

// A fileWriter stores what is written to it as the chunks of one revision. It keeps the first chunk, which is stored
// in action_files together with the digest.
type fileWriter struct {
	*tx
	file   *actions.File
	first  []byte
	chunks int
	size   int64
}

func (w *fileWriter) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, chunkSize) {
		if w.chunks == 0 {
			w.first = slices.Clone(chunk)
		} else {
			w.exec(`
				INSERT INTO action_chunks (action_id, revision, n, data)
				VALUES ($1, $2, $3, $4)`,
				w.file.ID, w.file.Revision, w.chunks, chunk)
		}
		w.chunks++
	}
	w.size += int64(len(p))
	return len(p), w.err
}

// insertFile stores a revision of an action that exists, and returns its digest.
func (t *tx) insertFile(file *actions.File, write func(io.Writer) error) (digest string) {
	stored := &fileWriter{tx: t, file: file}
	hash := sha256.New()
	likelySize := 8<<10 + 512*len(file.Rows)
	buffered := bufio.NewWriterSize(io.MultiWriter(stored, hash), min(chunkSize, likelySize))
	t.fail(write(buffered))
	t.fail(buffered.Flush())
	digest = fmt.Sprintf("%x", hash.Sum(nil))

	t.exec(`
		INSERT INTO action_files (action_id, revision, digest, data, size)
		VALUES ($1, $2, $3, $4, $5)`,
		file.ID, file.Revision, digest, stored.first, stored.size)
	if file.Revision > 1 {
		t.exec(`DELETE FROM action_views WHERE action_id = $1`, file.ID)
	}
	if stored.size >= outlinedFrom {
		t.insertViews(file)
	}
	return digest
}

// insertViews stores the outlines of a file, and in full each row that is abridged in them.
func (t *tx) insertViews(file *actions.File) {
	insert := func(n int, value any) {
		var data bytes.Buffer
		encoder := msgpack.NewEncoder(&data)
		encoder.SetOmitEmpty(true)
		t.fail(encoder.Encode(value))
		t.exec(`
			INSERT INTO action_views (action_id, n, format, data)
			VALUES ($1, $2, $3, $4)`,
			file.ID, n, viewFormat, data.Bytes())
	}
	insert(int(Brief), file.BriefOutline())
	outline := file.Outline()
	insert(int(Outline), outline)
	for i, row := range outline.Rows {
		if row.Abridged != nil {
			insert(i+1, file.Rows[i])
		}
	}
}

// viewFormat is MessagePack of the Go types, by their field names. A view of another format is not used.
const viewFormat = 1

// view reads one view of an action, and reports whether there is one that can be used.
func (t *tx) view(actionID string, n int, into any) (found bool) {
	var data []byte
	found = t.query(`
		SELECT data
		FROM action_views
		WHERE action_id = $1 AND n = $2 AND format = $3`,
		actionID, n, viewFormat,
	).scan(&data)
	return found && msgpack.Unmarshal(data, into) == nil
}

// arrowFile returns one revision of an action's file, without checking it against its digest.
func (t *tx) arrowFile(id string, revision int) (data []byte) {
	var size int
	t.query(`
		SELECT data, size
		FROM action_files
		WHERE action_id = $1 AND revision = $2`,
		id, revision,
	).scan(&data, &size)
	if size <= len(data) {
		return data
	}

	data = slices.Grow(data, size-len(data))
	var chunk sql.RawBytes
	t.query(`
		SELECT data
		FROM action_chunks
		WHERE action_id = $1 AND revision = $2
		ORDER BY n`,
		id, revision,
	).each([]any{&chunk}, func() { data = append(data, chunk...) })
	return data
}

// fileOf returns an action's file in the wanted detail. The error is that of a damaged file.
func (t *tx) fileOf(a *actions.Action, id string, detail Detail) (*actions.File, error) {
	var outline actions.File
	if detail != Whole && t.view(id, int(detail), &outline) {
		return &outline, nil
	}
	return actions.Decode(t.arrowFile(id, a.Revision), a.Digest)
}

// Export returns an action's Arrow file, checked against its digest.
func (s *Store) Export(ctx context.Context, scope Scope, id string) (data []byte, err error) {
	err = s.read(ctx, func(t *tx) {
		a := t.actionHeader(scope, id)
		data = t.arrowFile(id, a.Revision)
		t.fail(actions.Verify(data, a.Digest))
	})
	return data, err
}

// Expand puts some rows of an outline back in full. It fails if the action has been revised since.
func (s *Store) Expand(ctx context.Context, a *actions.Action, rows []int) error {
	return s.read(ctx, func(t *tx) {
		isCurrent := t.actionHeader(Scope{}, a.ID).Digest == a.Digest
		for _, n := range rows {
			if a.Rows[n-1].Abridged == nil {
				continue
			}
			var whole actions.Row
			if !isCurrent || !t.view(a.ID, n, &whole) {
				t.fail(changedMeanwhile(a.ID))
				return
			}
			a.Rows[n-1] = whole
		}
	})
}
