package sandbox

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits bound one run. Every field must be above zero.
type Limits struct {
	CPU  time.Duration // processor time
	Wall time.Duration // elapsed time

	// Sizes, in bytes.
	Memory int64 // the interpreter's memory, with up to 32 MiB of its start image
	Output int64 // what is kept of stdout, and of stderr
	Files  int64 // /tmp and /thread
	Result int64 // one message from the guest: a batch of calls, or the script's result
}

// Usage is what a run has used.
type Usage struct {
	CPU, Wall             time.Duration
	Memory, Output, Files int64
}

// A LimitError says that a run was stopped by a limit.
type LimitError struct {
	// Limit is the limit's name, as in the config.
	Limit string
	// Value is its setting, as text.
	Value string
	// Advice says what happened and what to do.
	Advice string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the %s limit (%s) was reached: %s", e.Limit, e.Value, e.Advice)
}

// SizeLimit returns the error for a limit that is a number of bytes.
func SizeLimit(name string, bytes int64, advice string) *LimitError {
	return &LimitError{Limit: name, Value: humanize.IBytes(uint64(bytes)), Advice: advice}
}

func (l Limits) memoryError() error {
	return SizeLimit("memory", l.Memory, "hold less data at once, and look for endless growth or recursion")
}

// A CrashError says that the interpreter broke down, or broke the protocol.
type CrashError struct {
	Cause string
}

func (e *CrashError) Error() string { return e.Cause }
