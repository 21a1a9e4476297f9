package evidence

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// maxSamples bounds the runs that a report reads.
const maxSamples = 100_000

// A Service reports on the runs that an actor may see. It is safe for concurrent use.
type Service struct {
	Store    *store.Store
	Settings *settings.Manager
}

// A Query chooses the runs of a [Report].
type Query struct {
	// Profile is empty for the config's own limits, with the runs of every profile that inherits them.
	Profile string
	Since   time.Time
	// Try has, in each field that is set, a value whose effect is to be worked out.
	Try config.Limits
}

// Report says what the newest runs have used of each limit.
func (s *Service) Report(ctx context.Context, actor auth.Actor, query Query) (Report, error) {
	profiles, err := s.Profiles(ctx, actor)
	if err != nil {
		return Report{}, err
	}
	if query.Profile != "" && !slices.Contains(profiles, query.Profile) {
		return Report{}, actions.Errorf(actions.ErrInvalid,
			"there is no profile %.100q; the config has [%s]", query.Profile, strings.Join(profiles, ", "))
	}
	samples, err := s.Store.Samples(ctx, actor.Scope(), store.Filter{Since: query.Since, Limit: maxSamples})
	return Assess(samples, s.Settings.Current().Config, query.Profile, query.Try), err
}

// OfRun returns what a run had used of its own limits when it last stopped.
func (s *Service) OfRun(ctx context.Context, actor auth.Actor, runID string) ([]Use, error) {
	samples, err := s.Store.Samples(ctx, actor.Scope(), store.Filter{RunID: runID})
	if len(samples) == 0 {
		return nil, err
	}
	return Uses(samples[0]), err
}

// Profiles names the profiles of limits that the actor may know of: all, or else those that its tenant uses.
func (s *Service) Profiles(ctx context.Context, actor auth.Actor) ([]string, error) {
	current := s.Settings.Current()
	names := slices.Sorted(maps.Keys(current.Profiles))
	if actor.SeesWholeHost() {
		return names, nil
	}
	scope := actor.Scope()
	used, err := s.Store.Profiles(ctx, scope)
	for _, identity := range current.Identities {
		if identity.Tenant == scope.Tenant {
			used = append(used, identity.Profile)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(used, name) }), err
}
