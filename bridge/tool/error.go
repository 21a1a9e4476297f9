package tool

import (
	"errors"
	"fmt"
)

// A Kind of error is the name of the exception that a script sees.
type Kind string

// The kinds of error.
const (
	Failed           Kind = "ToolError"
	NotFound         Kind = "ToolNotFound"
	InvalidArguments Kind = "InvalidArguments"
	AccessDenied     Kind = "AccessDenied"
	RateLimited      Kind = "RateLimited"
	SignInRequired   Kind = "SignInRequired"
	Timeout          Kind = "ToolTimeout"
	Rejected         Kind = "ActionRejected"
)

// A Fate says what is known of a call that returned an error.
type Fate int

// The zero Fate is the one that is safe to assume.
const (
	Uncertain Fate = iota // it may have taken effect
	NotSent               // it never reached a tool, so it may be sent again
	Declined              // the source answered that it failed
	Done                  // it succeeded, but its result cannot be passed on
)

// An Error is a failed call. Its message is written for the script's author.
type Error struct {
	Kind    Kind
	Fate    Fate
	Message string
	// TurnedAway says that a call whose Fate is NotSent did reach its server, which refused its session or credentials.
	TurnedAway bool
	// Cold says that the source answered that it is not ready yet.
	Cold bool
	// MayEnd says that the call has become a task, whose outcome may yet be had by asking.
	MayEnd bool
	// TooLarge says that the reply was over the result limit.
	TooLarge bool
}

func (e *Error) Error() string { return e.Message }

// NeedsSignIn returns the error of kind [SignInRequired] that err wraps, or nil.
func NeedsSignIn(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Kind == SignInRequired {
		return failure
	}
	return nil
}

// Errorf returns a new Error.
func Errorf(kind Kind, fate Fate, format string, args ...any) *Error {
	return &Error{Kind: kind, Fate: fate, Message: fmt.Sprintf(format, args...)}
}
