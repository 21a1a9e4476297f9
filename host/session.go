package host

import (
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const defaultAgent = "agent"

// people are the config's identities, or the two that stand in for them.
type people struct {
	config.Config
	osUser string
}

func peopleOf(cfg config.Config) people {
	p := people{cfg, "uid " + strconv.Itoa(os.Getuid())}
	if u, err := user.Current(); err == nil {
		p.osUser = u.Username
	}
	if len(p.Identities) == 0 {
		reviewer := p.osUser
		if reviewer == defaultAgent {
			reviewer = "os:" + reviewer
		}
		p.Identities = map[string]config.Identity{defaultAgent: {Roles: []tool.Role{tool.Operator}}, reviewer: {Roles: []tool.Role{tool.Reviewer}}}
	}
	return p
}

func (p people) has(name string, roles ...tool.Role) bool {
	return slices.ContainsFunc(p.Identities[name].Roles, func(role tool.Role) bool { return slices.Contains(roles, role) })
}

func (p people) caller(name string) tool.Caller {
	identity := p.Identities[name]
	return tool.Caller{Name: name, Tenant: identity.Tenant, Roles: identity.Roles, Sources: identity.Servers, OSUser: p.osUser}
}

// widened gives a caller every source, and every role that some identity has.
func (p people) widened(caller tool.Caller) tool.Caller {
	caller.Roles, caller.Sources = nil, nil
	for _, identity := range p.Identities {
		caller.Roles = append(caller.Roles, identity.Roles...)
	}
	return caller
}

// callerOf gives no rights to an identity that has since gone, or moved to another tenant.
func (p people) callerOf(run store.Run) tool.Caller {
	caller := p.caller(run.Caller.Name)
	if caller.OSUser = run.OSUser; caller.Tenant != run.Caller.Tenant {
		caller.Tenant, caller.Roles = run.Caller.Tenant, nil
	}
	return caller
}

// mayDecide is for a reviewer of the caller's tenant.
func (p people) mayDecide(reviewer string, caller actions.Caller) error {
	switch managers := p.Managers(caller.Name); {
	case reviewer == caller.Name:
		return actions.Errorf(ErrDenied, "%s asked for this action, so someone else must decide it", reviewer)
	case managers != nil && !slices.Contains(managers, reviewer):
		return actions.Errorf(ErrDenied, "the actions of %s are decided by someone above it: %s", caller.Name, strings.Join(managers, " or "))
	}
	return nil
}

// A Session does things as one identity. It holds nothing, and is safe for concurrent use.
type Session struct {
	host *Host
	name string // "" for the owner
}

// As returns a session for an identity. It proves nothing: whoever has the Host can be anyone.
//
// The empty name is the state's owner, who sees everything. The owner runs scripts
// as "agent" or else the only identity that can, and reviews as the OS user or else the only reviewer.
func (h *Host) As(name string) (*Session, error) {
	if _, known := h.now().people.Identities[name]; name != "" && !known {
		return nil, actions.Errorf(ErrInvalid, "there is no identity %q; the config has %s", name, strings.Join(slices.Sorted(maps.Keys(h.now().people.Identities)), ", "))
	}
	return &Session{h, name}, nil
}

// Agent returns the session of the identity that s runs scripts as. It is the one to hand to an agent.
func (s *Session) Agent() (*Session, error) {
	return s.acting("run scripts", defaultAgent, tool.Viewer, tool.Operator, tool.Admin)
}

func (s *Session) reviewer() (*Session, error) {
	return s.acting("decide actions", s.host.now().people.osUser, tool.Reviewer)
}

func (s *Session) acting(task, usual string, roles ...tool.Role) (*Session, error) {
	p := s.host.now().people
	able := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Identities)), func(name string) bool { return !p.has(name, roles...) })
	switch {
	case slices.Contains(able, s.name):
		return s, nil
	case s.name != "":
		return nil, actions.Errorf(ErrDenied, "%s, with roles %v, may not %s, which takes one of %v", s.name, p.Identities[s.name].Roles, task, roles)
	case slices.Contains(able, usual):
		return &Session{s.host, usual}, nil
	case len(able) == 1:
		return &Session{s.host, able[0]}, nil
	case len(able) == 0:
		return nil, actions.Errorf(config.ErrInvalid, "no identity in the config may %s, which takes one of the roles %v", task, roles)
	}
	return nil, actions.Errorf(ErrInvalid, "several identities may %s; choose one with --as: %s", task, strings.Join(able, ", "))
}

// caller is who the session calls tools as.
func (s *Session) caller() (tool.Caller, error) {
	s.host.follow(false)
	agent, err := s.Agent()
	if err != nil {
		return tool.Caller{}, err
	}
	return s.host.now().people.caller(agent.name), s.host.Usable()
}

// scope is what the session may see: a reviewer or admin its tenant, and anyone else its own.
func (s *Session) scope() store.Scope {
	p := s.host.now().people
	switch {
	case s.name == "":
		return store.Scope{}
	case p.has(s.name, tool.Reviewer, tool.Admin):
		return store.Scope{OneTenant: true, Tenant: p.Identities[s.name].Tenant}
	}
	return store.Scope{OneTenant: true, Tenant: p.Identities[s.name].Tenant, Caller: s.name}
}
