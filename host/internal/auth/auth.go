// Package auth answers who is asking, and what they may do. A [Service] turns a name, a token or a browser's cookie
// into an [Actor], and [People] has everyone's rights under one config.
//
// No right is ever cached: an Actor looks its own up at each use, so a revoked token or a lost role counts at once.
// Only the digests of tokens, codes and cookies are stored. Everything here is safe for concurrent use.
package auth

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A Directory has the people of the config in force.
type Directory interface {
	People() People
	// ReloadIfEdited takes in any edit of the config's file. It may block, so no transaction may be open.
	ReloadIfEdited()
	// KeepJWT is given each JWT that a caller comes with, once that has been verified.
	KeepJWT(ctx context.Context, identity, jwt string, expiresAt time.Time) error
}

// A Service makes and checks credentials.
type Service struct {
	Store     *store.Store
	Directory Directory
	// Redact takes secrets out of a text.
	Redact func(string) string
}

// latestPeople is for the moment at which someone is let in or takes a role. An edit of the config that has been
// saved by then counts, even if no poll has seen it yet.
func (s *Service) latestPeople() People {
	s.Directory.ReloadIfEdited()
	return s.Directory.People()
}

// Owner returns the actor of whoever controls the config and the state.
func (s *Service) Owner() Actor { return Actor{service: s} }

// As returns the actor of an identity, or for "" the owner. It takes no proof.
func (s *Service) As(name string) (Actor, error) {
	people := s.Directory.People()
	if name != "" && people.identity(name).Roles == nil {
		known := strings.Join(slices.Sorted(maps.Keys(people.config.Identities)), ", ")
		return Actor{}, actions.Errorf(actions.ErrInvalid, "there is no identity %q; the config has %s", name, known)
	}
	return Actor{service: s, name: name}, nil
}
