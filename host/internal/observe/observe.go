// Package observe is how a host tells of its work: the levels of its log, and the [Observer] for metrics and traces.
package observe

import (
	"context"
	"log/slog"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

// The levels at which a host logs, from the quietest. Package host says what each adds.
const (
	LevelNotice    = slog.LevelInfo + 2
	LevelLifecycle = slog.LevelInfo
	LevelRequest   = slog.LevelDebug
	LevelTrace     = slog.LevelDebug - 4
)

// An Attempt is the part of a run between a host's taking its lease and releasing it.
type Attempt struct {
	RunID, Caller, Tenant string
	// ActionID is the run's latest action, if it has one.
	ActionID string
	Began    time.Time
	// Status is what the attempt left the run in. ErrorKind is set if the run has failed.
	Status    run.Status
	ErrorKind string
}

// An Observer is told what a host does. Its methods must be quick, and safe for concurrent use.
type Observer interface {
	// Began comes before any record that the attempt makes.
	Began(runID string, at time.Time)
	Ended(Attempt)
	// Audited is told of each record once it is stored.
	Audited(audit.Record)
}

// Logging is the observer that every host has.
type Logging struct {
	Log *slog.Logger
	// Next, if not nil, is told of everything too.
	Next Observer
}

// Began implements [Observer].
func (l Logging) Began(runID string, at time.Time) {
	if l.Next != nil {
		l.Next.Began(runID, at)
	}
}

// Ended implements [Observer].
func (l Logging) Ended(a Attempt) {
	l.Log.Log(context.Background(), LevelLifecycle, "run",
		"run_id", a.RunID, "caller", a.Caller, "tenant", a.Tenant,
		"status", a.Status, "error_kind", a.ErrorKind, "action_id", a.ActionID, "duration", time.Since(a.Began))
	if l.Next != nil {
		l.Next.Ended(a)
	}
}

// Audited implements [Observer].
func (l Logging) Audited(record audit.Record) {
	l.logRecord(context.Background(), record)
	if l.Next != nil {
		l.Next.Audited(record)
	}
}

func (l Logging) logRecord(ctx context.Context, r audit.Record) {
	level := LevelLifecycle
	if r.Event == audit.Call || r.Event == audit.Execution {
		level = LevelRequest
	}
	if !l.Log.Enabled(ctx, level) {
		return
	}
	attrs := []any{
		"outcome", r.Outcome, "actor", r.Actor, "tenant", r.Tenant,
		"run_id", r.RunID, "action_id", r.ActionID, "tool", r.Tool, "duration_ms", r.DurationMS,
	}
	if l.Log.Enabled(ctx, LevelTrace) {
		attrs = append(attrs, "arguments", r.Arguments, "error", r.Error, "reason", r.Reason)
	}
	l.Log.Log(ctx, level, string(r.Event), attrs...)
}
