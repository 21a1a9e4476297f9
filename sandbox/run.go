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
}

// exited carries the guest's last message through the unwinding.
type exited struct {
	*guest.Exit
	returned bool // the guest did, so its stack is empty
}

func (exited) Error() string { return "the script has ended" }

// Run runs a script to its end. The Result holds the output and usage even when
// there is an error, which is a [*LimitError], a [*CrashError], [ErrVariables], the cause of ctx
// or an error from the World or the Turn.
func (s *Sandbox) Run(ctx context.Context, job Job) (Result, error) {
	if int64(len(s.image.memory)+stackSize) > job.Limits.Memory {
		return Result{}, SizeLimit("memory", job.Limits.Memory, "Python itself needs more than that; raise the limit")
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
	if in.bind(ctx, job); job.Turn != nil {
		if err := in.enter(job.Turn, s.image); err != nil {
			return Result{}, err
		}
	}
	in.stdin.Write(start)
	in.onMessage = in.serve
	err = in.call(in.entry, uint64(s.image.Entry), uint64(s.image.NoArguments), 0)

	result := Result{Progress: in.progress()}
	exit, ok := errors.AsType[exited](err)
	if !ok {
		return result, err
	}
	const advice = "the script ran to its end, but its result is too large; return a summary"
	switch size := int64(len(exit.Result)); {
	case exit.How == guest.Starved:
		return result, job.Limits.memoryError()
	case size > job.Limits.Result:
		return result, SizeLimit("result", job.Limits.Result, advice)
	}
	if exit.returned {
		if result.Thread, err = in.leave(job.Turn, s.image); err != nil {
			return result, err
		}
	}
	result.Exit = exit.Exit
	return result, nil
}

// serve handles one message from a running script.
func (in *instance) serve(m *guest.Message) {
	switch turn := in.job.Turn; {
	case in.exit != nil, m.Ready != nil:
		in.stop(protocolError(errors.New("a message out of turn")))
	case m.Exit == nil:
	case turn == nil, m.Exit.How != guest.Returned && m.Exit.How != guest.Raised, turn.Discard != nil && turn.Discard():
		in.stop(exited{Exit: m.Exit})
	default:
		in.exit, in.memory.fixed = m.Exit, true
		return
	}
	in.outside(func() error {
		answers, err := in.job.World.Call(in.ctx, in.progress(), m.Calls)
		if err != nil {
			return err
		}
		reply, err := guest.Encode(answers)
		in.stdin = *bytes.NewBuffer(reply)
		return err
	})
}

func (in *instance) progress() Progress {
	usage := Usage{Memory: int64(len(in.memory.current)), Output: in.stdout.size + in.stderr.size, Files: in.quota.Peak}
	usage.CPU, usage.Wall = in.meter.Used()
	return Progress{Meter: in.meter, Stdout: in.stdout, Stderr: in.stderr, Usage: usage}
}
