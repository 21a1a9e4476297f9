package host

import (
	"context"
	"errors"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
)

// Message returns what the session may be told of an error. That of a failure in the host itself, which may name
// paths, addresses or other tenants' servers, goes to the log instead.
func (s *Session) Message(err error) string {
	message := s.host.Redact(err.Error())
	kinds := []error{
		ErrInvalid, ErrUnauthenticated, ErrDenied, ErrNotFound, ErrConflict, ErrClosed, ErrUnavailable, actions.ErrDamaged,
	}
	if s.credential == "" { // whoever has the Host has its config too
		kinds = append(kinds, config.ErrInvalid)
	}
	_, isToolError := errors.AsType[*tool.Error](err)
	if isToolError || slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		return message
	}
	if errors.Is(err, context.Canceled) {
		return "the request was cancelled"
	}
	s.host.log.Error("a request failed", "error", message)
	return "the host has failed; its log says why"
}
