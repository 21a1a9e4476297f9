package sandbox

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/drawbridge/drawbridge/guest"
)

// A Job is one run of a script. Two jobs with the same code and seed, whose
// Worlds give the same answers, do exactly the same.
type Job struct {
	Code   string
	Seed   [32]byte // of all the guest's randomness
	Limits Limits
	World  World
	// Turn is nil unless the script is one of a thread's.
	Turn *Turn
	// Amendments is empty, or one that a look-ahead of the same script proposed.
	Amendments string
	// Started, if not nil, may change the allowance before the script begins.
	Started func(*Meter)
}

// A World is all that a script can see outside itself. Its methods are called
// on the goroutine that called Run. An error from any of them stops the script
// at once, unseen by its handlers, and is returned by Run.
type World interface {
	// Now reads the clocks, in nanoseconds.
	Now() (wall, monotonic int64, err error)
	// Sleep waits for d, or pretends to.
	Sleep(ctx context.Context, meter *Meter, d time.Duration) error
	// Call answers a batch of calls, in order.
	Call(ctx context.Context, progress Progress, calls []guest.Call) ([]guest.Answer, error)
}

// Progress is a run's state at one moment.
type Progress struct {
	Meter          *Meter
	Stdout, Stderr Stream
	Usage          Usage
}

// A Result is how a run ended.
type Result struct {
	Progress
	// Exit is the script's own ending. It is nil if Run also returns an error.
	Exit *guest.Exit
	// Thread is what a script with a Turn has left, if it returned or raised.
	Thread *Thread
	// Line is the script's line at which a limit stopped it, or 0 if none did or that cannot be told.
	Line int
}

// exited carries the guest's last message through the unwinding.
type exited struct {
	*guest.Exit
	// returned says that the guest returned to the host and was not unwound, so its C stack is empty.
	returned bool
}

func (exited) Error() string { return "the script has ended" }

// Run runs a script to its end. The Result holds the output and usage even when
// there is an error, which is a [*LimitError], a [*CrashError], [ErrVariables], the cause of ctx
// or an error from the World or the Turn.
func (s *Sandbox) Run(ctx context.Context, job Job) (Result, error) {
	if int64(len(s.image.memory)+stackSize)-s.image.uncounted() > job.Limits.Memory {
		return Result{}, SizeLimit("memory", job.Limits.Memory,
			"Python itself needs more than that; raise the limit")
	}
	start, err := guest.Encode(guest.Script{Code: job.Code, InThread: job.Turn != nil, Amendments: job.Amendments})
	if err != nil {
		return Result{}, err
	}

	in, err := s.take()
	if err != nil {
		return Result{}, err
	}
	defer s.recycle(in)
	in.bind(ctx, job)
	if job.Turn != nil {
		if err := in.enter(job.Turn, s.image); err != nil {
			return Result{}, err
		}
	}

	in.stdin.Write(start)
	in.onMessage = in.serve
	const noKeywords = 0
	cause := in.call(in.entry, uint64(s.image.Entry), uint64(s.image.NoArguments), noKeywords)
	return in.finish(cause, s.image)
}

// finish returns the result of a run whose guest has stopped for the given cause.
func (in *instance) finish(cause error, img *image) (Result, error) {
	result := Result{Progress: in.progress()}
	exit, ok := errors.AsType[exited](cause)
	if !ok {
		if _, isLimit := errors.AsType[*LimitError](cause); isLimit {
			result.Line = in.stoppedLine(img)
		}
		return result, cause
	}
	if exit.How == guest.Starved {
		result.Line = exit.Line
		return result, in.job.Limits.memoryError()
	}
	if int64(len(exit.Result)) > in.job.Limits.Result {
		return result, SizeLimit("result", in.job.Limits.Result,
			"the script ran to its end, but its result is too large; return a summary")
	}

	if exit.returned {
		thread, err := in.leave(in.job.Turn, img)
		if err != nil {
			return result, err
		}
		result.Thread = thread
	}
	result.Exit = exit.Exit
	return result, nil
}

// serve handles one message from a running script.
func (in *instance) serve(m *guest.Message) {
	switch {
	case in.exit != nil, m.Ready != nil:
		in.stop(protocolError(errors.New("a message out of turn")))
	case m.Exit == nil:
		in.answer(m.Calls)
	case in.keepsState(m.Exit):
		// The guest is left to return to the host, which empties its C stack.
		in.exit = m.Exit
		in.memory.fixed = true
	default:
		in.stop(exited{Exit: m.Exit})
	}
}

// keepsState reports whether a script that has ended in this way leaves its state to a thread.
func (in *instance) keepsState(exit *guest.Exit) bool {
	turn := in.job.Turn
	ranToEnd := exit.How == guest.Returned || exit.How == guest.Raised
	if turn == nil || !ranToEnd {
		return false
	}
	return turn.Discard == nil || !turn.Discard()
}

// answer passes a batch of calls to the World, and puts the answers where the guest will read them.
func (in *instance) answer(calls []guest.Call) {
	in.offMeter(func() error {
		answers, err := in.job.World.Call(in.ctx, in.progress(), calls)
		if err != nil {
			in.refusedLine = calls[0].Line
			return err
		}
		reply, err := guest.Encode(answers)
		if err != nil {
			return err
		}
		in.stdin = *bytes.NewBuffer(reply)
		return nil
	})
}

func (in *instance) progress() Progress {
	usage := Usage{
		Memory: int64(len(in.memory.current)) - in.uncounted,
		Output: in.stdout.size + in.stderr.size,
		Files:  in.quota.Peak,
	}
	usage.CPU, usage.Wall = in.meter.Used()
	return Progress{Meter: in.meter, Stdout: in.stdout, Stderr: in.stderr, Usage: usage}
}
