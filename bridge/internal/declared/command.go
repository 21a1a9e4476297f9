package declared

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/bridge/internal/process"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// Command runs argv with no shell, writes the arguments to its stdin, and reads the result from its stdout.
func Command(argv []string, dir string, env map[string]string, maxReply int64) Caller {
	return func(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
		child, err := process.Start(argv, dir, env)
		if err != nil {
			return tool.Value{}, tool.Errorf(tool.Failed, tool.NotSent,
				"the program of %s could not be started: %v", request.Name, err)
		}
		defer child.Stop()
		defer context.AfterFunc(ctx, child.Stop)()
		go writeInput(child, request.Arguments)
		go endOutputAfterExit(ctx, child)
		return awaitResult(ctx, child, request, maxReply)
	}
}

// writeInput returns when the child has read its input, or has been stopped.
func writeInput(child *process.Child, arguments []byte) {
	_, _ = fmt.Fprintf(child.Stdin, "%s\n", arguments) // a program need not read its input
	child.Stdin.Close()
}

// endOutputAfterExit bounds the wait for a child's stdout, which a daemon that the child has started may keep open.
func endOutputAfterExit(ctx context.Context, child *process.Child) {
	if child.Wait(ctx) != nil {
		// On a system whose pipes have no deadlines, the call's own applies.
		_ = child.Stdout.SetReadDeadline(time.Now().Add(time.Second))
	}
}

// awaitResult reads a child's output, waits for its end, and says what became of the call.
func awaitResult(
	ctx context.Context, child *process.Child, request tool.Request, maxReply int64,
) (tool.Value, *tool.Error) {
	output, _ := io.ReadAll(io.LimitReader(child.Stdout, maxReply+1)) // the exit status tells of any fault
	isTooLarge := int64(len(output)) > maxReply
	if isTooLarge && request.Repeatable {
		child.Kill()
		return tool.Value{}, outputTooLarge(request.Name, maxReply)
	}
	if isTooLarge {
		_, _ = io.Copy(io.Discard, child.Stdout) // to stop a write half-way would leave its outcome unknown
	}

	status := child.Wait(ctx)
	switch {
	case wasCutOff(status) || ctx.Err() != nil:
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain,
			"the program of %s did not finish%s", request.Name, child.Diagnose())
	case !status.Success():
		failure := tool.Errorf(tool.Failed, tool.Declined, "the program of %s failed%s", request.Name, child.Diagnose())
		if len(output) > 0 {
			failure.Message += fmt.Sprintf("; its stdout starts: %.8000s", output)
		}
		return tool.Value{}, failure
	case isTooLarge:
		return tool.Value{}, outputTooLarge(request.Name, maxReply)
	}
	return ResultOf(request, output)
}

// wasCutOff reports whether a program was stopped, and did not choose to fail. A shell or another wrapper reports the
// signal that killed its child as 128 and its number, timeout(1) exits with 124, and ssh with 255.
func wasCutOff(status *os.ProcessState) bool {
	const timedOut, signalled = 124, 128
	return status == nil || !status.Exited() || status.ExitCode() == timedOut || status.ExitCode() > signalled
}

func outputTooLarge(name string, limit int64) *tool.Error {
	failure := tool.Errorf(tool.Failed, tool.Done,
		"the output of the program of %s is over the result limit (%s)", name, humanize.IBytes(uint64(limit)))
	failure.TooLarge = true
	return failure
}
