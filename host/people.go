package host

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/driver"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	defaultAgent = "agent"
	maxChain     = 32
)

// people answers who has which rights at present. If the store cannot be read, nobody that depends on it has any.
type people struct {
	config.Config
	store  *store.Store
	osUser string
	// fault, if not nil, gets the store's failure.
	fault *error
}

// peopleOf supplies the two identities that stand in for a config that has none.
func peopleOf(cfg config.Config, s *store.Store) people {
	p := people{Config: cfg, store: s, osUser: "uid " + strconv.Itoa(os.Getuid())}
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

func (p people) note(err error) {
	if err != nil && p.fault != nil {
		*p.fault = err
	}
}

// rights fails with the store, so that an outage is never taken for a refusal.
func (p people) rights(run store.Run, votes []actions.Vote) (_ driver.Rights, err error) {
	p.fault = &err
	r := driver.Rights{Caller: p.callerOf(run), Limits: p.limits(run.Caller.Name),
		Votes: slices.DeleteFunc(slices.Clone(votes), func(vote actions.Vote) bool { return !p.counts(run, vote) })}
	return r, err
}

// identity is the config's or, failing that, what the issuer's latest claims map to. One that is not known has no roles.
func (p people) identity(name string) config.Identity {
	identity, listed := p.Identities[name]
	oidc := p.Serve.OIDC
	if listed || oidc == nil || !strings.HasPrefix(name, config.OIDCPrefix) {
		return identity
	}
	claims, err := p.store.Claims(context.Background(), name)
	if p.note(err); claims.Issuer != oidc.Issuer {
		return identity
	}
	identity = config.Identity{Tenant: claims.Tenant, Namespace: claims.Namespace}
	if claims.Manager != "" {
		identity.Manager = config.OIDCPrefix + claims.Manager
	}
	for _, group := range claims.Groups {
		identity.Roles = append(identity.Roles, oidc.Roles[group]...)
		identity.Profile = cmp.Or(identity.Profile, oidc.Profiles[group])
	}
	identity.Roles = slices.Compact(slices.Sorted(slices.Values(identity.Roles)))
	return identity
}

func (p people) limits(name string) config.Limits { return p.LimitsOf(p.identity(name).Profile) }

func (p people) has(name string, roles ...tool.Role) bool {
	return slices.ContainsFunc(p.identity(name).Roles, func(role tool.Role) bool { return slices.Contains(roles, role) })
}

func (p people) caller(name string) tool.Caller {
	identity := p.identity(name)
	tenant := p.Tenants[identity.Tenant]
	caller := tool.Caller{Name: name, Tenant: identity.Tenant, Namespace: identity.Namespace, Manager: identity.Manager, Roles: identity.Roles,
		Sources: identity.Servers, MaxServers: identity.MaxServers, CallsPerMinute: identity.CallsPerMinute,
		Tenancy: tool.Tenancy{Sources: tenant.Servers, MaxServers: tenant.MaxServers}}
	if caller.CallsPerMinute == 0 {
		caller.CallsPerMinute = p.LimitsOf(identity.Profile).CallsPerMinute
	}
	for _, other := range p.Tenants {
		caller.Tenancy.Others = append(caller.Tenancy.Others, other.Servers...)
	}
	return caller
}

// widened gives a caller every source, and every role that some identity has.
func (p people) widened(caller tool.Caller) tool.Caller {
	caller.Roles, caller.Sources, caller.Tenancy, caller.MaxServers = nil, nil, tool.Tenancy{}, 0
	for _, identity := range p.Identities {
		caller.Roles = append(caller.Roles, identity.Roles...)
	}
	return caller
}

func (p people) revoked(credential string) bool {
	if credential == "" || credential == oidcCredential {
		return false
	}
	token, err := p.store.TokenByID(context.Background(), credential)
	p.note(err)
	return !token.RevokedAt.IsZero() || err != nil
}

// callerOf gives no rights to an identity that has since gone or moved to another tenant, or to a run whose token has been revoked.
func (p people) callerOf(run store.Run) tool.Caller {
	caller := p.caller(run.Caller.Name)
	if caller.OSUser, caller.Credential = run.OSUser, run.Credential; caller.Tenant != run.Caller.Tenant || p.revoked(run.Credential) {
		caller.Tenant, caller.Roles = run.Caller.Tenant, nil
	}
	return caller
}

// managers returns the identities above one, nearest first.
func (p people) managers(name string) (chain []string) {
	for name = p.identity(name).Manager; name != "" && len(chain) < maxChain && !slices.Contains(chain, name); name = p.identity(name).Manager {
		chain = append(chain, name)
	}
	return chain
}

// mayDecide is for a reviewer of the caller's tenant.
func (p people) mayDecide(reviewer string, caller actions.Caller) error {
	switch managers := p.managers(caller.Name); {
	case reviewer == caller.Name:
		return actions.Errorf(ErrDenied, "%s asked for this action, so someone else must decide it", reviewer)
	case managers != nil && !slices.Contains(managers, reviewer):
		return actions.Errorf(ErrDenied, "the actions of %s are decided by someone above it: %s", caller.Name, strings.Join(managers, " or "))
	}
	return nil
}

// counts reports whether a vote could still be given.
func (p people) counts(run store.Run, vote actions.Vote) bool {
	return p.has(vote.By, tool.Reviewer) && p.identity(vote.By).Tenant == run.Caller.Tenant && p.mayDecide(vote.By, run.Caller) == nil && !p.revoked(vote.Credential)
}

// dropLapsedVotes keeps a vote that would not count at the claim from closing a pending row.
func (p people) dropLapsedVotes(a *actions.Action) {
	lapsed := map[actions.Vote]bool{}
	for _, n := range a.RowsWith(actions.Pending) {
		a.States[n-1].Votes = slices.DeleteFunc(a.States[n-1].Votes, func(v actions.Vote) bool {
			if _, asked := lapsed[v]; !asked {
				lapsed[v] = !p.counts(store.Run{Caller: a.Caller}, v)
			}
			return lapsed[v]
		})
	}
}
