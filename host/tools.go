package host

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
)

// Search ranks the tools, documents and skills that the session may use. A limit of 0 means 5, and at most 50 are
// returned.
func (s *Session) Search(ctx context.Context, query string, limit int) (bridge.Results, error) {
	return s.parts.Discovery.Search(ctx, s.actor, query, limit)
}

// SearchInto is [Session.Search] that also saves each result's document in a thread, if one is named.
// If they cannot be saved, a warning says why.
func (s *Session) SearchInto(ctx context.Context, thread, query string, limit int) (bridge.Results, error) {
	return s.parts.Discovery.SearchInto(ctx, s.actor, thread, query, limit)
}

// Document returns the document that a search result names.
func (s *Session) Document(ctx context.Context, id string) (*bridge.Document, error) {
	return s.parts.Discovery.Document(ctx, s.actor, id)
}

// Tools lists the tools that the session may use, by source and then name.
func (s *Session) Tools(ctx context.Context) (bridge.Results, error) {
	return s.parts.Discovery.Tools(ctx, s.actor)
}

// Explain says what would become of a call by the session's identity, and why. It sends nothing.
func (s *Session) Explain(ctx context.Context, call actions.Call) (bridge.Explanation, error) {
	return s.parts.Discovery.Explain(ctx, s.actor, call)
}

// Inspect connects to the session's sources, and says how each tool is treated and why. It also waits for the
// index by meaning, which may mean downloading its model.
func (s *Session) Inspect(ctx context.Context) (bridge.Inspection, error) {
	return s.parts.Discovery.Inspect(ctx, s.actor, time.Hour)
}

// Accept pins a tool's changed definition, so that it needs no review again. digest is the one that [Session.Inspect]
// gave. This is the owner's act, so offer it to no agent: the session only says whose plugins are meant.
func (s *Session) Accept(ctx context.Context, name, digest string) error {
	return s.parts.Discovery.Accept(ctx, s.actor, name, digest)
}

// Packages names what scripts can import besides the standard library.
func (s *Session) Packages() []string { return s.parts.Packages }
