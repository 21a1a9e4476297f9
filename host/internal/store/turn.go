package store

import (
	"bytes"
	"context"

	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A Turn is a run's thread. It stays as it is until the run ends, so each replay starts from what the run first saw.
type Turn struct {
	Thread
	State sandbox.Thread
	Quota config.Threads
}

// A ThreadReport is what a run has done to its thread.
type ThreadReport struct {
	Name string `json:"name"`
	// New says that no earlier script had left anything in it.
	New bool `json:"new,omitempty"`
	// Files are the first of those that the run made or changed.
	Files        []FileInfo `json:"files,omitempty"`
	FilesOmitted int        `json:"files_omitted,omitempty"`
	// Notice tells of variables that were gone, output that went to a file, or a state that was not kept.
	Notice string `json:"notice,omitempty"`
}

// A FileInfo is a file of a thread.
type FileInfo struct {
	// Path is as a script names it, and ID as read_document does.
	Path string `json:"path"`
	ID   string `json:"id"`
	Size int64  `json:"size"`
}

// InfoOf describes a file.
func InfoOf(thread string, f sandbox.File) FileInfo {
	return FileInfo{"/thread/" + f.Path, "thread:" + thread + "/" + f.Path, f.Size}
}

// Turn returns the thread of a run that has one.
func (l *Lease) Turn(ctx context.Context, run Run, quota config.Threads) (turn *Turn, err error) {
	turn = &Turn{Quota: quota}
	err = l.store.read(ctx, func(t *tx) {
		turn.Thread = t.thread(run.Caller, run.Thread)
		turn.State.Files = t.files(turn.id)
		if turn.BusyWith != run.ID {
			t.fail(ErrLeaseLost)
		} else if turn.image != "" {
			v := &sandbox.Variables{Image: turn.image, Chunks: map[int][]byte{}}
			var n int
			var data []byte
			t.get([]any{&v.Header}, `SELECT header FROM threads WHERE id = $1`, turn.id)
			t.each([]any{&n, &data}, func() { v.Chunks[n] = data }, `SELECT n, data FROM thread_chunks WHERE thread_id = $1`, turn.id)
			turn.State.Variables = v
		}
	})
	return turn, err
}

// DropVariables is for those that cannot be used.
func (l *Lease) DropVariables(ctx context.Context, turn *Turn, why string) error {
	turn.State.Variables, turn.VariableBytes, turn.Lost = nil, 0, why
	return l.store.write(ctx, false, func(t *tx) {
		t.lock("run", l.RunID)
		l.renew(t)
		t.dropVariables(turn.id, why)
		turn.State.Files = t.files(turn.id)
	})
}

// keep stores what a script has left, as far as that differs from what it found.
func (t *tx) keep(turn *Turn, after *sandbox.Thread) {
	var before map[int][]byte
	if turn.State.Variables != nil {
		before = turn.State.Variables.Chunks
	}
	v := after.Variables
	t.lock("threads", turn.Tenant, turn.Caller)
	t.mustFit(turn.Thread, after.Files, v.Size(), turn.Quota)
	for n, data := range v.Chunks {
		if !bytes.Equal(data, before[n]) {
			t.exec(`INSERT INTO thread_chunks (thread_id, n, data) VALUES ($1, $2, $3) ON CONFLICT (thread_id, n) DO UPDATE SET data = $3`, turn.id, n, data)
		}
	}
	for n := range before {
		if v.Chunks[n] == nil {
			t.exec(`DELETE FROM thread_chunks WHERE thread_id = $1 AND n = $2`, turn.id, n)
		}
	}
	t.setFiles(turn.id, turn.State.Files, after.Files)
	t.exec(`UPDATE threads SET image = $2, header = $3, variable_bytes = $4, variables_at = $5, used_at = $5, lost = '', scripts = scripts + 1 WHERE id = $1`,
		turn.id, v.Image, v.Header, v.Size(), millis{&t.now})
}
