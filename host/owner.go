package host

import (
	"context"
	"time"
)

// This file has the credentials, which only the state's owner manages. Whoever has the Host is the owner.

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

// SignOut ends an identity's sign-ins in browsers, and its one-time codes. It reports whether there were any.
// The identity's tokens stay valid.
func (h *Host) SignOut(ctx context.Context, identity string) (wasSignedIn bool, err error) {
	return h.parts.Auth.SignOutPerson(ctx, identity)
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
