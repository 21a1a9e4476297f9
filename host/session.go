package host

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A Session does things as one identity. It holds nothing, and is safe for concurrent use.
type Session struct {
	host *Host
	name string // "" for the owner
	// credential is what a remote caller has proved itself with. It is empty for whoever has the Host.
	credential string
	// user is the OS user who made a browser's link. via is as in an audit record.
	user, via string
	// expiresAt is when a JWT that it was proved with ends, or zero. No sign-in that it makes lasts longer.
	expiresAt time.Time
}

// people are everyone's rights, with the session's own as its credential gives them.
func (s *Session) people() people { return s.host.now().people.holding(s.name, s.credential) }

// As returns a session for an identity. It proves nothing: whoever has the Host can be
// anyone, so a quorum counts all such sessions as one person. See [Host.Authenticate].
//
// The empty name is the state's owner, who sees everything. The owner runs scripts
// as "agent" or else the only identity that can, and reviews as the OS user or else the only reviewer.
func (h *Host) As(name string) (*Session, error) {
	if p := h.now().people; name != "" && p.identity(name).Roles == nil {
		return nil, actions.Errorf(ErrInvalid, "there is no identity %q; the config has %s", name, strings.Join(slices.Sorted(maps.Keys(p.Identities)), ", "))
	}
	return &Session{host: h, name: name}, nil
}

// Name is the identity's, or "" for the owner.
func (s *Session) Name() string { return s.name }

// Roles are those that the identity has at present.
func (s *Session) Roles() []tool.Role { return s.people().identity(s.name).Roles }

// Agent returns the session of the identity that s runs scripts as. It is the one to hand to an agent.
func (s *Session) Agent() (*Session, error) {
	return s.acting("run scripts", defaultAgent, tool.Viewer, tool.Operator, tool.Admin)
}

func (s *Session) reviewer() (*Session, error) {
	return s.acting("decide actions", s.host.now().people.osUser, tool.Reviewer)
}

func (s Session) as(name string) *Session {
	s.name = name
	return &s
}

func (s *Session) acting(task, usual string, roles ...tool.Role) (*Session, error) {
	p := s.people()
	switch {
	case s.name != "" && p.has(s.name, roles...):
		return s, nil
	case s.name != "":
		return nil, actions.Errorf(ErrDenied, "%s, with roles %v, may not %s, which takes one of %v", s.name, s.Roles(), task, roles)
	}
	switch able := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Identities)), func(name string) bool { return !p.has(name, roles...) }); {
	case slices.Contains(able, usual):
		return s.as(usual), nil
	case len(able) == 1:
		return s.as(able[0]), nil
	case len(able) == 0:
		return nil, actions.Errorf(config.ErrInvalid, "no identity in the config may %s, which takes one of the roles %v", task, roles)
	default:
		return nil, actions.Errorf(ErrInvalid, "several identities may %s; choose one with --as: %s", task, strings.Join(able, ", "))
	}
}

// osUser is empty for a remote session, which has nothing to do with the account that the host runs under.
func (s *Session) osUser() string {
	if s.credential != "" {
		return ""
	}
	return cmp.Or(s.user, s.host.now().people.osUser)
}

// caller is who the session calls tools as.
func (s *Session) caller() (tool.Caller, error) {
	s.host.reloadIfEdited()
	agent, err := s.Agent()
	if err != nil {
		return tool.Caller{}, err
	}
	caller := s.people().caller(agent.name)
	caller.OSUser, caller.Credential = s.osUser(), s.credential
	return caller, s.host.Usable()
}

func (s *Session) vote(now time.Time) actions.Vote {
	if s.credential != "" {
		return actions.Vote{By: s.name, Person: s.name, Credential: s.credential, At: now}
	}
	return actions.Vote{By: s.name, Person: "OS user " + s.osUser(), At: now}
}

// signed says in a record who acted.
func (s *Session) signed(record audit.Record) audit.Record {
	record.Actor, record.OSUser, record.Credential, record.Via = cmp.Or(s.name, s.osUser()), s.osUser(), s.credential, s.via
	return record
}

// scope is what the session may see: a reviewer or admin its tenant, and anyone else its own.
func (s *Session) scope() store.Scope {
	if s.name == "" {
		return store.Scope{}
	}
	p := s.people()
	scope := store.Scope{OneTenant: true, Tenant: p.identity(s.name).Tenant}
	if !p.has(s.name, tool.Reviewer, tool.Admin) {
		scope.Caller = s.name
	}
	return scope
}
