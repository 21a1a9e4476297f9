// Package accounts keeps people's sign-ins to upstream servers, and gives the bridge their tokens.
//
// A sign-in belongs to one identity, or is the owner's for all. Its tokens are sealed in the state, and go only to the
// server that they were got for. A refresh token is used by one host at a time. This package checks no rights: its
// caller says whose sign-in is meant. Everything here is safe for concurrent use.
package accounts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/secrets"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A Keeper is what a host's servers share, under every config.
type Keeper struct {
	Store *store.Store
	// KeyFile returns the path of the key that seals tokens.
	KeyFile func() string
	// Address returns where people reach the pages, or "".
	Address func(context.Context) string

	// demands has a *demand for each server, by name.
	demands sync.Map
	// renewing counts the renewals under way.
	renewing sync.WaitGroup
}

// Close waits for the renewals under way, so that no rotated token is lost. No source may be in use any longer.
func (k *Keeper) Close() { k.renewing.Wait() }

// Each sealed value is JSON. It is sealed under a name that has its kind, its format's version and whose it is, so
// that none can be put in another's place.
func grantName(s store.SignIn) string {
	return fmt.Sprintf("sign-in/1 %q", []string{s.Server, s.Tenant, s.Identity, s.Binding, s.Account})
}

func flowName(h store.Holder) string {
	return fmt.Sprintf("flow/1 %q", []string{h.Server, h.Tenant, h.Identity})
}

func subjectName(identity string) string { return fmt.Sprintf("subject/1 %q", identity) }

// seal makes the key file if there is none.
func (k *Keeper) seal(name string, value any) ([]byte, error) {
	path := k.KeyFile()
	if path == "" {
		return nil, actions.Errorf(config.ErrInvalid, "this user has no config folder for the key; set secrets.key_file")
	}
	key, err := secrets.EnsureKey(path)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return key.Seal(name, string(data))
}

var errOtherKey = errors.New("this host lacks the key that the sign-in was sealed with; every host needs the same " +
	"secrets.key_file, and if that is lost, sign in again")

func (k *Keeper) open(name string, sealed []byte, into any) error {
	key, err := secrets.ReadKey(k.KeyFile())
	if err != nil {
		return errOtherKey
	}
	data, err := key.Open(name, sealed)
	if err != nil {
		return errOtherKey
	}
	return json.Unmarshal([]byte(data), into)
}

// KeepJWT stores the JWT that an identity has come with, so that any host can exchange it while it lasts.
func (k *Keeper) KeepJWT(ctx context.Context, identity, jwt string, expiresAt time.Time) error {
	_, keptUntil, err := k.Store.SubjectToken(ctx, identity)
	if err != nil || !expiresAt.After(keptUntil) {
		return err
	}
	sealed, err := k.seal(subjectName(identity), jwt)
	if err != nil {
		return err
	}
	return k.Store.SetSubjectToken(ctx, identity, sealed, expiresAt)
}
