package host

import (
	"context"
	"errors"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// Search ranks the tools, documents and skills that the session may use. A limit of 0 means 5, and at most 50 are returned.
func (s *Session) Search(ctx context.Context, query string, limit int) (bridge.Results, error) {
	caller, err := s.caller()
	if err != nil {
		return bridge.Results{}, err
	}
	return s.host.bridge.Search(ctx, caller, query, limit)
}

// Document returns the document that a search result names.
func (s *Session) Document(ctx context.Context, id string) (*bridge.Document, error) {
	caller, err := s.caller()
	if err != nil {
		return nil, err
	}
	return s.host.bridge.Document(ctx, caller, id)
}

// Tools lists the tools that the session may use, by source and then name.
func (s *Session) Tools(ctx context.Context) (bridge.Results, error) {
	caller, err := s.caller()
	if err != nil {
		return bridge.Results{}, err
	}
	return s.host.bridge.Tools(ctx, caller), nil
}

// Explain says what would become of a call by the session's identity, and why. It sends nothing.
func (s *Session) Explain(ctx context.Context, call actions.Call) (bridge.Explanation, error) {
	caller, err := s.caller()
	if s.name != "" { // one that may call nothing gets that explained too
		caller, err = s.inspector()
	}
	if now := s.host.now(); now.mounted && errors.Is(err, now.unusable) {
		err = nil // the tool's own source says so, if it is the one that lacks a secret
	}
	if err != nil {
		return bridge.Explanation{}, err
	}
	return s.host.bridge.Explain(ctx, s.host.request(caller, actions.Row{Call: call})), nil
}

// inspector is the session's own caller. The owner's has every source and role,
// and the plugins of the identity that it runs scripts as, if there is just one.
func (s *Session) inspector() (tool.Caller, error) {
	people := s.people()
	var err error
	if now := s.host.now(); !now.mounted { // a source that only lacks a secret says so itself
		err = now.unusable
	}
	if s.name != "" {
		return people.caller(s.name), err
	}
	caller, _ := s.caller()
	return people.widened(caller), err
}

// Inspect connects to the session's sources, and says how each tool is treated and why.
func (s *Session) Inspect(ctx context.Context) (bridge.Inspection, error) {
	caller, err := s.inspector()
	if err != nil {
		return bridge.Inspection{}, err
	}
	inspection, err := s.host.bridge.Inspect(ctx, caller)
	inspection.Warnings = append(inspection.Warnings, s.host.now().missingElsewhere...)
	if !s.SeesWholeHost() {
		inspection.Warnings = nil // rules, overlays and skills are the owner's, and may be for other tenants
	}
	if caller.Name == "" && len(s.host.now().Gateways) > 0 {
		inspection.Warnings = append(inspection.Warnings, "the gateways were not asked, since plugins belong to an identity; choose one with --as")
	}
	return inspection, err
}

// Accept pins a tool's changed definition, so that it needs no review again. digest is
// the one that [Session.Inspect] gave. This is the owner's act, so offer it to no agent:
// the session only says whose plugins are meant.
func (s *Session) Accept(ctx context.Context, name, digest string) error {
	h := s.host
	if s.credential != "" {
		return actions.Errorf(ErrDenied, "only the owner can accept a changed definition")
	}
	caller, err := s.inspector()
	if err != nil {
		return err
	}
	return h.bridge.Accept(ctx, caller, name, digest, func(source, short string, pin tool.Pin) error {
		return h.store.Repin(ctx, source, short, pin, s.signed(audit.Record{Event: audit.Acceptance, Outcome: "accepted", Tenant: caller.Tenant, Tool: name, Digest: digest}))
	})
}
