// Package auditlog reads and prunes the audit log. Records are written by the store, in the transaction of what they
// record. An actor reads only the records in its scope. A [Service] is safe for concurrent use.
package auditlog

import (
	"context"
	"encoding/json"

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

// Links visits the records as they are stored and hashed, oldest first, until visit fails.
func (s *Service) Links(ctx context.Context, actor auth.Actor, filter store.Filter, visit func(store.Link) error) error {
	scope := actor.Scope()
	scope.NoOwnersActs = !actor.SeesWholeHost()
	return s.Store.Links(ctx, scope, filter, visit)
}

// List returns records, oldest first.
func (s *Service) List(ctx context.Context, actor auth.Actor, filter store.Filter) ([]audit.Record, error) {
	records := []audit.Record{}
	err := s.Links(ctx, actor, filter, func(link store.Link) error {
		record := audit.Record{Seq: link.Seq}
		err := json.Unmarshal([]byte(link.Record), &record)
		records = append(records, record)
		return err
	})
	return records, err
}

// Verify checks the whole chain, and that it has each of the heads. The chain holds every tenant's records, so the
// answer is for the owner alone.
func (s *Service) Verify(ctx context.Context, heads ...string) (store.Verification, error) {
	return s.Store.Verify(ctx, heads)
}

// Prune removes the records that are older than the config retains. It refuses a log that is broken, since it would
// remove the evidence.
func (s *Service) Prune(ctx context.Context) error {
	age := s.Settings.Current().Audit.Retain
	if age <= 0 {
		return nil
	}
	if _, err := s.Verify(ctx); err != nil {
		return err
	}
	for {
		hasMore, err := s.Store.Prune(ctx, age)
		if err != nil || !hasMore {
			return err
		}
	}
}
