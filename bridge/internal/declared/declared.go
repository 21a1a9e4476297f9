// Package declared has the sources whose tools the owner defines: HTTP endpoints,
// programs and Go functions. A script supplies only the JSON arguments, and never
// a URL, a header or a program.
package declared

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/bridge/internal/process"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// A Caller makes one call to a tool.
type Caller func(ctx context.Context, request tool.Request) (tool.Value, *tool.Error)

// A Tool is a definition, and how to call it.
type Tool struct {
	tool.Definition
	Call Caller
	// Program is the one that Call runs, if any.
	Program string
}

// A Source implements [tool.Source] with a fixed list of tools.
type Source []Tool

// List implements [tool.Source].
func (s Source) List(context.Context) (tools []tool.Definition, warnings []string, _ error) {
	for _, t := range s {
		tools = append(tools, t.Definition)
		if _, err := exec.LookPath(t.Program); t.Program != "" && err != nil {
			warnings = append(warnings, fmt.Sprintf("the program of %s cannot be run: %v", t.Name, err))
		}
	}
	return tools, warnings, nil
}

// Call implements [tool.Source].
func (s Source) Call(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
	for _, t := range s {
		if t.Name == request.Name {
			return t.Call(ctx, request)
		}
	}
	return tool.Value{}, tool.Errorf(tool.NotFound, tool.NotSent, "there is no tool named %q", request.Name)
}

// Close implements [tool.Source]. Nothing outlives a call.
func (Source) Close() {}

// Closed is a source that cannot be used, and says why.
type Closed struct {
	Source
	Why error
}

// List implements [tool.Source].
func (c Closed) List(context.Context) ([]tool.Definition, []string, error) { return nil, nil, c.Why }

// valueOf takes any JSON as it is, nothing as None, and other text as a string.
func valueOf(output []byte) tool.Value {
	whole := strings.TrimPrefix(string(output), "\ufeff")
	switch text := strings.TrimSpace(whole); {
	case text == "":
		return tool.Value{JSON: []byte("null")}
	case json.Valid([]byte(text)):
		return tool.Value{JSON: []byte(text)}
	}
	return tool.Value{JSON: tool.ValueOf(whole)}
}

// resultOf refuses a read's output that is not UTF-8, since a script could not tell that it had been changed.
// A write has run by then, and an error would invite a second one.
func resultOf(request tool.Request, output []byte) (tool.Value, *tool.Error) {
	if request.Repeatable && !utf8.Valid(output) {
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Done,
			"the output of %s is not UTF-8; its owner must have it write UTF-8, or base64 for binary data", request.Name)
	}
	return valueOf(output), nil
}

// HTTP posts the arguments to a URL.
func HTTP(client *web.Client, url string, maxReply int64) Caller {
	return func(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
		body, err := client.Exchange(ctx, web.Request{URL: url, Body: request.Arguments, MaxReply: maxReply})
		if err != nil {
			err.Message = "the endpoint of " + request.Name + " " + err.Message
			return tool.Value{}, err
		}
		return resultOf(request, body)
	}
}

// Command runs argv with no shell, writes the arguments to its stdin, and reads the result from its stdout.
func Command(argv []string, dir string, env map[string]string, maxReply int64) Caller {
	return func(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
		child, err := process.Start(argv, dir, env)
		if err != nil {
			return tool.Value{}, tool.Errorf(tool.Failed, tool.NotSent, "the program of %s could not be started: %v", request.Name, err)
		}
		defer child.Stop()
		defer context.AfterFunc(ctx, child.Stop)()
		go func() { // it ends when the child reads, or is stopped
			_, _ = fmt.Fprintf(child.Stdin, "%s\n", request.Arguments) // a program need not read its input
			child.Stdin.Close()
		}()
		go func() { // a daemon that it has started may keep its stdout open
			if child.Wait(ctx) != nil {
				_ = child.Stdout.SetReadDeadline(time.Now().Add(time.Second)) // where there are no deadlines, the call's own applies
			}
		}()
		output, _ := io.ReadAll(io.LimitReader(child.Stdout, maxReply+1)) // the exit status tells of any fault
		isTooLarge := int64(len(output)) > maxReply
		switch {
		case isTooLarge && request.Repeatable:
			child.Kill()
			return tool.Value{}, outputTooLarge(request.Name, maxReply)
		case isTooLarge:
			_, _ = io.Copy(io.Discard, child.Stdout) // to stop a write half-way would leave its outcome unknown
		}
		switch status := child.Wait(ctx); {
		case wasCutOff(status) || ctx.Err() != nil:
			return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain, "the program of %s did not finish%s", request.Name, child.Diagnose())
		case isTooLarge && status.Success():
			return tool.Value{}, outputTooLarge(request.Name, maxReply)
		case !status.Success():
			return tool.Value{}, tool.Errorf(tool.Failed, tool.Declined, "%s", strings.TrimSuffix(
				fmt.Sprintf("the program of %s failed%s; its stdout starts: %.8000s", request.Name, child.Diagnose(), output), "; its stdout starts: "))
		}
		return resultOf(request, output)
	}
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

// Function calls f. One that panics or overruns its time has an unknown outcome, and does not hold up the host.
func Function(f func(context.Context, json.RawMessage) (any, error)) Caller {
	return func(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
		var value tool.Value
		var err *tool.Error
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer func() {
				if r := recover(); r != nil {
					err = tool.Errorf(tool.Failed, tool.Uncertain, "%s panicked: %v", request.Name, r)
				}
			}()
			value, err = outcomeOf(f(ctx, request.Arguments))
		}()
		select {
		case <-done:
			return value, err
		case <-ctx.Done():
			return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain, "%s did not return in time", request.Name)
		}
	}
}

func outcomeOf(result any, err error) (tool.Value, *tool.Error) {
	switch own, isOwn := errors.AsType[*tool.Error](err); {
	case isOwn && own.Fate == tool.NotSent: // the function itself was called, and is never called again
		return tool.Value{}, tool.Errorf(cmp.Or(own.Kind, tool.Failed), tool.Declined, "%v", err)
	case isOwn:
		return tool.Value{}, tool.Errorf(cmp.Or(own.Kind, tool.Failed), own.Fate, "%v", err)
	case wasInterrupted(err):
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain, "%v", err)
	case err != nil:
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Declined, "%v", err)
	}
	data, err := json.Marshal(result)
	if err != nil {
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Done, "the function ran, but its result is not JSON: %v", err)
	}
	return tool.Value{JSON: data}, nil
}

// wasInterrupted reports whether an error says only that the function stopped waiting, or lost its connection.
func wasInterrupted(err error) bool {
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Op != "dial"
	}
	_, isUnanswered := errors.AsType[*url.Error](err)
	timeout, mayTimeOut := errors.AsType[net.Error](err)
	timedOut := mayTimeOut && timeout.Timeout()
	return isUnanswered || timedOut || errors.Is(err, context.Canceled) || errors.Is(err, io.ErrUnexpectedEOF)
}
