package host

import (
	"context"
	"time"
)

// This file has what only the state's owner can do. Whoever has the Host is the owner.

// CreateToken makes a bearer token for an identity. Its text cannot be had again.
func (h *Host) CreateToken(ctx context.Context, identity, note string, life time.Duration) (string, Token, error) {
	return h.parts.Auth.CreateToken(ctx, identity, note, life)
}

// Tokens lists every token, oldest first.
func (h *Host) Tokens(ctx context.Context) ([]Token, error) { return h.parts.Store.Tokens(ctx) }

// RevokeToken ends a token at once. The runs that were started with it can call nothing more. The rows that were
// approved with it, and have not been sent, are pending again.
func (h *Host) RevokeToken(ctx context.Context, id string) error {
	return h.parts.Auth.RevokeToken(ctx, id)
}

// SignOutAll ends every browser's sign-in, and every one-time code.
func (h *Host) SignOutAll(ctx context.Context) error { return h.parts.Auth.SignOutAll(ctx) }

// SetSecret encrypts a value into the built-in store. The first secret makes the key file.
func (h *Host) SetSecret(ctx context.Context, name, value string) error {
	return h.parts.Settings.SetSecret(ctx, h.parts.Auth.Owner(), name, value)
}

// Secrets lists the built-in store's secrets, without their values.
func (h *Host) Secrets(ctx context.Context) ([]Secret, error) { return h.parts.Store.Secrets(ctx) }

// RemoveSecret removes a secret from the built-in store.
func (h *Host) RemoveSecret(ctx context.Context, name string) error {
	return h.parts.Settings.RemoveSecret(ctx, h.parts.Auth.Owner(), name)
}

// VerifyAudit finds any record that has been changed, removed or moved. Only with the head of an earlier
// verification can it find a tail that was cut, or a log that was written anew.
func (h *Host) VerifyAudit(ctx context.Context, heads ...string) (Verification, error) {
	return h.parts.Audit.Verify(ctx, heads...)
}

// PruneAudit removes the records that are older than the config retains. [Host.Serve] does so every hour.
// It refuses a log that is broken, since it would remove the evidence.
func (h *Host) PruneAudit(ctx context.Context) error { return h.parts.Audit.Prune(ctx) }

// PruneRuns removes the runs that are older than the config retains, and returns how many. [Host.Serve] does so
// every hour.
func (h *Host) PruneRuns(ctx context.Context) (int, error) { return h.parts.Upkeep.PruneRuns(ctx) }

// BackUp writes a consistent copy of a SQLite state to a file, while hosts go on using the state. The copy sends
// nothing before [Host.AcceptRestored].
func (h *Host) BackUp(ctx context.Context, path string) error { return h.parts.Store.BackUp(ctx, path) }

// AcceptRestored puts a restored state into use, and returns the runs that it cancelled. Those are all that were
// open, unless isComplete says that nothing happened after the copy was made.
func (h *Host) AcceptRestored(ctx context.Context, isComplete bool) ([]string, error) {
	return h.parts.Upkeep.AcceptRestored(ctx, h.parts.Auth.Owner(), isComplete)
}
