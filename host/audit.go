package host

import (
	"context"
	"io"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/auditlog"
)

// Audit lists the audit records that the session may see, oldest first.
func (s *Session) Audit(ctx context.Context, filter Filter) ([]audit.Record, error) {
	return s.parts.Audit.List(ctx, s.actor, filter)
}

// SearchAudit is [Session.Audit], with the trails of the rows that the filter's Text fits.
func (s *Session) SearchAudit(ctx context.Context, filter Filter) ([]AuditMatch, error) {
	return s.parts.Audit.Search(ctx, s.actor, filter)
}

// AbsentWords returns those of a search's words that no record has, which explains a search with no match.
func (s *Session) AbsentWords(ctx context.Context, text string) ([]string, error) {
	return s.parts.Audit.AbsentWords(ctx, s.actor, text)
}

// ExportAudit visits the same records as they are stored and hashed, until visit fails. The last has a
// checkpoint. If it cannot have one, as when the filter leaves gaps, the error is [ErrUnsigned].
func (s *Session) ExportAudit(ctx context.Context, filter Filter, visit func(AuditLine) error) error {
	return s.parts.Audit.Export(ctx, s.actor, filter, visit)
}

// VerifyAuditExport checks that one of the public keys has signed exactly the lines of an export.
func VerifyAuditExport(export io.Reader, publicKeys ...string) (Verification, error) {
	return auditlog.VerifyExport(export, publicKeys)
}

// VerifyAudit finds any record that has been changed, removed or moved, and any receipt that differs from the log.
func (h *Host) VerifyAudit(ctx context.Context, proofs Proofs) (Verification, error) {
	return h.parts.Audit.Verify(ctx, proofs)
}

// AuditKey returns the public key of the checkpoints that this host signs.
func (h *Host) AuditKey() (string, error) {
	key, err := h.parts.Audit.Key()
	return key.Public, err
}

// AcceptAudit signs the log as it stands, although it differs from a checkpoint or some actions differ from it. Every
// later verification says so.
func (h *Host) AcceptAudit(ctx context.Context) error {
	return h.parts.Audit.Accept(ctx, h.parts.Auth.Owner())
}

// PruneAudit removes the records that are older than the config retains. [Host.Serve] does so every hour.
// It refuses a log that is broken, since it would remove the evidence.
func (h *Host) PruneAudit(ctx context.Context) error { return h.parts.Upkeep.PruneAudit(ctx) }
