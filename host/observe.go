package host

import (
	"context"
	"log/slog"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/engine"
)

// The levels at which a host logs, from the quietest. Warnings and errors are above them all.
const (
	// LevelNotice is for whoever waits at a terminal: slow first steps, and reloads.
	LevelNotice = slog.LevelInfo + 2
	// LevelLifecycle adds each attempt of a run, and each decision.
	LevelLifecycle = slog.LevelInfo
	// LevelRequest adds each call, and each request over HTTP.
	LevelRequest = slog.LevelDebug
	// LevelTrace adds each call's arguments, as the audit log has them.
	LevelTrace = slog.LevelDebug - 4
)

// An Attempt is one run from when a host took it up until it ended, paused or was put down.
type Attempt = engine.Attempt

// An Observer is told what a host does, for metrics and traces. Its methods must be quick, and safe for concurrent use.
type Observer interface {
	// Began comes before any record that the attempt makes.
	Began(runID string, at time.Time)
	Ended(Attempt)
	// Audited is told of each record once it is stored.
	Audited(audit.Record)
}

// logging is the observer that every host has. It passes all on to another, if there is one.
type logging struct {
	log  *slog.Logger
	next Observer
}

func (l logging) Began(runID string, at time.Time) {
	if l.next != nil {
		l.next.Began(runID, at)
	}
}

func (l logging) Ended(s Attempt) {
	l.log.Log(context.Background(), LevelLifecycle, "run", "run_id", s.RunID, "caller", s.Caller, "tenant", s.Tenant,
		"status", s.Status, "error_kind", s.ErrorKind, "action_id", s.ActionID, "duration", time.Since(s.Began))
	if l.next != nil {
		l.next.Ended(s)
	}
}

func (l logging) Audited(r audit.Record) {
	ctx, level := context.Background(), LevelLifecycle
	if r.Event == audit.Call || r.Event == audit.Execution {
		level = LevelRequest
	}
	if l.log.Enabled(ctx, level) {
		attrs := []any{"outcome", r.Outcome, "actor", r.Actor, "tenant", r.Tenant, "run_id", r.RunID, "action_id", r.ActionID, "tool", r.Tool, "duration_ms", r.DurationMS}
		if l.log.Enabled(ctx, LevelTrace) {
			attrs = append(attrs, "arguments", r.Arguments, "error", r.Error, "reason", r.Reason)
		}
		l.log.Log(ctx, level, string(r.Event), attrs...)
	}
	if l.next != nil {
		l.next.Audited(r)
	}
}
