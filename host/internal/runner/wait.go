package runner

import (
	"context"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/report"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// Report returns a run as it stands.
func (s *Service) Report(ctx context.Context, actor auth.Actor, runID string) (*report.Report, error) {
	atOnce := func(store.Run) bool { return true }
	return s.wait(ctx, actor, runID, waitOptions{until: atOnce})
}

// Await waits until a run ends or needs a person for something new, or until ctx ends.
func (s *Service) Await(ctx context.Context, actor auth.Actor, runID string) (*report.Report, error) {
	var first *store.Run
	hasRun := false
	hasNews := func(r store.Run) bool {
		if first == nil {
			first = &r
		}
		hasRun = hasRun || r.Status == run.Running
		hasMovedOn := hasRun || r.Status != first.Status || r.ActionID != first.ActionID
		return hasStopped(r) && (r.Status.Ended() || hasMovedOn)
	}
	return s.wait(ctx, actor, runID, waitOptions{until: hasNews, throughSetbacks: true})
}

// Resume continues a run whose action is decided, until it ends or waits for a person again.
func (s *Service) Resume(ctx context.Context, actor auth.Actor, runID string) (*report.Report, error) {
	if err := s.Settings.Current().Unusable; err != nil {
		return nil, err
	}
	return s.wait(ctx, actor, runID, waitOptions{until: hasStopped, evenIfStalled: true})
}

// hasStopped reports whether a run has ended or waits for a person, and its host has let go of it.
func hasStopped(r store.Run) bool { return r.Status != run.Running && !r.HasHost }

type waitOptions struct {
	// until is given the run at each look, and ends the wait by returning true.
	until func(store.Run) bool
	// evenIfStalled continues the run even if several hosts have died with it.
	evenIfStalled bool
	// throughSetbacks goes on waiting while the run cannot be continued.
	throughSetbacks bool
	// actionID is the action to report, if not the latest.
	actionID string
}

// wait follows a run, and then reports it.
func (s *Service) wait(ctx context.Context, actor auth.Actor, runID string, opts waitOptions) (*report.Report, error) {
	setback, err := s.follow(ctx, actor, runID, opts)
	if err != nil {
		return nil, err
	}
	// The address comes first, so that a large snapshot is not held while the database is waited for.
	address := s.Settings.Address(ctx)
	snapshot, err := s.Store.Snapshot(ctx, actor.Scope(), runID, opts.actionID)
	if err != nil {
		return nil, err
	}
	outcome := report.Of(snapshot, address)
	if setback != nil && outcome.Status == run.Running {
		outcome.Warning = "The run cannot go on for now, and a serving host will try again: " + s.Bridge.Redact(setback.Error())
		if tool.NeedsSignIn(setback) != nil {
			outcome.Next = report.AwaitSignIn
		}
	}
	return outcome, nil
}

// follow resumes a run whenever it is ready, so that a host which is not serving makes progress too.
// setback is why the run could not be continued when that was last tried.
func (s *Service) follow(ctx context.Context, actor auth.Actor, runID string, opts waitOptions) (setback, err error) {
	for {
		changed := s.Store.Changes(runID)
		r, err := s.Store.Run(ctx, actor.Scope(), runID)
		if err != nil {
			return nil, err
		}
		if opts.until(r) {
			return setback, nil
		}

		isResumable := r.Phase() == run.Ready || r.Phase() == run.Stalled && opts.evenIfStalled
		if isResumable && s.Settings.Current().Unusable == nil {
			setback = s.Engine.Resume(runID, r.Caller.Name)
		}
		if !opts.throughSetbacks && setback == nil {
			setback = s.Store.Full()
		}
		givesUp := setback != nil && !opts.throughSetbacks
		if givesUp || !s.Engine.Wait(ctx, changed) {
			return setback, nil
		}
	}
}
