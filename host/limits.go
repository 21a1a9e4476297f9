package host

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/evidence"
)

// maxSamples bounds the runs that a report on limits reads.
const maxSamples = 100_000

type (
	// A LimitsReport is what runs have used of each limit.
	LimitsReport = evidence.Report
	// A LimitEvidence is that report on one limit.
	LimitEvidence = evidence.Limit
	// A LimitUse is what one run has used of one limit.
	LimitUse = evidence.Use
)

// A LimitsQuery chooses the runs of a [LimitsReport].
type LimitsQuery struct {
	// Profile is empty for the runs that had none.
	Profile string
	Since   time.Time
	// Try has, in each field that is set, a value whose effect is to be worked out.
	Try config.Limits
}

// Administers reports whether the session is the owner's or an admin's.
func (s *Session) Administers() bool {
	return s.name == "" || s.people().has(s.name, tool.Admin)
}

// Limits reports on the newest 100,000 runs that the session may see.
func (s *Session) Limits(ctx context.Context, query LimitsQuery) (LimitsReport, error) {
	cfg := s.host.now().Config
	profiles, err := s.Profiles(ctx)
	if err != nil {
		return LimitsReport{}, err
	}
	if query.Profile != "" && !slices.Contains(profiles, query.Profile) {
		return LimitsReport{}, actions.Errorf(ErrInvalid, "there is no profile %.100q; the config has [%s]",
			query.Profile, strings.Join(profiles, ", "))
	}
	samples, err := s.host.store.Samples(ctx, s.scope(), Filter{Since: query.Since, Limit: maxSamples})
	return evidence.Assess(samples, query.Profile, cfg.LimitsOf(query.Profile), query.Try), err
}

// Uses returns what a run had used of its own limits when it last stopped.
func (s *Session) Uses(ctx context.Context, runID string) ([]LimitUse, error) {
	samples, err := s.host.store.Samples(ctx, s.scope(), Filter{RunID: runID})
	if len(samples) == 0 {
		return nil, err
	}
	return evidence.Uses(samples[0]), err
}
