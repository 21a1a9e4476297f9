// Package connections lets an actor sign in to upstream servers, and out of them.
//
// An actor signs in for its own identity alone, and only the owner for a server that all share. No argument names
// another identity, so no link can attach an account to one. A [Service] is safe for concurrent use.
package connections

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/accounts"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/engine"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// askingTime is how long a list waits to hear which servers want a sign-in.
const askingTime = 3 * time.Second

// A Service acts on the sign-ins of the config in force.
type Service struct {
	Bridge   *bridge.Bridge
	Settings *settings.Manager
	Engine   *engine.Engine
}

// A Connection is a server that wants a sign-in, as one actor sees it.
type Connection struct {
	Server string `json:"server"`
	// Account is empty if nobody has signed in. Expired says that its tokens are of no more use.
	Account string    `json:"account,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Expired bool      `json:"expired,omitempty"`
	// Shared says that the owner signs in for all.
	Shared bool `json:"shared,omitempty"`
	// Identity is whose calls use the account, unless it is shared.
	Identity string `json:"identity,omitempty"`
}

func connectionOf(server *accounts.Server, holder store.Holder, signIn store.SignIn) Connection {
	return Connection{
		Server:   server.Name,
		Account:  signIn.AccountName,
		Since:    signIn.CreatedAt,
		Expired:  signIn.Expired,
		Shared:   server.IsShared(),
		Identity: holder.Identity,
	}
}

// AreOffered reports whether the actor could have any server to sign in to. It asks none.
func (s *Service) AreOffered(actor auth.Actor) bool {
	runsScripts := slices.ContainsFunc(actor.Roles(), func(role tool.Role) bool { return slices.Contains(auth.AgentRoles, role) })
	return (runsScripts || actor.IsOwner()) && len(s.Settings.Current().SignIns) > 0
}

// List returns the servers that the actor may use, and that have asked for a sign-in or have one.
func (s *Service) List(ctx context.Context, actor auth.Actor) (list []Connection, _ error) {
	caller, callerErr := actor.Caller()
	if callerErr == nil {
		asking, cancel := context.WithTimeout(ctx, askingTime)
		defer cancel()
		s.Bridge.Tools(asking, caller)
	}
	for _, server := range s.Settings.Current().SignIns {
		isOwnersToShare := server.IsShared() && actor.IsOwner()
		isUsable := callerErr == nil && s.Bridge.MayUse(caller, server.Name)
		if server.IsExchanged() || !isUsable && !isOwnersToShare {
			continue
		}
		holder := server.HolderOf(caller)
		signIn, err := server.SignIn(ctx, holder)
		if err != nil {
			return nil, err
		}
		if signIn.ID != "" || server.HasAsked(ctx) {
			list = append(list, connectionOf(server, holder, signIn))
		}
	}
	return list, nil
}

// find returns a server by its name or its segment of a path, and whose sign-in to it the actor may change.
func (s *Service) find(actor auth.Actor, name string) (*accounts.Server, store.Holder, error) {
	caller, callerErr := actor.Caller()
	current := s.Settings.Current()
	i := slices.IndexFunc(current.SignIns, func(server *accounts.Server) bool {
		isMeant := server.Name == name || server.Segment() == name
		return isMeant && (actor.IsOwner() || callerErr == nil && s.Bridge.MayUse(caller, server.Name))
	})
	if i < 0 {
		return nil, store.Holder{}, s.notFound(actor, name)
	}

	server := current.SignIns[i]
	var err error
	switch {
	case server.IsExchanged():
		err = actions.Errorf(actions.ErrInvalid, "nobody signs in to %s, which takes each caller's own JWT", server.Name)
	case server.IsShared() && !actor.IsOwner():
		err = actions.Errorf(actions.ErrDenied, "only the owner signs in to %s, since everyone shares that", server.Name)
	case !server.IsShared():
		err = callerErr
	}
	return server, server.HolderOf(caller), err
}

func (s *Service) notFound(actor auth.Actor, name string) error {
	if unusable := s.Settings.Current().Unusable; unusable != nil && !actor.IsRemote() {
		return unusable
	}
	return actions.Errorf(store.ErrNotFound, "there is no server %.100q that you can sign in to; that takes one with a "+
		"url, and with no credential in its config", name)
}

// Begin returns the page at which a person signs in to a server. Their browser then comes back to a path under base,
// which is a scheme and host. witness is a secret that only the one who begins has.
func (s *Service) Begin(ctx context.Context, actor auth.Actor, name, base, witness string) (page string, _ error) {
	server, holder, err := s.find(actor, name)
	if err != nil {
		return "", err
	}
	page, err = server.Begin(ctx, holder, base, witness)
	return page, s.redacted(err)
}

// Finish takes the query that the browser came back with.
func (s *Service) Finish(
	ctx context.Context, actor auth.Actor, name, witness string, answer url.Values,
) (Connection, error) {
	server, holder, err := s.find(actor, name)
	if err != nil {
		return Connection{}, err
	}
	signIn, err := server.Finish(ctx, holder, witness, answer, func(account string) audit.Record {
		return recordOf(actor, holder, "signed_in", " as "+account)
	})
	if err != nil {
		return Connection{}, s.redacted(err)
	}
	s.Engine.SignedIn()
	return connectionOf(server, holder, signIn), nil
}

// End removes a sign-in, and has its tokens revoked. unrevoked says why they may still be valid, or is empty.
func (s *Service) End(ctx context.Context, actor auth.Actor, name string) (unrevoked string, _ error) {
	server, holder, err := s.find(actor, name)
	if err != nil {
		return "", err
	}
	why, err := server.SignOut(ctx, holder, recordOf(actor, holder, "signed_out", ""))
	if why != nil {
		unrevoked = s.Bridge.Redact(why.Error())
	}
	return unrevoked, err
}

// redacted takes the config's secrets out of an error that quotes a server.
func (s *Service) redacted(err error) error {
	if errors.Is(err, actions.ErrConflict) {
		return actions.Errorf(actions.ErrConflict, "%s", s.Bridge.Redact(err.Error()))
	}
	return err
}

func recordOf(actor auth.Actor, holder store.Holder, outcome, more string) audit.Record {
	whose := holder.Identity
	if whose == "" {
		whose = "everyone"
	}
	record := actor.CredentialRecord(outcome, "the server "+holder.Server+" for "+whose+more)
	record.Tenant = holder.Tenant
	return record
}
