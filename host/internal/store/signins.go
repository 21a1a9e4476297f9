package store

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

// A Holder is whose sign-in to which upstream server is meant. Tenant and Identity are empty for one that all share.
type Holder struct {
	Server, Tenant, Identity string
}

const isHolders = `server = $1 AND tenant = $2 AND identity = $3`

func (h Holder) args(more ...any) []any {
	return append([]any{h.Server, h.Tenant, h.Identity}, more...)
}

// A SignIn is a person's to an upstream server. Its tokens are encrypted with a key that is not in the state.
type SignIn struct {
	Holder
	// ID is empty if there is no such sign-in.
	ID string
	// Binding stands for where the tokens may be sent.
	Binding              string
	Account, AccountName string
	CreatedAt            time.Time
	// Expired says that the tokens are of no more use.
	Expired bool
	// Version counts the changes to Sealed.
	Version int64
	Sealed  []byte
}

const signInColumns = `server, tenant, identity, id, binding, account, account_name, created_at, expired, version, sealed`

func (s *SignIn) columns() []any {
	return []any{
		&s.Server, &s.Tenant, &s.Identity, &s.ID, &s.Binding, &s.Account, &s.AccountName,
		millis{&s.CreatedAt}, &s.Expired, &s.Version, &s.Sealed,
	}
}

// SignIn returns a holder's sign-in, or the zero SignIn.
func (s *Store) SignIn(ctx context.Context, holder Holder) (signIn SignIn, err error) {
	err = s.query(ctx, func(t *tx) {
		t.query(`SELECT `+signInColumns+` FROM sign_ins WHERE `+isHolders, holder.args()...).scan(signIn.columns()...)
	})
	return signIn, err
}

// HasSignIns reports whether anyone has signed in to a server.
func (s *Store) HasSignIns(ctx context.Context, server string) (has bool, err error) {
	err = s.query(ctx, func(t *tx) { has = t.exists(`FROM sign_ins WHERE server = $1`, server) })
	return has, err
}

// SetSignIn stores a sign-in in the place of its holder's last.
func (s *Store) SetSignIn(ctx context.Context, signIn SignIn, record audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		t.exec(`
			INSERT INTO sign_ins (`+signInColumns+`, renewing_until)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, 0)
			ON CONFLICT (server, tenant, identity) DO UPDATE
			SET id = $4, binding = $5, account = $6, account_name = $7, created_at = $8, expired = $9, version = $10,
				sealed = $11, renewing_until = 0`,
			signIn.columns()...)
		t.audit(record)
	})
}

// TakeSignIn removes a holder's sign-in, and returns it as it last was. It returns the zero SignIn if there is none.
func (s *Store) TakeSignIn(ctx context.Context, holder Holder, record audit.Record) (taken SignIn, err error) {
	err = s.write(ctx, durable, func(t *tx) {
		found := t.query(`DELETE FROM sign_ins WHERE `+isHolders+` RETURNING `+signInColumns, holder.args()...).
			scan(taken.columns()...)
		if found {
			t.audit(record)
		}
	})
	return taken, err
}

// BeginRenewal gives one caller, among all hosts, the right to use a sign-in's refresh token for a while. It returns
// false if another has that right, or if the sign-in has changed since it was read.
func (s *Store) BeginRenewal(ctx context.Context, seen SignIn, lease time.Duration) (began bool, err error) {
	err = s.write(ctx, relaxed, func(t *tx) {
		began = t.exec(`
			UPDATE sign_ins
			SET renewing_until = $7
			WHERE `+isHolders+` AND id = $4 AND version = $5 AND renewing_until <= $6`,
			seen.args(seen.ID, seen.Version, millis{&t.now}, t.now.Add(lease).UnixMilli())...) == 1
	})
	return began && err == nil, err
}

// EndRenewal stores a sign-in's Sealed and Expired, and gives up the right from [Store.BeginRenewal]. It returns false
// if the sign-in has meanwhile been removed or changed. A rotated token exists nowhere else, so this outlasts a short
// outage.
func (s *Store) EndRenewal(ctx context.Context, renewed SignIn) (stored bool, err error) {
	err = s.writeWithRetries(ctx, durable, func(t *tx) {
		stored = t.exec(`
			UPDATE sign_ins
			SET sealed = $6, expired = $7, version = version + 1, renewing_until = 0
			WHERE `+isHolders+` AND id = $4 AND version = $5`,
			renewed.args(renewed.ID, renewed.Version, renewed.Sealed, renewed.Expired)...) == 1
	})
	return stored && err == nil, err
}

// BeginFlow stores a sign-in that is under way, in the place of its holder's last.
func (s *Store) BeginFlow(ctx context.Context, holder Holder, stateHash string, life time.Duration, sealed []byte) error {
	return s.write(ctx, relaxed, func(t *tx) {
		t.exec(`DELETE FROM sign_in_flows WHERE expires_at <= $1`, millis{&t.now})
		t.exec(`
			INSERT INTO sign_in_flows (server, tenant, identity, state_hash, expires_at, sealed)
			VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (server, tenant, identity) DO UPDATE
			SET state_hash = $4, expires_at = $5, sealed = $6`,
			holder.args(stateHash, t.now.Add(life).UnixMilli(), sealed)...)
	})
}

// TakeFlow removes a sign-in that is under way, and returns it to one caller alone. sealed is nil if there is none.
func (s *Store) TakeFlow(ctx context.Context, stateHash string) (holder Holder, sealed []byte, err error) {
	err = s.write(ctx, relaxed, func(t *tx) {
		t.query(`
			DELETE FROM sign_in_flows
			WHERE state_hash = $1 AND expires_at > $2
			RETURNING server, tenant, identity, sealed`,
			stateHash, millis{&t.now},
		).scan(&holder.Server, &holder.Tenant, &holder.Identity, &sealed)
	})
	return holder, sealed, err
}

// SubjectToken returns an identity's latest JWT and when that ends. sealed is nil if it has none that is still valid.
func (s *Store) SubjectToken(ctx context.Context, identity string) (sealed []byte, expiresAt time.Time, err error) {
	err = s.query(ctx, func(t *tx) {
		t.query(`
			SELECT sealed, expires_at
			FROM subject_tokens
			WHERE identity = $1 AND expires_at > $2`,
			identity, millis{&t.now},
		).scan(&sealed, millis{&expiresAt})
	})
	return sealed, expiresAt, err
}

// SetSubjectToken stores an identity's JWT, unless one that lasts longer is stored.
func (s *Store) SetSubjectToken(ctx context.Context, identity string, sealed []byte, expiresAt time.Time) error {
	return s.write(ctx, relaxed, func(t *tx) {
		t.lock("subject tokens")
		t.exec(`DELETE FROM subject_tokens WHERE expires_at <= $1`, millis{&t.now})
		t.exec(`
			INSERT INTO subject_tokens (identity, expires_at, sealed)
			VALUES ($1, $2, $3)
			ON CONFLICT (identity) DO UPDATE
			SET expires_at = $2, sealed = $3
			WHERE subject_tokens.expires_at < $2`,
			identity, millis{&expiresAt}, sealed)
	})
}
