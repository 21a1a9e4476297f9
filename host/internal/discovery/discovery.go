// Package discovery tells an actor which tools there are, and how each is treated. It sends no call.
//
// An actor learns only of the sources that it may use. A [Service] is safe for concurrent use.
package discovery

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/effect"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/host/internal/threads"
)

// A Service asks the bridge on an actor's behalf.
type Service struct {
	Store    *store.Store
	Bridge   *bridge.Bridge
	Settings *settings.Manager
	Threads  *threads.Service
}

// Search ranks the tools, documents and skills that the actor may use.
func (s *Service) Search(ctx context.Context, actor auth.Actor, query string, limit int) (bridge.Results, error) {
	caller, err := s.Settings.Caller(actor)
	if err != nil {
		return bridge.Results{}, err
	}
	return s.Bridge.Search(ctx, caller, query, limit)
}

// Document returns the document that a search result names.
func (s *Service) Document(ctx context.Context, actor auth.Actor, id string) (*bridge.Document, error) {
	caller, err := s.Settings.Caller(actor)
	if err != nil {
		return nil, err
	}
	return s.Bridge.Document(ctx, caller, id)
}

// Tools lists the tools that the actor may use.
func (s *Service) Tools(ctx context.Context, actor auth.Actor) (bridge.Results, error) {
	caller, err := s.Settings.Caller(actor)
	if err != nil {
		return bridge.Results{}, err
	}
	return s.Bridge.Tools(ctx, caller), nil
}

// checkMounted returns why the bridge has no sources, or nil. A source that only lacks a secret is mounted, and says
// so itself when it is looked at.
func (s *Service) checkMounted() error {
	if current := s.Settings.Current(); !current.Mounted {
		return current.Unusable
	}
	return nil
}

// Explain says what would become of a call by the actor, and why.
func (s *Service) Explain(ctx context.Context, actor auth.Actor, call actions.Call) (bridge.Explanation, error) {
	caller, err := explainedCaller(actor)
	if err != nil {
		return bridge.Explanation{}, err
	}
	if err := s.checkMounted(); err != nil {
		return bridge.Explanation{}, err
	}
	return s.Bridge.Explain(ctx, s.Settings.Current().Request(caller, actions.Row{Call: call})), nil
}

// explainedCaller needs no role of an identity, so that one which may call nothing gets that explained too.
func explainedCaller(actor auth.Actor) (tool.Caller, error) {
	if actor.IsOwner() {
		return actor.Caller()
	}
	return actor.Inspector(), nil
}

// Inspect connects to the actor's sources, and says how each tool is treated and why. It waits up to indexWait for
// the index by meaning.
func (s *Service) Inspect(ctx context.Context, actor auth.Actor, indexWait time.Duration) (bridge.Inspection, error) {
	caller := actor.Inspector()
	if err := s.checkMounted(); err != nil {
		return bridge.Inspection{}, err
	}
	inspection, err := s.Bridge.Inspect(ctx, caller, indexWait)

	for i, source := range inspection.Servers {
		inspection.Servers[i].Suggestions = effect.Suggest(source)
		if actor.IsOwner() && err == nil {
			inspection.Servers[i].SignedOut, err = s.signedOut(ctx, source.Name)
		}
	}
	current := s.Settings.Current()
	inspection.Warnings = append(inspection.Warnings, current.MissingElsewhere...)
	if !actor.SeesWholeHost() {
		inspection.Warnings = nil // rules, overlays and skills are the owner's, and may be for other tenants
	}
	if caller.Name == "" && len(current.Gateways) > 0 {
		inspection.Warnings = append(inspection.Warnings,
			"the gateways were not asked, since plugins belong to an identity; choose one with --as")
	}
	return inspection, err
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
	caller := actor.Inspector()
	if err := s.checkMounted(); err != nil {
		return err
	}
	record := actor.Sign(audit.Record{
		Event:   audit.Acceptance,
		Outcome: "accepted",
		Tenant:  caller.Tenant,
		Tool:    name,
		Digest:  digest,
	})
	return s.Bridge.Accept(ctx, caller, name, digest, func(source, shortName string, pin tool.Pin) error {
		return s.Store.Repin(ctx, source, shortName, pin, record)
	})
}
