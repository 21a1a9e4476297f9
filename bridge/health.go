package bridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// An Inquiry says whose sources to look at, and how long to wait for them.
type Inquiry struct {
	Caller tool.Caller
	// PluginUsers are other callers, for whom only the gateways are asked.
	PluginUsers []tool.Caller
	// Since is the time before which an answer is too old, so that its source is asked again.
	Since time.Time
	// Wait is how long each request may take before the last answer is reported in its place. The request goes on.
	Wait time.Duration
	// IndexWait is how long to wait for the index by meaning, if there is one.
	IndexWait time.Duration
}

// An examined is one source or gateway, as one caller last saw it.
type examined struct {
	surveyed
	caller tool.Caller
	seen   catalog.Observation
}

// isOfGateway reports whether it is a gateway or one of its plugins, which each caller sees differently.
func (e examined) isOfGateway() bool {
	return e.provider != nil || e.source != nil && e.source.Group != ""
}

// examine asks all of an inquiry's sources at once. It returns the survey of the inquiry's own caller, and what was
// seen of every source, by name and then caller.
func (s *setup) examine(ctx context.Context, inquiry Inquiry) (own survey, all []examined) {
	patience := catalog.Patience{Stale: inquiry.Wait, Cold: inquiry.Wait, EvenIfFailing: true}
	surveys := make([]survey, len(inquiry.PluginUsers))
	var asking sync.WaitGroup
	for i, user := range inquiry.PluginUsers {
		asking.Go(func() { surveys[i] = s.surveyAmong(ctx, nil, user, inquiry.Since, patience) })
	}
	own = s.survey(ctx, inquiry.Caller, inquiry.Since, patience)
	asking.Wait()

	for _, one := range own {
		all = append(all, examined{surveyed: one, caller: inquiry.Caller})
	}
	for i, user := range inquiry.PluginUsers {
		for _, one := range surveys[i] {
			all = append(all, examined{surveyed: one, caller: user})
		}
	}
	for i := range all {
		asking.Go(func() { all[i].observe(ctx, inquiry.Since, patience) })
	}
	asking.Wait()

	slices.SortStableFunc(all, func(a, b examined) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.caller.Name, b.caller.Name))
	})
	return own, all
}

// observe fills in what was seen, with the listing and the error of that same moment.
func (e *examined) observe(ctx context.Context, since time.Time, patience catalog.Patience) {
	switch {
	case e.provider != nil:
		e.seen = e.provider.Examine(e.caller)
	case e.source != nil:
		e.listing, e.seen = e.source.Examine(ctx, since, patience)
	default: // the host itself kept it from being asked
		e.seen = catalog.Observation{Health: tool.Unchecked, Err: e.err}
	}
	e.err = e.seen.Err
}

// HealthStamp returns what [Inspection.Stamp] would be, at a cost that does not grow with the number of tools.
func (b *Bridge) HealthStamp(ctx context.Context, inquiry Inquiry) string {
	_, all := b.setup.Load().examine(ctx, inquiry)
	return stampOf(all)
}

// stampOf changes whenever a source answers or fails.
func stampOf(all []examined) string {
	var text []byte
	for _, one := range all {
		text = fmt.Appendf(text, "%q %q %s %d %d\n",
			one.name, one.caller.Name, one.seen.Health, one.seen.At.UnixMicro(), one.listing.Version)
	}
	return actions.Digest(text)
}

// Finding says how a source's health is known, in a clause that a time may follow. It is "" if Error says so.
func (r SourceReport) Finding() string {
	switch {
	case r.Error != "":
		return ""
	case r.Health == tool.Answering && r.Kind == gatewayKind:
		return "it listed its plugins"
	case r.Health == tool.Answering:
		return "it listed its tools"
	case r.Health == tool.Reachable:
		return "it accepted a connection, on which no request was sent"
	case r.Health == tool.Present && r.Kind == "workspace":
		return "its folder could be opened"
	case r.Health == tool.Present:
		return "its programs were found, and not run"
	}
	return "only a call would show whether it works"
}
