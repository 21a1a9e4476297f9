// Package auditlog reads, signs, verifies and prunes the audit log. Records are written by the store, in the
// transaction of what they record. An actor reads only the records in its scope. A [Service] is safe for concurrent
// use.
package auditlog

import (
	"context"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A Service reaches the audit log.
type Service struct {
	Store    *store.Store
	Settings *settings.Manager
}

func scopeOf(actor auth.Actor) store.Scope {
	scope := actor.Scope()
	scope.NoOwnersActs = !actor.SeesWholeHost()
	return scope
}

// List returns records, oldest first. One that cannot be read is listed as [audit.Damaged].
func (s *Service) List(ctx context.Context, actor auth.Actor, filter store.Filter) ([]audit.Record, error) {
	records := []audit.Record{}
	err := s.Store.Links(ctx, scopeOf(actor), filter, func(link store.Link) error {
		records = append(records, link.Read())
		return nil
	})
	return records, err
}

// Prune removes the records that are older than the config retains. It refuses a log that is broken, since it would
// remove the evidence.
func (s *Service) Prune(ctx context.Context) error {
	age := s.Settings.Current().Audit.Retain
	if age <= 0 {
		return nil
	}
	if _, err := s.Verify(ctx, Proofs{}); err != nil {
		return err
	}
	for {
		hasMore, err := s.Store.Prune(ctx, age)
		if err != nil {
			return err
		}
		if !hasMore {
			_, err := s.Sign(ctx) // so that a checkpoint vouches for the log's new start
			return err
		}
	}
}
