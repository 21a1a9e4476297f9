package declared

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/url"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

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

// outcomeOf turns what a function returned into what its call does.
func outcomeOf(result any, err error) (tool.Value, *tool.Error) {
	if err != nil {
		return tool.Value{}, failureOf(err)
	}
	data, err := json.Marshal(result)
	if err != nil {
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Done,
			"the function ran, but its result is not JSON: %v", err)
	}
	return tool.Value{JSON: data}, nil
}

// failureOf says what a function's error proves. Unless it shows otherwise, the call had no effect.
func failureOf(err error) *tool.Error {
	if own, isOwn := errors.AsType[*tool.Error](err); isOwn {
		fate := own.Fate
		if fate == tool.NotSent { // the function itself was called, and is never called again
			fate = tool.Declined
		}
		return tool.Errorf(cmp.Or(own.Kind, tool.Failed), fate, "%v", err)
	}
	if wasInterrupted(err) {
		return tool.Errorf(tool.Failed, tool.Uncertain, "%v", err)
	}
	return tool.Errorf(tool.Failed, tool.Declined, "%v", err)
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
