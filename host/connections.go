package host

import (
	"context"
	"net/url"
)

// Connections lists the servers that want a sign-in from the identity that the session runs scripts as.
func (s *Session) Connections(ctx context.Context) ([]Connection, error) {
	return s.parts.Connections.List(ctx, s.actor)
}

// BeginLogin returns the page at which a person signs in to an upstream server, for the session's identity. Their
// browser then comes back to a path under base, such as http://127.0.0.1:8700. witness is any secret that only whoever
// began has, so that nobody else can finish.
func (s *Session) BeginLogin(ctx context.Context, server, base, witness string) (page string, _ error) {
	return s.parts.Connections.Begin(ctx, s.actor, server, base, witness)
}

// FinishLogin takes the query that the browser came back with.
func (s *Session) FinishLogin(ctx context.Context, server, witness string, answer url.Values) (Connection, error) {
	return s.parts.Connections.Finish(ctx, s.actor, server, witness, answer)
}

// Logout removes the identity's sign-in to an upstream server, and has its tokens revoked. unrevoked says why they may
// still be valid there, or is empty.
func (s *Session) Logout(ctx context.Context, server string) (unrevoked string, _ error) {
	return s.parts.Connections.End(ctx, s.actor, server)
}
