package actions

import (
	"errors"
	"fmt"
)

// Errors that callers tell apart. Each is wrapped with the details.
var (
	// ErrInvalid is a request that is wrong in itself.
	ErrInvalid = errors.New("invalid request")
	// ErrConflict is a request that the action's present state does not allow.
	ErrConflict = errors.New("conflict")
	// ErrDenied is a request that its maker has no right to make.
	ErrDenied = errors.New("denied")
	// ErrUnavailable is a request that needs something which is away for now. It may be repeated.
	ErrUnavailable = errors.New("unavailable for now")
	// ErrDamaged is a stored Arrow file that is not the one its digest names.
	ErrDamaged = errors.New("damaged action")
)

// explained is one of this package's errors with a message of its own.
type explained struct {
	kind, message error
}

func (e explained) Error() string   { return e.message.Error() }
func (e explained) Unwrap() []error { return []error{e.kind, e.message} }

// Errorf returns an error that matches kind, and reads as the format alone.
func Errorf(kind error, format string, args ...any) error {
	return explained{kind: kind, message: fmt.Errorf(format, args...)}
}
