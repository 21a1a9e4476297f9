package host

import (
	"context"
	"encoding/json"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

type (
	// A Link is an audit record as it is stored and hashed.
	Link = store.Link
	// A Verification says which audit records were found whole.
	Verification = store.Verification
)

// ErrBroken is an audit log that has been changed.
var ErrBroken = store.ErrBroken

// Links visits the audit records that the session may see, oldest first, until visit fails.
func (s *Session) Links(ctx context.Context, filter Filter, visit func(Link) error) error {
	scope := s.scope()
	scope.NoOwnersActs = !s.SeesWholeHost()
	return s.host.store.Links(ctx, scope, filter, visit)
}

// Audit lists audit records, oldest first.
func (s *Session) Audit(ctx context.Context, filter Filter) ([]audit.Record, error) {
	records := []audit.Record{}
	err := s.Links(ctx, filter, func(link Link) error {
		record := audit.Record{Seq: link.Seq}
		err := json.Unmarshal([]byte(link.Record), &record)
		records = append(records, record)
		return err
	})
	return records, err
}

// VerifyAudit finds any record that has been changed, removed or moved. Only with the
// head of an earlier verification can it find a tail that was cut, or a log written anew.
func (h *Host) VerifyAudit(ctx context.Context, heads ...string) (Verification, error) {
	return h.store.Verify(ctx, heads)
}

// PruneAudit removes the records that are older than the config retains. [Host.Serve] does so every hour.
// It refuses a log that is broken, since it would remove the evidence.
func (h *Host) PruneAudit(ctx context.Context) (err error) {
	age := h.now().Audit.Retain
	if age > 0 {
		_, err = h.VerifyAudit(ctx)
	}
	for more := age > 0; more && err == nil; {
		more, err = h.store.Prune(ctx, age)
	}
	return err
}
