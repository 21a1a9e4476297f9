package host

import (
	"context"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/report"
	"github.com/drawbridge/drawbridge/host/internal/run"
)

// Run runs a script until it ends or waits for a person. If ctx ends first, the run goes on and the report says so.
// A script that fails gives a report. An error means that no run was started, or that the state cannot be read.
func (s *Session) Run(ctx context.Context, script Script) (*Report, error) {
	return s.parts.Runs.Run(ctx, s.actor, script)
}

// ExecuteAction submits rows that have no script, or names an action. It waits for a decision as long as the request
// says, and then for the run until ctx ends. It cannot approve, and repeating it repeats nothing.
// The request's Caller is ignored.
func (s *Session) ExecuteAction(ctx context.Context, request actions.Request) (*Report, error) {
	return s.parts.Runs.ExecuteAction(ctx, s.actor, request)
}

// Statuses returns those that a run can have.
func Statuses() []Status { return run.Statuses() }

// Refused returns the report for a request that a limit kept from starting, or nil for any other error.
func Refused(err error) *Report { return report.Refused(err) }

// Report returns a run as it stands.
func (s *Session) Report(ctx context.Context, runID string) (*Report, error) {
	return s.parts.Runs.Report(ctx, s.actor, runID)
}

// Await waits until a run ends or needs a person for something new, or until ctx ends.
func (s *Session) Await(ctx context.Context, runID string) (*Report, error) {
	return s.parts.Runs.Await(ctx, s.actor, runID)
}

// Resume continues a run whose action is decided, until it ends or waits for a person again. If another host has the
// run, Resume waits for that host.
func (s *Session) Resume(ctx context.Context, runID string) (*Report, error) {
	return s.parts.Runs.Resume(ctx, s.actor, runID)
}

// Cancel ends a run. Rows that have not been sent never will be.
func (s *Session) Cancel(ctx context.Context, runID string) (*Report, error) {
	return s.parts.Runs.Cancel(ctx, s.actor, runID)
}

// Withdraw is [Session.Cancel] for the session's own runs alone, whatever its roles. It is the one to offer an agent.
func (s *Session) Withdraw(ctx context.Context, runID string) (*Report, error) {
	return s.parts.Runs.Withdraw(ctx, s.actor, runID)
}

// Source returns a run's code, or "" if it has none.
func (s *Session) Source(ctx context.Context, runID string) (string, error) {
	return s.parts.Runs.Source(ctx, s.actor, runID)
}

// Runs lists runs, newest first.
func (s *Session) Runs(ctx context.Context, filter Filter) ([]RunSummary, error) {
	return s.parts.Runs.List(ctx, s.actor, filter)
}
