// Package upkeep is what a serving host does besides answering requests, and what its owner does to the state as a
// whole. Any number of hosts may do the same chore at once.
package upkeep

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/auditlog"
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

	// publisher belongs to the chore that sends checkpoints.
	publisher notify.Publisher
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
		{time.Second, s.Store.Index, "new audit records will be indexed by the next search"},
		{2 * time.Second, s.signRecords, "the audit log needs its owner"},
		{2 * time.Second, s.sendCheckpoint, "a checkpoint of the audit log was not delivered"},
		{2 * time.Second, s.Store.Check, "no run can go on"},
		{5 * time.Minute, s.Settings.RefreshVault, "the last secrets from Vault stay in use"},
		{time.Hour, s.expireRecords, "old audit records could not be removed"},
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

// recipients returns either those of checkpoints or those of notices.
func (s *Service) recipients(ofCheckpoints bool) (chosen []notify.Recipient) {
	for _, to := range s.Settings.Current().Recipients {
		if to.GetsCheckpoints == ofCheckpoints {
			chosen = append(chosen, to)
		}
	}
	return chosen
}

func (s *Service) noticeSettings() notify.Settings {
	current := s.Settings.Current()
	return notify.Settings{
		Recipients: s.recipients(false),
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

func (s *Service) signRecords(ctx context.Context) error {
	signed, err := s.Audit.Sign(ctx)
	if err == nil && signed != nil {
		return auditlog.FaultOf(signed.Fault)
	}
	return err
}

func (s *Service) sendCheckpoint(ctx context.Context) error {
	recipients := s.recipients(true)
	if recipients == nil {
		return nil
	}
	signed, err := s.Audit.Sign(ctx)
	if err != nil || signed == nil {
		return err
	}
	return s.publisher.Publish(ctx, recipients, *signed)
}

func (s *Service) expireThreads(ctx context.Context) error {
	return s.Store.ExpireThreads(ctx, s.Settings.Current().Threads)
}
