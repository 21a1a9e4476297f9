package driver

import (
	"context"
	"errors"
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

// runTurn runs a script in its thread.
func (s *stretch) runTurn(ctx context.Context, python *sandbox.Sandbox, job sandbox.Job) (result sandbox.Result, err error) {
	if s.turn, err = s.lease.Turn(ctx, s.run, s.Config().Threads); err != nil {
		return result, err
	}
	job.Turn = &sandbox.Turn{Thread: s.turn.State, Discard: func() bool { return s.ahead != nil },
		Read: func(path string) ([]byte, error) { return s.Store.ThreadFile(ctx, s.run.Caller, s.run.Thread, path) }}
	if result, err = python.Run(ctx, job); !errors.Is(err, sandbox.ErrVariables) {
		return result, err
	}
	why := "the interpreter or its libraries have changed"
	if s.turn.State.Variables.Image == python.Image() {
		why = "their stored copy is damaged"
	}
	if err := s.lease.DropVariables(ctx, s.turn, why); err != nil {
		return result, err
	} else if s.replaying() {
		return result, failure{&store.Failure{Kind: "diverged", Message: "the script cannot be continued, because the thread's variables that it began with are gone: " + why + ". Nothing more was sent"}}
	}
	job.Turn.Thread = s.turn.State
	return python.Run(ctx, job)
}

// leaveThread moves output past the limit into files, and says what becomes of the thread.
// It returns an error if the thread has no room for what the script has left.
func (s *stretch) leaveThread(result *sandbox.Result, ended bool) (err error) {
	s.thread = &store.ThreadReport{Name: s.run.Thread, New: s.turn.Scripts == 0}
	var notices []string
	if s.turn.Lost != "" {
		notices = append(notices, "The variables of this thread's earlier scripts are gone, because "+s.turn.Lost+". Its files are as they were.")
	}
	var spilled []sandbox.File
	folder := "output/"
	if result.Thread != nil && slices.ContainsFunc(result.Thread.Files, func(f sandbox.File) bool { return f.Path == "output" && !f.Dir }) {
		folder = ""
	}
	spill := func(what, suffix string, data *[]byte, room int) {
		if len(*data) <= room {
			return
		}
		if result.Thread != nil {
			f := sandbox.NewFile(folder+s.run.ID+suffix, *data, time.Now().UnixNano())
			spilled, notices = append(spilled, f), append(notices, fmt.Sprintf("%s is over the output limit (%s), and all of it is in /thread/%s.", what, s.limits.Output, f.Path))
		} else {
			notices = append(notices, fmt.Sprintf("%s is cut at the output limit (%s).", what, s.limits.Output))
		}
		*data = (*data)[:room]
	}
	room := int(s.limits.Output)
	spill("stdout", ".stdout.txt", &result.Stdout, room-min(len(result.Stderr), room/2))
	spill("stderr", ".stderr.txt", &result.Stderr, room-len(result.Stdout))
	if result.Exit != nil && len(result.Exit.Result) > room {
		spill("The result", ".result.json", &result.Exit.Result, 0)
	}
	if result.Thread != nil {
		if err = s.fit(result.Thread, spilled); err != nil {
			result.Thread, notices = nil, notices[:len(notices)-len(spilled)]
		}
	}
	if result.Thread == nil && ended {
		notices = append(notices, unchanged)
	}
	s.thread.Notice = strings.Join(notices, " ")
	return err
}

func (s *stretch) fit(after *sandbox.Thread, spilled []sandbox.File) (err error) {
	if after.Files, err = store.Overlay(after.Files, spilled...); err != nil {
		return sandbox.SizeLimit("output", int64(s.limits.Output), err.Error())
	}
	if size := store.SizeOf(after.Files); size > int64(s.limits.Files) && size > s.turn.FileBytes {
		return sandbox.SizeLimit("files", int64(s.limits.Files), "the output does not fit under /thread; print less, or delete files there")
	}
	for _, f := range after.Files {
		if f.Data != nil && len(s.thread.Files) < maxFilesReported {
			s.thread.Files = append(s.thread.Files, store.InfoOf(s.run.Thread, f))
		} else if f.Data != nil {
			s.thread.FilesOmitted++
		}
	}
	return nil
}
