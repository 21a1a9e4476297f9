package discovery

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/effect"
)

const (
	// watchedAge is how old an answer may get while someone watches its source.
	watchedAge = 30 * time.Second
	// watchInterval is the time between a watcher's looks at the answers at hand.
	watchInterval = 400 * time.Millisecond
	// glanceWait is how long a source has to answer before a person is shown its last answer.
	glanceWait = 250 * time.Millisecond
)

// Inspect asks each of the actor's sources anew and waits for it, and says how each tool is treated and why. It waits
// up to indexWait for the index by meaning.
func (s *Service) Inspect(ctx context.Context, actor auth.Actor, indexWait time.Duration) (bridge.Inspection, error) {
	inquiry := s.inquiry(actor, time.Now())
	inquiry.Wait = time.Hour // each source has a timeout of its own
	inquiry.IndexWait = indexWait
	return s.inspect(ctx, actor, inquiry)
}

// InspectBriefly is [Service.Inspect] that waits only a moment. A slower source is reported as it was last seen.
func (s *Service) InspectBriefly(ctx context.Context, actor auth.Actor) (bridge.Inspection, error) {
	inquiry := s.inquiry(actor, time.Now())
	inquiry.Wait = glanceWait
	inquiry.IndexWait = glanceWait
	return s.inspect(ctx, actor, inquiry)
}

// LastSeen is [Service.Inspect] from the answers at hand. It waits for no source.
func (s *Service) LastSeen(ctx context.Context, actor auth.Actor) (bridge.Inspection, error) {
	return s.inspect(ctx, actor, s.inquiry(actor, time.Now().Add(-watchedAge)))
}

// Watch waits until an inspection would have another stamp than seen, or ctx ends, and reports whether it would.
// Meanwhile it keeps asking the sources whose answers have grown old.
func (s *Service) Watch(ctx context.Context, actor auth.Actor, seen string) (hasChanged bool) {
	for {
		stamp := s.configStamp()
		if s.checkMounted() == nil {
			stamp += s.Bridge.HealthStamp(ctx, s.inquiry(actor, time.Now().Add(-watchedAge)))
		}
		if stamp != seen {
			return true
		}
		select {
		case <-time.After(watchInterval):
		case <-ctx.Done():
			return false
		}
	}
}

// configStamp changes with each reload, even one that is refused.
func (s *Service) configStamp() string {
	status := s.Settings.Status()
	return fmt.Sprintf("%d-%d-", status.LoadedAt.UnixMicro(), status.RefusedAt.UnixMicro())
}

// inquiry covers all that an actor may look at. Plugins belong to identities, so the owner looks at those of each
// identity in the config that may run scripts.
func (s *Service) inquiry(actor auth.Actor, since time.Time) bridge.Inquiry {
	inquiry := bridge.Inquiry{Caller: actor.Inspector(), Since: since}
	current := s.Settings.Current()
	if !actor.IsOwner() || len(current.Gateways) == 0 {
		return inquiry
	}
	for _, user := range current.People.Agents() {
		if user.Name == inquiry.Caller.Name {
			continue
		}
		// The owner sees each tool as some role would, and takes none of an identity's max_servers.
		user.Roles = inquiry.Caller.Roles
		user.MaxServers = 0
		user.Tenancy.MaxServers = 0
		inquiry.PluginUsers = append(inquiry.PluginUsers, user)
	}
	return inquiry
}

// inspect returns an inspection that has its stamp even if the config is too faulty to have sources.
func (s *Service) inspect(ctx context.Context, actor auth.Actor, inquiry bridge.Inquiry) (bridge.Inspection, error) {
	configStamp := s.configStamp() // taken first, so that no reload falls between it and what is reported
	if err := s.checkMounted(); err != nil {
		return bridge.Inspection{Stamp: configStamp}, err
	}
	inspection, err := s.Bridge.Inspect(ctx, inquiry)
	inspection.Stamp = configStamp + inspection.Stamp

	for i, source := range inspection.Servers {
		inspection.Servers[i].Suggestions = effect.Suggest(source)
		if actor.IsOwner() && err == nil {
			inspection.Servers[i].SignedOut, err = s.signedOut(ctx, source.Name)
		}
	}
	if actor.IsOwner() {
		inspection.Warnings = append(inspection.Warnings, s.unaskedGateways(inspection)...)
	}
	inspection.Warnings = append(inspection.Warnings, s.Settings.Current().MissingElsewhere...)
	if !actor.SeesWholeHost() {
		inspection.Warnings = nil // rules, overlays and skills are the owner's, and may be for other tenants
	}
	return inspection, err
}

// unaskedGateways returns a warning for each gateway that the owner's inspection lacks.
func (s *Service) unaskedGateways(inspection bridge.Inspection) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Settings.Current().Gateways)) {
		isReport := func(source bridge.SourceReport) bool { return source.Name == name }
		if !slices.ContainsFunc(inspection.Servers, isReport) {
			warnings = append(warnings,
				"the gateway "+name+" was not asked, since no identity in the config may run scripts with it")
		}
	}
	return warnings
}

// signedOut names the config's identities that may use a source which wants a sign-in of each, and that have none.
func (s *Service) signedOut(ctx context.Context, source string) (names []string, _ error) {
	current := s.Settings.Current()
	for _, server := range current.SignIns {
		isPersonal := !server.IsShared() && !server.IsExchanged()
		if server.Name != source || !isPersonal || !server.HasAsked(ctx) {
			continue
		}
		for _, caller := range current.People.Agents() {
			signIn, err := server.SignIn(ctx, server.HolderOf(caller))
			if err != nil {
				return nil, err
			}
			if (signIn.ID == "" || signIn.Expired) && s.Bridge.MayUse(caller, source) {
				names = append(names, caller.Name)
			}
		}
	}
	return names, nil
}

// Accept pins a tool's changed definition, given the digest that [Service.Inspect] showed.
func (s *Service) Accept(ctx context.Context, actor auth.Actor, name, digest string) error {
	if actor.IsRemote() {
		return actions.Errorf(actions.ErrDenied, "only the owner can accept a changed definition")
	}
	inquiry := s.inquiry(actor, time.Now())
	if err := s.checkMounted(); err != nil {
		return err
	}
	record := actor.Sign(audit.Record{
		Event:   audit.Acceptance,
		Outcome: "accepted",
		Tenant:  inquiry.Caller.Tenant,
		Tool:    name,
		Digest:  digest,
	})
	callers := append([]tool.Caller{inquiry.Caller}, inquiry.PluginUsers...)
	return s.Bridge.Accept(ctx, callers, name, digest, func(source, shortName string, pin tool.Pin) error {
		return s.Store.Repin(ctx, source, shortName, pin, record)
	})
}

// IsAccepted reports whether the definition with a digest is a tool's pin. It is false for an actor that could not
// have accepted it.
func (s *Service) IsAccepted(ctx context.Context, actor auth.Actor, name, digest string) (bool, error) {
	if actor.IsRemote() {
		return false, nil
	}
	return s.Bridge.IsPinned(ctx, name, digest)
}
