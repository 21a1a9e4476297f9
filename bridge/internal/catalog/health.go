package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// An Observation is what this process last saw of a source or a gateway.
type Observation struct {
	Health tool.Health
	// Err is set if Health is Failing or Waiting.
	Err error
	// At is when the answer or the failure came. It is zero if there has been neither.
	At time.Time
	// AskingSince is when the request that is under way began, or zero.
	AskingSince time.Time
}

// observe returns the last good answer, which may be nil, and how the latest request ended. It asks for nothing.
func (f *feed[T]) observe() (*T, Observation) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var seen Observation
	if f.loading != nil {
		seen.AskingSince = f.loading.started
	}
	if f.latest == nil {
		seen.Health = tool.Waiting
		seen.Err = fmt.Errorf("%s has not answered yet", f.label)
		return f.good, seen
	}

	seen.At = f.latest.finished
	seen.Err = f.whyNoneBetter()
	seen.Health = tool.Answering
	if seen.Err != nil {
		seen.Health = tool.Failing
	}
	return f.good, seen
}

// A finding is how a probe ended. A failure is an answer like any other, since no earlier success can stand in for it.
type finding struct {
	health tool.Health
	err    error
}

// probe is the fetch of a source's probes.
func (s *Source) probe(ctx context.Context) (*finding, error) {
	prober, canProbe := s.source.(tool.Prober)
	if !canProbe {
		return &finding{health: tool.Unchecked}, nil
	}
	health, err := prober.Probe(ctx)
	if err != nil {
		health = tool.Failing
	}
	return &finding{health: health, err: err}, nil
}

// Examine returns a source's latest listing and its health. It probes a source whose list does not show its health,
// unless that was done after a given time, and waits for that as long as patience allows. The caller has just asked
// for the list.
func (s *Source) Examine(ctx context.Context, since time.Time, patience Patience) (*Listing, Observation) {
	a, listed := s.feed.observe()
	if s.Declared && listed.Health == tool.Failing { // such a list is otherwise asked for only after its backoff
		_, _ = s.feed.best(ctx, since, patience) // the next line has the outcome
		a, listed = s.feed.observe()
	}
	listing := s.listingOf(s.withForeseenPins(ctx, a))

	_, canProbe := s.source.(tool.Prober)
	isShownByList := !canProbe && !s.Declared
	if isShownByList || listed.Health != tool.Answering {
		return listing, listed
	}

	_, _ = s.probes.best(ctx, since, patience) // the next line has the outcome
	found, probed := s.probes.observe()
	if probed.Health == tool.Answering {
		probed.Health = found.health
		probed.Err = found.err
	}
	return listing, probed
}

// Examine returns what was last seen of a caller's inventory. It asks for nothing.
func (p *Provider) Examine(caller tool.Caller) Observation {
	_, seen := p.user(caller).feed.observe()
	return seen
}
