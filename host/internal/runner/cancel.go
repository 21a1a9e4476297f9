package runner

import (
	"context"
	"errors"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/report"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// cancelTime is how long a cancellation waits for the outcome of a write that is under way.
const cancelTime = 10 * time.Second

// Cancel ends a run, unless [Service.CheckCancel] refuses.
func (s *Service) Cancel(ctx context.Context, actor auth.Actor, runID string) (*report.Report, error) {
	if err := s.CheckCancel(ctx, actor, runID); err != nil {
		return nil, err
	}
	return s.cancel(ctx, actor, actor.Scope(), runID)
}

// Withdraw ends one of the actor's own runs.
func (s *Service) Withdraw(ctx context.Context, actor auth.Actor, runID string) (*report.Report, error) {
	return s.cancel(ctx, actor, actor.OwnScope(), runID)
}

// CheckCancel returns why an actor may not cancel a run, or nil. The owner, an admin and the run's caller may. A
// cancellation refuses every row that is left, so a reviewer needs a say in the run's latest action.
func (s *Service) CheckCancel(ctx context.Context, actor auth.Actor, runID string) error {
	r, err := s.Store.Run(ctx, actor.Scope(), runID)
	if err != nil {
		return err
	}
	if actor.Administers() || actor.Name() == r.Caller.Name {
		return nil
	}
	if err := actor.MayDecide(r.Caller); err != nil {
		return actions.Errorf(actions.ErrDenied, "%s may not cancel %s: %v", actor.Name(), r.ID, err)
	}
	if r.ActionID == "" {
		return nil
	}

	action, err := s.Store.Outline(ctx, actor.Scope(), r.ActionID, store.Brief)
	switch {
	case errors.Is(err, actions.ErrDamaged): // nobody can decide it, so any reviewer of its caller may clear it away
		return nil
	case err != nil:
		return err
	case !isEligibleForAnyRow(action, actor.Name()):
		return actions.Errorf(actions.ErrDenied,
			"%s may not cancel %s: the policy gives every row of %s to other reviewers", actor.Name(), r.ID, action.ID)
	}
	return nil
}

func isEligibleForAnyRow(action *actions.Action, reviewer string) bool {
	for i := range action.Rows {
		if action.Eligible(i+1, reviewer) {
			return true
		}
	}
	return false
}

func (s *Service) cancel(
	ctx context.Context, actor auth.Actor, scope store.Scope, runID string,
) (*report.Report, error) {
	if err := s.Store.Cancel(ctx, scope, runID, actor.Sign(audit.Record{})); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cancelTime)
	defer cancel()
	return s.wait(ctx, actor, runID, waitOptions{until: hasStopped})
}
