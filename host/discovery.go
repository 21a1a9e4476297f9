package host

import (
	"context"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
)

const (
	defaultResults = 5
	maxResults     = 50
	maxQuery       = 4096
)

// Search ranks the tools that the session may use. A limit of 0 means 5, and at most 50 are returned.
func (s *Session) Search(ctx context.Context, query string, limit int) (bridge.Results, error) {
	caller, err := s.caller()
	switch {
	case err != nil:
		return bridge.Results{}, err
	case strings.TrimSpace(query) == "" || len(query) > maxQuery:
		return bridge.Results{}, actions.Errorf(ErrInvalid, "the query must say in a few words what the tool should do, in at most %d bytes", maxQuery)
	case limit < 0:
		return bridge.Results{}, actions.Errorf(ErrInvalid, "the limit must be above zero")
	case limit == 0:
		limit = defaultResults
	}
	return s.host.bridge.Search(ctx, caller, query, min(limit, maxResults))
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

// Inspect connects to the session's servers, and says how each tool is treated and why.
// The owner's session covers every server, with the roles of all the identities together.
func (s *Session) Inspect(ctx context.Context) ([]bridge.SourceReport, error) {
	caller := s.host.people.caller(s.name)
	if s.name == "" {
		caller = s.host.people.anyone()
	}
	if err := s.host.Usable(); err != nil {
		return nil, err
	}
	return s.host.bridge.Inspect(ctx, caller), nil
}
