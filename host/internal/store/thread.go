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

// A Thread is one identity's variables and files.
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

	id, runID, image string
	variablesAt      time.Time
	status           run.Status
}

// unfinished is a condition on a thread.
const unfinished = `EXISTS (SELECT 1 FROM runs WHERE runs.id = threads.run_id AND status IN ('running', 'awaiting_approval', 'awaiting_resolution'))`

const threadQuery = `SELECT id, name, caller, tenant, created_at, used_at, scripts, file_count, file_bytes, variable_bytes, lost, run_id, image, variables_at,
	COALESCE((SELECT status FROM runs WHERE runs.id = threads.run_id), 'completed') FROM threads WHERE `

func (t *tx) threads(query string, args ...any) (all []Thread) {
	var h Thread
	t.each([]any{&h.id, &h.Name, &h.Caller, &h.Tenant, millis{&h.CreatedAt}, millis{&h.UsedAt}, &h.Scripts, &h.FileCount, &h.FileBytes, &h.VariableBytes, &h.Lost,
		&h.runID, &h.image, millis{&h.variablesAt}, &h.status}, func() {
		if h.BusyWith = ""; !h.status.Ended() {
			h.BusyWith = h.runID
		}
		all = append(all, h)
	}, query, args...)
	return all
}

func (t *tx) findThread(owner actions.Caller, name string) (Thread, bool) {
	found := t.threads(threadQuery+`tenant = $1 AND caller = $2 AND name = $3`, owner.Tenant, owner.Name, name)
	return append(found, Thread{status: run.Completed})[0], found != nil
}

func (t *tx) thread(owner actions.Caller, name string) Thread {
	h, found := t.findThread(owner, name)
	if !found {
		t.fail(actions.Errorf(ErrNotFound, "%s has no thread %.100q", owner.Name, name))
	}
	return h
}

// Threads lists threads, the latest used first. If name is set, it lists only those of that name.
func (s *Store) Threads(ctx context.Context, scope Scope, name string, limit int) (all []Thread, err error) {
	q := scoped(threadQuery, scope, "caller")
	q.and(name != "", "name = ?", name)
	err = s.read(ctx, func(t *tx) {
		all = t.threads(fmt.Sprint(q.text, ` ORDER BY used_at DESC LIMIT `, Filter{Limit: limit}.limit()), q.args...)
	})
	return append([]Thread{}, all...), err
}

func (t *tx) mustBeIdle(h Thread) {
	state := map[run.Status]string{run.Running: "is still going", run.AwaitingApproval: "waits for approval", run.AwaitingResolution: "waits for a person to settle a write"}[h.status]
	if h.BusyWith != "" {
		t.fail(actions.Errorf(actions.ErrConflict, "the thread %q is busy with %s, which %s; nothing was done. Wait for that run with get_run, or use another thread", h.Name, h.runID, state))
	}
}

// entryBytes is what a file or folder counts as besides its content, which covers its path.
const entryBytes = 2 << 10

// holdings counts an identity's other threads that hold anything, and their bytes.
func (t *tx) holdings(owner actions.Caller, except string) (count int, size int64) {
	t.get([]any{&count, &size}, `SELECT count(*), COALESCE(sum(file_bytes + variable_bytes + $4 * file_count), 0) FROM threads
		WHERE tenant = $1 AND caller = $2 AND name <> $3 AND (file_count > 0 OR image <> '' OR `+unfinished+`)`, owner.Tenant, owner.Name, except, entryBytes)
	return count, size
}

// claimThread returns a thread that no run has, which it makes if need be.
func (t *tx) claimThread(owner actions.Caller, name string, quota config.Threads) Thread {
	t.lock("threads", owner.Tenant, owner.Name)
	h, found := t.findThread(owner, name)
	t.mustBeIdle(h)
	if h.FileCount == 0 && h.image == "" {
		if count, _ := t.holdings(owner, name); count >= quota.Count {
			t.fail(&sandbox.LimitError{Limit: "threads.count", Value: strconv.Itoa(quota.Count), Advice: "nothing was done; use a thread that you have, or ask the user to delete some"})
		}
	}
	if !found {
		h = Thread{id: NewID("thr"), Name: name, Caller: owner.Name, Tenant: owner.Tenant}
		t.exec(`INSERT INTO threads (id, tenant, caller, name, created_at, used_at) VALUES ($1, $2, $3, $4, $5, $5)`, h.id, owner.Tenant, owner.Name, name, millis{&t.now})
	} else if h.image != "" && t.now.Sub(h.variablesAt) > quota.Variables {
		t.dropVariables(h.id, expired(quota))
	}
	t.exec(`UPDATE threads SET used_at = $2 WHERE id = $1`, h.id, millis{&t.now})
	return h
}

func expired(quota config.Threads) string {
	return fmt.Sprintf("they expired %s after its last script", quota.Variables)
}

// dropVariables also removes the locks of the sqlite3 connections among them, each of which is an empty folder.
func (t *tx) dropVariables(id, why string) {
	files := t.files(id)
	t.setFiles(id, files, slices.DeleteFunc(slices.Clone(files), func(f sandbox.File) bool {
		database, isLock := strings.CutSuffix(f.Path, ".lock")
		find := func(path string) int {
			i, _ := slices.BinarySearchFunc(files, path, func(f sandbox.File, path string) int { return strings.Compare(f.Path, path) })
			return min(i, len(files)-1)
		}
		return f.Dir && isLock && files[find(database)].Path == database && !strings.HasPrefix(files[find(f.Path+"/")].Path, f.Path+"/")
	}))
	t.exec(`DELETE FROM thread_chunks WHERE thread_id = $1`, id)
	t.exec(`UPDATE threads SET image = '', lost = $2, variable_bytes = 0, header = NULL WHERE id = $1`, id, why)
}

// mustFit fails if a thread would grow, and its identity's threads would then hold too much. It needs their lock.
func (t *tx) mustFit(h Thread, files []sandbox.File, variableBytes int64, quota config.Threads) {
	was, now := h.FileBytes+h.VariableBytes+entryBytes*int64(h.FileCount), SizeOf(files)+variableBytes+entryBytes*int64(len(files))
	if len(files) > sandbox.MaxThreadFiles {
		t.fail(&sandbox.LimitError{Limit: "files", Value: fmt.Sprint(sandbox.MaxThreadFiles, " in a thread"), Advice: "the thread is as it was; delete some files"})
	} else if _, others := t.holdings(actions.Caller{Name: h.Caller, Tenant: h.Tenant}, h.Name); now > was && others+now > int64(quota.Storage) {
		t.fail(sandbox.SizeLimit("threads.storage", int64(quota.Storage), "the thread is as it was; delete variables and files that you no longer need, in this thread or another"))
	}
}

// DeleteThread removes one that no run has.
func (s *Store) DeleteThread(ctx context.Context, owner actions.Caller, name string, record audit.Record) error {
	return s.write(ctx, true, func(t *tx) {
		t.lock("threads", owner.Tenant, owner.Name)
		h := t.thread(owner, name)
		t.mustBeIdle(h)
		t.exec(`DELETE FROM threads WHERE id = $1`, h.id)
		t.audit(record)
	})
}

// ExpireThreads drops old variables and, if the owner says so, old threads. It leaves alone those that a run has.
func (s *Store) ExpireThreads(ctx context.Context, quota config.Threads) error {
	const due = `(image <> '' AND variables_at < $1 OR used_at < $2) AND NOT ` + unfinished
	var old []Thread
	stale, gone := time.Now().Add(-quota.Variables).UnixMilli(), int64(0)
	if quota.Retain > 0 {
		gone = time.Now().Add(-quota.Retain).UnixMilli()
	}
	err := s.read(ctx, func(t *tx) { old = t.threads(threadQuery+due, stale, gone) })
	for _, h := range old {
		err = cmp.Or(err, s.write(ctx, false, func(t *tx) {
			switch t.lock("threads", h.Tenant, h.Caller); {
			case !t.exists(`threads WHERE `+due+` AND id = $3`, stale, gone, h.id):
			case t.exec(`DELETE FROM threads WHERE id = $1 AND used_at < $2`, h.id, gone) == 0:
				t.dropVariables(h.id, expired(quota))
			}
		}))
	}
	return err
}
