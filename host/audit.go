package host

import "context"

// VerifyAudit finds any record that has been changed, removed or moved. Only with the head of an earlier
// verification can it find a tail that was cut, or a log that was written anew.
func (h *Host) VerifyAudit(ctx context.Context, heads ...string) (Verification, error) {
	return h.parts.Audit.Verify(ctx, heads...)
}

// PruneAudit removes the records that are older than the config retains. [Host.Serve] does so every hour.
// It refuses a log that is broken, since it would remove the evidence.
func (h *Host) PruneAudit(ctx context.Context) error { return h.parts.Audit.Prune(ctx) }
