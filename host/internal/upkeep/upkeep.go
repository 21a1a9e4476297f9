// Package upkeep is what a serving host does besides answering requests, and what its owner does to the state as a
// whole. Any number of hosts may do the same chore at once.
package upkeep

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/auditlog"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/notify"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A Service looks after one state. It is safe for concurrent use.
type Service struct {
	Store    *store.Store
	Bridge   *bridge.Bridge
	Settings *settings.Manager
	Audit    *auditlog.Service
	Log      *slog.Logger
}

// A chore is done at the start, and then at intervals.
type chore struct {
	interval time.Duration
	do       func(context.Context) error
	// ifFailed is the warning in the log.
	ifFailed string
}

func (s *Service) chores() []chore {
	return []chore{
		{500 * time.Millisecond, s.followConfig, ""},
		{250 * time.Millisecond, s.chainRecords, "new audit records are stored, but not yet chained"},
		{2 * time.Second, s.Store.Check, "no run can go on"},
		{5 * time.Minute, s.Settings.RefreshVault, "the last secrets from Vault stay in use"},
		{time.Hour, s.Audit.Prune, "old audit records could not be removed"},
		{time.Hour, s.expireThreads, "old threads could not be removed"},
		{time.Hour, s.expireRuns, "old runs could not be removed"},
	}
}

// Serve does the chores and sends notices, until ctx ends.
func (s *Service) Serve(ctx context.Context) {
	var working sync.WaitGroup
	for _, c := range s.chores() {
		working.Go(func() { s.repeat(ctx, c) })
	}
	notify.Serve(ctx, s.Store, s.Log, s.noticeSettings)
	working.Wait()
}

// repeat does a chore until ctx ends. If a frequent chore keeps failing, only the first failure is logged.
func (s *Service) repeat(ctx context.Context, c chore) {
	ticks := time.Tick(c.interval)
	wasFailing := false
	for {
		err := c.do(ctx)
		isNews := !wasFailing || c.interval > time.Minute
		if err != nil && isNews && ctx.Err() == nil {
			s.Log.Warn(c.ifFailed, "error", s.Bridge.Redact(err.Error()))
		}
		wasFailing = err != nil
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) noticeSettings() notify.Settings {
	current := s.Settings.Current()
	return notify.Settings{
		Recipients: current.Recipients,
		Remind:     current.Review.Remind,
		Redact:     s.Bridge.Redact,
		Link: func(ctx context.Context, actionID string) string {
			return api.ReviewURL(s.Settings.Address(ctx), actionID)
		},
	}
}

func (s *Service) followConfig(context.Context) error {
	s.Settings.ReloadIfChanged() // which logs its own failures
	return nil
}

func (s *Service) chainRecords(ctx context.Context) error { return s.Store.Seal(ctx, false) }

func (s *Service) expireThreads(ctx context.Context) error {
	return s.Store.ExpireThreads(ctx, s.Settings.Current().Threads)
}

func (s *Service) expireRuns(ctx context.Context) error {
	_, err := s.PruneRuns(ctx)
	return err
}

// PruneRuns removes the runs that are older than the config retains, and returns how many.
func (s *Service) PruneRuns(ctx context.Context) (int, error) {
	age := s.Settings.Current().Runs.Retain
	if age <= 0 {
		return 0, nil
	}
	return s.Store.PruneRuns(ctx, age)
}

// AcceptRestored puts a restored state into use, and returns the runs that it cancelled. isComplete says that nothing
// happened after the copy was made.
func (s *Service) AcceptRestored(ctx context.Context, owner auth.Actor, isComplete bool) ([]string, error) {
	record := audit.Record{Event: audit.Restoration, Outcome: "restored"}
	if isComplete {
		record.Outcome = "moved"
	}
	return s.Store.AcceptRestored(ctx, isComplete, owner.Sign(record))
}
