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
func (s *attempt) takeTurn(ctx context.Context) (_ *sandbox.Turn, err error) {
	if s.turn, err = s.lease.Turn(ctx, s.run, s.Config().Threads); err != nil {
		return nil, err
	}
	return &sandbox.Turn{
		Thread:  s.turn.State,
		Discard: func() bool { return s.paused != nil },
		Read:    func(path string) ([]byte, error) { return s.Store.ThreadFile(ctx, s.run.Caller, s.run.Thread, path) },
	}, nil
}

// dropVariables takes variables that cannot be restored out of a turn. A run that has begun cannot go on without them.
func (s *attempt) dropVariables(ctx context.Context, python *sandbox.Sandbox, turn *sandbox.Turn) error {
	why := "the interpreter or its libraries have changed"
	if s.turn.State.Variables.Image == python.Image() {
		why = "their stored copy is damaged"
	}
	if err := s.lease.DropVariables(ctx, s.turn, why); err != nil {
		return err
	}
	if s.replaying() || s.refresh != nil {
		return failure{&store.Failure{Kind: "diverged", Message: "the script cannot be continued, because the " +
			"thread's variables that it began with are gone: " + why + ". Nothing more was sent"}}
	}
	turn.Thread = s.turn.State
	return nil
}

// leaveThread moves output past the limit into files, and says what becomes of the thread.
func (s *attempt) leaveThread(result *sandbox.Result, hasEnded bool) {
	s.thread = &store.ThreadReport{Name: s.run.Thread, New: s.turn.Scripts == 0}
	var notices []string
	if s.turn.Lost != "" {
		notices = append(notices, "The variables of this thread's earlier scripts are gone, because "+
			s.turn.Lost+". Its files are as they were.")
	}
	switch {
	case result.Thread != nil:
		notices = append(notices, s.spillOutput(result)...)
		s.reportFiles(result.Thread)
	case hasEnded:
		notices = append(notices, unchanged)
	}
	s.thread.Notice = strings.Join(notices, " ")
}

// spillOutput saves each part of the output that is over the limit as a file of the thread, and says so.
func (s *attempt) spillOutput(result *sandbox.Result) (notices []string) {
	spill := func(what, suffix string, stream sandbox.Stream, room int64) (saved bool) {
		if stream.Size() <= room {
			return false
		}
		kept := stream.Cut(stream.Size())
		path, saved := s.addFile(result.Thread, s.run.ID+suffix, kept)
		where := "it does not fit under /thread"
		switch {
		case saved && int64(len(kept)) == stream.Size():
			where = "all of it is in /thread/" + path
		case saved:
			where = "more of it is in /thread/" + path
		}
		notices = append(notices, fmt.Sprintf("%s is over the output limit (%s), and %s.", what, s.limits.Output, where))
		return saved
	}
	stdoutRoom, stderrRoom := s.shares(result.Progress)
	spill("stdout", ".stdout.txt", result.Stdout, stdoutRoom)
	spill("stderr", ".stderr.txt", result.Stderr, stderrRoom)
	if spill("The result", ".result.json", sandbox.StreamOf(result.Exit.Result), int64(s.limits.Output)) {
		result.Exit.Result = nil
	}
	return notices
}

// addFile puts a file of output into a thread, if there is room for it.
func (s *attempt) addFile(thread *sandbox.Thread, name string, data []byte) (path string, added bool) {
	path = "output/" + name
	if slices.ContainsFunc(thread.Files, func(f sandbox.File) bool { return f.Path == "output" && !f.Dir }) {
		path = name
	}
	files, err := store.Overlay(slices.Clone(thread.Files), sandbox.NewFile(path, data, time.Now().UnixNano()))
	if err != nil || store.SizeOf(files) > int64(s.limits.Files) {
		return "", false
	}
	thread.Files = files
	return path, true
}

func (s *attempt) reportFiles(after *sandbox.Thread) {
	for _, f := range after.Files {
		switch {
		case f.Data == nil:
		case len(s.thread.Files) < maxFilesReported:
			s.thread.Files = append(s.thread.Files, store.InfoOf(s.run.Thread, f))
		default:
			s.thread.FilesOmitted++
		}
	}
}
