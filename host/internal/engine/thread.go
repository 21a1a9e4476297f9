package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// maxFilesReported bounds the files that a report names.
const maxFilesReported = 20

const unchanged = "The thread is as it was before this script."

// takeTurn returns the run's place in its thread.
func (a *attempt) takeTurn(ctx context.Context) (_ *sandbox.Turn, err error) {
	if a.turn, err = a.lease.Turn(ctx, a.run, a.settings.Current().Threads); err != nil {
		return nil, err
	}
	return &sandbox.Turn{
		Thread:  a.turn.State,
		Discard: func() bool { return a.paused != nil },
		Read:    func(path string) ([]byte, error) { return a.store.ThreadFile(ctx, a.run.Caller, a.run.Thread, path) },
	}, nil
}

// dropVariables takes variables that cannot be restored out of a turn. A run that has begun cannot go on without them.
func (a *attempt) dropVariables(ctx context.Context, python Interpreter, turn *sandbox.Turn) error {
	why := "the interpreter or its libraries have changed"
	if a.turn.State.Variables.Image == python.Image() {
		why = "their stored copy is damaged"
	}
	if err := a.lease.DropVariables(ctx, a.turn, why); err != nil {
		return err
	}
	if a.isReplaying() || a.refresh != nil {
		return failure{&store.Failure{Kind: "diverged", Message: "the script cannot be continued, because the " +
			"thread's variables that it began with are gone: " + why + ". Nothing more was sent"}}
	}
	turn.Thread = a.turn.State
	return nil
}

// leaveThread moves output past the limit into files, and says what becomes of the thread.
func (a *attempt) leaveThread(result *sandbox.Result, hasEnded bool) {
	a.thread = &store.ThreadReport{Name: a.run.Thread, New: a.turn.Scripts == 0}
	var notices []string
	if a.turn.Lost != "" {
		notices = append(notices, "The variables of this thread's earlier scripts are gone, because "+
			a.turn.Lost+". Its files are as they were.")
	}
	switch {
	case result.Thread != nil:
		notices = append(notices, a.spillOutput(result)...)
		a.reportFiles(result.Thread)
	case hasEnded:
		notices = append(notices, unchanged)
	}
	a.thread.Notice = strings.Join(notices, " ")
}

// spillOutput saves each part of the output that is over the limit as a file of the thread, and says so.
func (a *attempt) spillOutput(result *sandbox.Result) (notices []string) {
	spill := func(what, suffix string, stream sandbox.Stream, room int64) (saved bool) {
		if stream.Size() <= room {
			return false
		}
		kept := stream.Cut(stream.Size())
		path, saved := a.addFile(result.Thread, a.run.ID+suffix, kept)
		where := "it does not fit under /thread"
		switch {
		case saved && int64(len(kept)) == stream.Size():
			where = "all of it is in /thread/" + path
		case saved:
			where = "more of it is in /thread/" + path
		}
		notices = append(notices, fmt.Sprintf("%s is over the output limit (%s), and %s.", what, a.limits.Output, where))
		return saved
	}
	stdoutRoom, stderrRoom := a.shares(result.Progress)
	spill("stdout", ".stdout.txt", result.Stdout, stdoutRoom)
	spill("stderr", ".stderr.txt", result.Stderr, stderrRoom)
	if spill("The result", ".result.json", sandbox.StreamOf(result.Exit.Result), int64(a.limits.Output)) {
		result.Exit.Result = nil
	}
	return notices
}

// addFile puts a file of output into a thread, if there is room for it.
func (a *attempt) addFile(thread *sandbox.Thread, name string, data []byte) (path string, added bool) {
	path = "output/" + name
	if slices.ContainsFunc(thread.Files, func(f sandbox.File) bool { return f.Path == "output" && !f.Dir }) {
		path = name
	}
	files, err := store.Overlay(slices.Clone(thread.Files), sandbox.NewFile(path, data, time.Now().UnixNano()))
	if err != nil || store.SizeOf(files) > int64(a.limits.Files) {
		return "", false
	}
	thread.Files = files
	return path, true
}

func (a *attempt) reportFiles(after *sandbox.Thread) {
	for _, f := range after.Files {
		switch {
		case f.Data == nil:
		case len(a.thread.Files) < maxFilesReported:
			a.thread.Files = append(a.thread.Files, store.InfoOf(a.run.Thread, f))
		default:
			a.thread.FilesOmitted++
		}
	}
}
