// Package discovery tells an actor which tools there are, and how each is treated. It sends no call.
//
// An actor learns only of the sources that it may use. A [Service] is safe for concurrent use.
package discovery

import (
	"context"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/auth"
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
