package store

import (
	"bytes"
	"context"

	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A Turn is a thread as one run has it. The stored thread stays as it is until the run ends, so each replay starts
// from what the run first saw.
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

// Turn returns the thread of the leased run, which must have one.
func (l *Lease) Turn(ctx context.Context, r Run, quota config.Threads) (*Turn, error) {
	turn := &Turn{Quota: quota}
	err := l.store.read(ctx, func(t *tx) {
		turn.Thread = t.thread(r.Caller, r.Thread)
		turn.State.Files = t.files(turn.id)
		if turn.BusyWith != r.ID {
			t.fail(ErrLeaseLost)
			return
		}
		if turn.hasVariables() {
			turn.State.Variables = t.variables(turn.Thread)
		}
	})
	return turn, err
}

func (t *tx) variables(thread Thread) *sandbox.Variables {
	variables := &sandbox.Variables{Image: thread.image, Chunks: map[int][]byte{}}
	t.query(`SELECT header FROM threads WHERE id = $1`, thread.id).scan(&variables.Header)

	var n int
	var data []byte
	t.query(`SELECT n, data FROM thread_chunks WHERE thread_id = $1`, thread.id).each([]any{&n, &data}, func() {
		variables.Chunks[n] = data
	})
	return variables
}

// DropVariables removes variables that cannot be used, from the stored thread and from turn.
func (l *Lease) DropVariables(ctx context.Context, turn *Turn, why string) error {
	turn.State.Variables = nil
	turn.VariableBytes = 0
	turn.Lost = why
	return l.store.write(ctx, relaxed, func(t *tx) {
		t.lock("run", l.RunID)
		l.renew(t)
		t.dropVariables(turn.id, why)
		turn.State.Files = t.files(turn.id)
	})
}

// saveThread stores what a script has left in its thread, as far as that differs from what it found.
func (t *tx) saveThread(turn *Turn, left *sandbox.Thread) {
	variables := left.Variables
	t.lock("threads", turn.Tenant, turn.Caller)
	t.checkStorage(turn.Thread, left.Files, variables.Size(), turn.Quota)

	var chunksBefore map[int][]byte
	if turn.State.Variables != nil {
		chunksBefore = turn.State.Variables.Chunks
	}
	t.setVariableChunks(turn.id, chunksBefore, variables.Chunks)
	t.setFiles(turn.id, turn.State.Files, left.Files)
	t.exec(`
		UPDATE threads
		SET image = $2, header = $3, variable_bytes = $4, variables_at = $5, used_at = $5,
			lost = '', scripts = scripts + 1
		WHERE id = $1`,
		turn.id, variables.Image, variables.Header, variables.Size(), millis{&t.now})
}

// setVariableChunks changes a thread's stored chunks from before to after, and writes only those that differ.
func (t *tx) setVariableChunks(threadID string, before, after map[int][]byte) {
	for n, data := range after {
		if !bytes.Equal(data, before[n]) {
			t.exec(`
				INSERT INTO thread_chunks (thread_id, n, data)
				VALUES ($1, $2, $3)
				ON CONFLICT (thread_id, n) DO UPDATE
				SET data = $3`,
				threadID, n, data)
		}
	}
	for n := range before {
		if after[n] == nil {
			t.exec(`DELETE FROM thread_chunks WHERE thread_id = $1 AND n = $2`, threadID, n)
		}
	}
}
