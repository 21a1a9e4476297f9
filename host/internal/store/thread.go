package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A Thread is a name under which one identity's variables and files are kept from one script to the next.
type Thread struct {
	Name      string    `json:"name"`
	Caller    string    `json:"caller"`
	Tenant    string    `json:"tenant,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	UsedAt    time.Time `json:"used_at"`
	// Scripts counts those whose state it has kept.
	Scripts int `json:"scripts"`
	// FileCount includes folders.
	FileCount int   `json:"file_count"`
	FileBytes int64 `json:"file_bytes"`
	// VariableBytes is zero if it has no variables. Lost then says why, if it had any.
	VariableBytes int64  `json:"variable_bytes"`
	Lost          string `json:"variables_lost,omitempty"`
	// BusyWith is the run that has it, if one does.
	BusyWith string `json:"busy_with,omitempty"`

	id string
	// runID and runStatus are those of its latest run.
	runID     string
	runStatus run.Status
	// image names the start image that its variables belong to. It is empty if there are none.
	image       string
	variablesAt time.Time
}

func (thread *Thread) hasVariables() bool { return thread.image != "" }

// isBusy is the condition that a thread's latest run has not ended.
var isBusy = `EXISTS (
	SELECT 1
	FROM runs
	WHERE runs.id = threads.run_id AND ` + isOpenRun + `)`

const selectThreads = `
	SELECT id, name, caller, tenant, created_at, used_at,
		scripts, file_count, file_bytes, variable_bytes, lost,
		image, variables_at, run_id, COALESCE((SELECT status FROM runs WHERE runs.id = threads.run_id), 'completed')
	FROM threads`

func (thread *Thread) columns() []any {
	return []any{
		&thread.id, &thread.Name, &thread.Caller, &thread.Tenant, millis{&thread.CreatedAt}, millis{&thread.UsedAt},
		&thread.Scripts, &thread.FileCount, &thread.FileBytes, &thread.VariableBytes, &thread.Lost,
		&thread.image, millis{&thread.variablesAt}, &thread.runID, &thread.runStatus,
	}
}

// threads runs a query that starts with [selectThreads].
func (t *tx) threads(query string, args ...any) (threads []Thread) {
	var thread Thread
	t.query(query, args...).each(thread.columns(), func() {
		thread.BusyWith = ""
		if !thread.runStatus.Ended() {
			thread.BusyWith = thread.runID
		}
		threads = append(threads, thread)
	})
	return threads
}

func (t *tx) findThread(owner actions.Caller, name string) (thread Thread, found bool) {
	threads := t.threads(selectThreads+`
		WHERE tenant = $1 AND caller = $2 AND name = $3`,
		owner.Tenant, owner.Name, name)
	if threads == nil {
		return Thread{}, false
	}
	return threads[0], true
}

func (t *tx) thread(owner actions.Caller, name string) Thread {
	thread, found := t.findThread(owner, name)
	if !found {
		t.fail(actions.Errorf(ErrNotFound, "%s has no thread %.100q", owner.Name, name))
	}
	return thread
}

// Threads lists threads, the latest used first. If name is set, it lists only those of that name.
func (s *Store) Threads(ctx context.Context, scope Scope, name string, limit int) ([]Thread, error) {
	q := newListQuery(selectThreads, scope, "caller")
	q.whereEqual("name", name)

	threads := []Thread{}
	err := s.read(ctx, func(t *tx) {
		query := q.orderBy("used_at DESC", Filter{Limit: limit}.limit())
		threads = append(threads, t.threads(query, q.args...)...)
	})
	return threads, err
}

// busyPhrases complete "the thread is busy with a run, which …".
var busyPhrases = map[run.Status]string{
	run.Running:            "is still going",
	run.AwaitingApproval:   "waits for approval",
	run.AwaitingResolution: "waits for a person to settle a write",
}

// checkIdle fails if a run has the thread.
func (t *tx) checkIdle(thread Thread) {
	if thread.BusyWith != "" {
		t.fail(actions.Errorf(actions.ErrConflict, "the thread %q is busy with %s, which %s; nothing was done. "+
			"Wait for that run with get_run, or use another thread",
			thread.Name, thread.runID, busyPhrases[thread.runStatus]))
	}
}

// claimThread returns a thread that no run has, which it makes if need be. It locks the owner's threads.
func (t *tx) claimThread(owner actions.Caller, name string, quota config.Threads) Thread {
	t.lock("threads", owner.Tenant, owner.Name)
	thread, found := t.findThread(owner, name)
	t.checkIdle(thread)
	isEmpty := thread.FileCount == 0 && !thread.hasVariables()
	if isEmpty {
		t.checkThreadCount(owner, name, quota)
	}

	if !found {
		thread = Thread{id: NewID("thr"), Name: name, Caller: owner.Name, Tenant: owner.Tenant}
		t.exec(`
			INSERT INTO threads (id, tenant, caller, name, created_at, used_at)
			VALUES ($1, $2, $3, $4, $5, $5)`,
			thread.id, owner.Tenant, owner.Name, name, millis{&t.now})
	}
	if thread.hasVariables() && t.now.Sub(thread.variablesAt) > quota.Variables {
		t.dropVariables(thread.id, whyVariablesExpired(quota))
	}
	t.exec(`UPDATE threads SET used_at = $2 WHERE id = $1`, thread.id, millis{&t.now})
	return thread
}

// entryBytes is what a file or folder counts as besides its content, which covers its path.
const entryBytes = 2 << 10

// otherThreads counts an identity's threads that are busy or hold anything, and their bytes, except for one thread.
func (t *tx) otherThreads(owner actions.Caller, except string) (count int, size int64) {
	t.query(`
		SELECT count(*), COALESCE(sum(file_bytes + variable_bytes + $4 * file_count), 0)
		FROM threads
		WHERE tenant = $1 AND caller = $2 AND name <> $3
			AND (file_count > 0 OR image <> '' OR `+isBusy+`)`,
		owner.Tenant, owner.Name, except, entryBytes,
	).scan(&count, &size)
	return count, size
}

// checkThreadCount fails if an identity may not start to use another thread. It needs the lock on its threads.
func (t *tx) checkThreadCount(owner actions.Caller, name string, quota config.Threads) {
	if count, _ := t.otherThreads(owner, name); count >= quota.Count {
		t.fail(&sandbox.LimitError{
			Limit:  "threads.count",
			Value:  strconv.Itoa(quota.Count),
			Advice: "nothing was done; use a thread that you have, or ask the user to delete some",
		})
	}
}

// checkStorage fails if a thread would have too many files, or if it would grow and its identity's threads would then
// hold too much. It needs the lock on those threads.
func (t *tx) checkStorage(thread Thread, files []sandbox.File, variableBytes int64, quota config.Threads) {
	if len(files) > sandbox.MaxThreadFiles {
		t.fail(&sandbox.LimitError{
			Limit:  "files",
			Value:  fmt.Sprint(sandbox.MaxThreadFiles, " in a thread"),
			Advice: "the thread is as it was; delete some files",
		})
		return
	}

	oldSize := thread.FileBytes + thread.VariableBytes + entryBytes*int64(thread.FileCount)
	newSize := SizeOf(files) + variableBytes + entryBytes*int64(len(files))
	_, othersSize := t.otherThreads(actions.Caller{Name: thread.Caller, Tenant: thread.Tenant}, thread.Name)
	if newSize > oldSize && othersSize+newSize > int64(quota.Storage) {
		t.fail(sandbox.SizeLimit("threads.storage", int64(quota.Storage),
			"the thread is as it was; delete variables and files that you no longer need, in this thread or another"))
	}
}

func whyVariablesExpired(quota config.Threads) string {
	return fmt.Sprintf("they expired %s after its last script", quota.Variables)
}

// dropVariables removes a thread's variables, and the locks that any sqlite3 connections among them held.
func (t *tx) dropVariables(threadID, why string) {
	files := t.files(threadID)
	unlocked := slices.DeleteFunc(slices.Clone(files), func(f sandbox.File) bool { return isDatabaseLock(f, files) })
	t.setFiles(threadID, files, unlocked)

	t.exec(`DELETE FROM thread_chunks WHERE thread_id = $1`, threadID)
	t.exec(`
		UPDATE threads
		SET image = '', lost = $2, variable_bytes = 0, header = NULL
		WHERE id = $1`,
		threadID, why)
}

// isDatabaseLock reports whether f is the lock of a sqlite3 connection: an empty folder that has the name of a file
// followed by ".lock". files are all those of the thread, sorted by path.
func isDatabaseLock(f sandbox.File, files []sandbox.File) bool {
	databasePath, hasSuffix := strings.CutSuffix(f.Path, ".lock")
	if !f.Dir || !hasSuffix {
		return false
	}
	byPath := func(file sandbox.File, path string) int { return strings.Compare(file.Path, path) }
	_, hasDatabase := slices.BinarySearchFunc(files, databasePath, byPath)
	next, _ := slices.BinarySearchFunc(files, f.Path+"/", byPath)
	hasContent := next < len(files) && strings.HasPrefix(files[next].Path, f.Path+"/")
	return hasDatabase && !hasContent
}

// DeleteThread removes a thread that no run has.
func (s *Store) DeleteThread(ctx context.Context, owner actions.Caller, name string, record audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		t.lock("threads", owner.Tenant, owner.Name)
		thread := t.thread(owner, name)
		t.checkIdle(thread)
		t.exec(`DELETE FROM threads WHERE id = $1`, thread.id)
		t.audit(record)
	})
}

// ExpireThreads drops old variables and, if the quota says so, removes old threads. It leaves alone those that a run
// has. It goes on after a write has failed, and returns the first error.
func (s *Store) ExpireThreads(ctx context.Context, quota config.Threads) error {
	isOld := `(image <> '' AND variables_at < $1 OR used_at < $2) AND NOT ` + isBusy
	dropBefore := time.Now().Add(-quota.Variables).UnixMilli()
	var removeBefore int64
	if quota.Retain > 0 {
		removeBefore = time.Now().Add(-quota.Retain).UnixMilli()
	}

	var old []Thread
	err := s.read(ctx, func(t *tx) { old = t.threads(selectThreads+` WHERE `+isOld, dropBefore, removeBefore) })
	for _, thread := range old {
		writeErr := s.write(ctx, relaxed, func(t *tx) {
			t.lock("threads", thread.Tenant, thread.Caller)
			isStillOld := t.exists(`FROM threads WHERE `+isOld+` AND id = $3`, dropBefore, removeBefore, thread.id)
			if !isStillOld {
				return
			}
			removed := t.exec(`DELETE FROM threads WHERE id = $1 AND used_at < $2`, thread.id, removeBefore)
			if removed == 0 {
				t.dropVariables(thread.id, whyVariablesExpired(quota))
			}
		})
		err = cmp.Or(err, writeErr)
	}
	return err
}
