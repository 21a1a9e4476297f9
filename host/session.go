package host

import (
	"context"

	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/parts"
)

// A Session does things as one identity, with the rights that the identity has at that moment. It needs no closing.
type Session struct {
	parts *parts.Parts
	actor auth.Actor
}

func newSession(p *parts.Parts, actor auth.Actor, err error) (*Session, error) {
	if err != nil {
		return nil, err
	}
	return &Session{parts: p, actor: actor}, nil
}

// As returns a session for an identity. It proves nothing: whoever has the Host can be anyone, so a quorum counts all
// such sessions as one person.
//
// The empty name is the state's owner, who sees everything. The owner runs scripts as "agent", or else as the only
// identity that can. It reviews as the OS user, or else as the only reviewer.
func (h *Host) As(name string) (*Session, error) {
	actor, err := h.parts.Auth.As(name)
	return newSession(h.parts, actor, err)
}

// Authenticate returns the session of whoever has a bearer token: one from [Host.CreateToken], or a JWT of the
// config's issuer.
func (h *Host) Authenticate(ctx context.Context, bearer string) (*Session, error) {
	actor, err := h.parts.Auth.Authenticate(ctx, bearer)
	return newSession(h.parts, actor, err)
}

// Agent returns the session of the identity that s runs scripts as. It is the one to hand to an agent.
func (s *Session) Agent() (*Session, error) {
	agent, err := s.actor.Agent()
	return newSession(s.parts, agent, err)
}

// Name is the identity's, or "" for the owner.
func (s *Session) Name() string { return s.actor.Name() }

// Actor is for this module's own servers. What it returns may change in any release.
func (s *Session) Actor() auth.Actor { return s.actor }

// OneTimeCode returns a code that signs one browser in to the pages as the session, within [LinkLife].
func (s *Session) OneTimeCode(ctx context.Context) (string, error) { return s.actor.OneTimeCode(ctx) }

// Message returns what the session may be told of an error. The message of a failure in the host itself may name
// paths, addresses or other tenants' servers, so it goes to the log instead.
func (s *Session) Message(err error) string {
	explainer := api.Explainer{Redact: s.parts.Bridge.Redact, Log: s.parts.Log, SeesConfig: !s.actor.IsRemote()}
	_, message := explainer.Explain(err)
	return message
}

// Limits reports what the newest 100,000 runs that the session may see have used of each limit.
func (s *Session) Limits(ctx context.Context, query LimitsQuery) (LimitsReport, error) {
	return s.parts.Limits.Report(ctx, s.actor, query)
}
