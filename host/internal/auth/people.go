package auth

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// defaultAgent is the identity that the owner runs scripts as, if the config has it.
const defaultAgent = "agent"

// People says who has which rights under one config. An identity from the issuer has the rights of its latest
// claims, which are read from the store. If the store cannot be read, such an identity has none.
type People struct {
	config config.Config
	store  *store.Store
	issuer *Issuer // nil without OIDC
	osUser string

	// fault, if not nil, gets any failure of the store.
	fault *error
	// holder is the identity, if any, that is known to be acting with credential.
	holder, credential string
}

// NewPeople returns the people of a config. issuer may be nil. A config that lists only the issuer's identities, or
// none, gets two more: "agent", who is an operator, and the OS user, who is a reviewer.
func NewPeople(cfg config.Config, st *store.Store, issuer *Issuer) People {
	osUser := OSUser()
	isLocal := func(name string) bool { return !isFromIssuer(name) }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(cfg.Identities)), isLocal) {
		reviewer := osUser
		if reviewer == defaultAgent {
			reviewer = "os:" + reviewer
		}
		identities := map[string]config.Identity{
			defaultAgent: {Roles: []tool.Role{tool.Operator}},
			reviewer:     {Roles: []tool.Role{tool.Reviewer}},
		}
		maps.Copy(identities, cfg.Identities)
		cfg.Identities = identities
	}
	return People{config: cfg, store: st, issuer: issuer, osUser: osUser}
}

func isFromIssuer(name string) bool { return strings.HasPrefix(name, config.OIDCPrefix) }

// holding returns the people as they are while an identity acts with a credential. What one kind of JWT grants
// never depends on the other kind.
func (p People) holding(name, credential string) People {
	p.holder = name
	p.credential = credential
	return p
}

// reportingTo returns people that put any failure of the store into fault, so that an outage is not taken for a refusal.
func (p People) reportingTo(fault *error) People {
	p.fault = fault
	return p
}

func (p People) report(err error) {
	if err != nil && p.fault != nil {
		*p.fault = err
	}
}

// identity returns the config's entry for a name, or else what the issuer's latest claims map to.
// An identity that is not known has no roles.
func (p People) identity(name string) config.Identity {
	listed, isListed := p.config.Identities[name]
	oidc := p.config.Serve.OIDC
	if isListed || oidc == nil || !isFromIssuer(name) {
		return listed
	}
	claims := p.claims(name)
	if claims.Issuer == "" || p.listedAs(claims) != "" {
		return config.Identity{}
	}

	identity := config.Identity{Tenant: claims.Tenant, Namespace: claims.Namespace}
	if claims.Manager != "" {
		identity.Manager = config.OIDCPrefix + claims.Manager
	}
	for _, group := range claims.Groups {
		identity.Roles = append(identity.Roles, oidc.Roles[group]...)
		identity.Profile = cmp.Or(identity.Profile, oidc.Profiles[group])
	}
	slices.Sort(identity.Roles)
	identity.Roles = slices.Compact(identity.Roles)
	return identity
}

// has reports whether an identity has any of the roles.
func (p People) has(name string, roles ...tool.Role) bool {
	return slices.ContainsFunc(p.identity(name).Roles, func(role tool.Role) bool { return slices.Contains(roles, role) })
}

// listedWith returns the config's identities that have any of the roles, in order.
func (p People) listedWith(roles ...tool.Role) []string {
	names := slices.Sorted(maps.Keys(p.config.Identities))
	return slices.DeleteFunc(names, func(name string) bool { return !p.has(name, roles...) })
}

// Agents returns the config's identities that may run scripts, in order.
func (p People) Agents() (callers []tool.Caller) {
	for _, name := range p.listedWith(AgentRoles...) {
		callers = append(callers, p.caller(name))
	}
	return callers
}

// HasSeveralAgents reports whether more than one identity may run scripts, so that they compete for the host.
func (p People) HasSeveralAgents() bool {
	return p.config.Serve.OIDC != nil || len(p.listedWith(AgentRoles...)) > 1
}

// hasTenants reports whether identities may belong to different tenants.
func (p People) hasTenants() bool {
	tenants := map[string]bool{}
	for _, identity := range p.config.Identities {
		tenants[identity.Tenant] = true
	}
	oidc := p.config.Serve.OIDC
	issuerNamesTenants := oidc != nil && oidc.Claims.Tenant != ""
	return len(tenants) > 1 || len(p.config.Tenants) > 0 || issuerNamesTenants
}

// ProfileOf returns the name of the profile of limits that a caller has, or "".
func (p People) ProfileOf(caller tool.Caller) string {
	return p.holding(caller.Name, caller.Credential).identity(caller.Name).Profile
}

// LimitsOf returns the limits that a caller has.
func (p People) LimitsOf(caller tool.Caller) config.Limits {
	return p.config.LimitsOf(p.ProfileOf(caller))
}

// caller returns an identity as the bridge sees it.
func (p People) caller(name string) tool.Caller {
	identity := p.identity(name)
	tenant := p.config.Tenants[identity.Tenant]
	caller := tool.Caller{
		Name:           name,
		Tenant:         identity.Tenant,
		Namespace:      identity.Namespace,
		Manager:        identity.Manager,
		Roles:          identity.Roles,
		Sources:        identity.Servers,
		MaxServers:     identity.MaxServers,
		CallsPerMinute: identity.CallsPerMinute,
		Tenancy:        tool.Tenancy{Sources: tenant.Servers, MaxServers: tenant.MaxServers},
	}
	if caller.CallsPerMinute == 0 {
		caller.CallsPerMinute = p.config.LimitsOf(identity.Profile).CallsPerMinute
	}
	for _, other := range p.config.Tenants {
		caller.Tenancy.Others = append(caller.Tenancy.Others, other.Servers...)
	}
	return caller
}

// widened gives a caller every source, and every role that some identity has.
func (p People) widened(caller tool.Caller) tool.Caller {
	caller.Sources = nil
	caller.MaxServers = 0
	caller.Tenancy = tool.Tenancy{}
	caller.Roles = nil
	for _, identity := range p.config.Identities {
		caller.Roles = append(caller.Roles, identity.Roles...)
	}
	return caller
}

// isRevoked reports whether a credential is a token that has been revoked, or that cannot be looked up.
func (p People) isRevoked(credential string) bool {
	if !isToken(credential) {
		return false
	}
	token, err := p.store.TokenByID(context.Background(), credential)
	p.report(err)
	return err != nil || !token.RevokedAt.IsZero()
}

// callerOf returns a run's caller as it is at present. It has no roles if the identity has since gone or moved to
// another tenant, or if the token that started the run has been revoked.
func (p People) callerOf(run store.Run) tool.Caller {
	caller := p.holding(run.Caller.Name, run.Credential).caller(run.Caller.Name)
	caller.OSUser = run.OSUser
	caller.Credential = run.Credential
	if caller.Tenant != run.Caller.Tenant || p.isRevoked(run.Credential) {
		caller.Tenant = run.Caller.Tenant
		caller.Roles = nil
	}
	return caller
}

// Asker returns whoever asked for an action, with the rights that they have at present.
func (p People) Asker(action *actions.Action) tool.Caller {
	return p.callerOf(store.Run{Caller: action.Caller})
}

// Rights are what a run may do at one moment.
type Rights struct {
	Caller tool.Caller
	Limits config.Limits
	// Votes are the approvals of a row that still count.
	Votes []actions.Vote
}

// RightsOf returns a run's rights, given the votes on one of its rows. It fails if the store does, so that an outage
// is never taken for a refusal.
func (p People) RightsOf(run store.Run, votes []actions.Vote) (Rights, error) {
	var fault error
	p = p.reportingTo(&fault)
	caller := p.callerOf(run)
	rights := Rights{Caller: caller, Limits: p.LimitsOf(caller), Votes: p.standing(run.Caller, votes)}
	return rights, fault
}
