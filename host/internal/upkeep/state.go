package upkeep

import (
	"context"
	"errors"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// These say whether pruning may rewrite the database, which a serving host could not wait for.
const (
	mayRewrite = true
	inPlace    = false
)

// PruneRuns removes the runs that are older than the config retains, and returns how many. It gives their room back to
// the disk.
func (s *Service) PruneRuns(ctx context.Context) (int, error) { return s.pruneRuns(ctx, mayRewrite) }

func (s *Service) expireRuns(ctx context.Context) error {
	if s.Settings.Current().Runs.Retain <= 0 {
		return nil
	}
	_, err := s.pruneRuns(ctx, inPlace)
	return err
}

func (s *Service) pruneRuns(ctx context.Context, mayRewrite bool) (removed int, err error) {
	if age := s.Settings.Current().Runs.Retain; age > 0 {
		if removed, err = s.Store.PruneRuns(ctx, age); err != nil {
			return removed, err
		}
	}
	return removed, s.Store.Compact(ctx, mayRewrite)
}

// PruneAudit does the same for audit records.
func (s *Service) PruneAudit(ctx context.Context) error { return s.pruneAudit(ctx, mayRewrite) }

func (s *Service) expireRecords(ctx context.Context) error { return s.pruneAudit(ctx, inPlace) }

func (s *Service) pruneAudit(ctx context.Context, mayRewrite bool) error {
	if s.Settings.Current().Audit.Retain <= 0 {
		return nil
	}
	if err := s.Audit.Prune(ctx); err != nil {
		return err
	}
	return s.Store.Compact(ctx, mayRewrite)
}

// AcceptRestored puts a restored state into use, and returns the runs that it cancelled. isComplete says that nothing
// happened after the copy was made. If not, the audit log may have lost its tail, which is accepted too.
func (s *Service) AcceptRestored(ctx context.Context, owner auth.Actor, isComplete bool) ([]string, error) {
	record := audit.Record{Event: audit.Restoration, Outcome: "restored"}
	if isComplete {
		record.Outcome = "moved"
	}
	cancelled, err := s.Store.AcceptRestored(ctx, isComplete, owner.Sign(record))
	if err != nil || isComplete || !errors.Is(s.Audit.Fault(ctx), store.ErrBroken) {
		return cancelled, err
	}
	if err := s.Audit.Accept(ctx, owner); err != nil {
		s.Log.Warn("the state is in use, but its audit log does not verify", "error", err)
	}
	return cancelled, nil
}
