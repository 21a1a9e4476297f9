package host

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/engine"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const defaultAgent = "agent"

// people answers who has which rights at present. If the store cannot be read, nobody that depends on it has any.
type people struct {
	config.Config
	store  *store.Store
	osUser string
	// fault, if not nil, gets the store's failure.
	fault *error
	// holder is the identity, if any, that is known to be acting with credential.
	holder, credential string
}

// holding returns the people as they are while an identity acts with a credential. What one kind of JWT grants
// never depends on the other.
func (p people) holding(name, credential string) people {
	p.holder, p.credential = name, credential
	return p
}

// strictly returns people that put a failure of the store into fault, so that an outage is not taken for an answer.
func (p people) strictly(fault *error) people {
	p.fault = fault
	return p
}

// peopleOf supplies the two identities that stand in for a config that has none but the issuer's.
func peopleOf(cfg config.Config, s *store.Store) people {
	p := people{Config: cfg, store: s, osUser: "uid " + strconv.Itoa(os.Getuid())}
	if u, err := user.Current(); err == nil {
		p.osUser = u.Username
	}
	isLocal := func(name string) bool { return !strings.HasPrefix(name, config.OIDCPrefix) }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(cfg.Identities)), isLocal) {
		reviewer := p.osUser
		if reviewer == defaultAgent {
			reviewer = "os:" + reviewer
		}
		p.Identities = map[string]config.Identity{defaultAgent: {Roles: []tool.Role{tool.Operator}}, reviewer: {Roles: []tool.Role{tool.Reviewer}}}
		maps.Copy(p.Identities, cfg.Identities)
	}
	return p
}

func (p people) note(err error) {
	if err != nil && p.fault != nil {
		*p.fault = err
	}
}

// rights fails with the store, so that an outage is never taken for a refusal.
func (p people) rights(run store.Run, votes []actions.Vote) (_ engine.Rights, err error) {
	p = p.strictly(&err)
	r := engine.Rights{
		Caller: p.callerOf(run), Limits: p.holding(run.Caller.Name, run.Credential).limits(run.Caller.Name),
		Votes: p.standing(run.Caller, votes),
	}
	return r, err
}

// identity is the config's or, failing that, what the issuer's latest claims map to. One that is not known has no roles.
func (p people) identity(name string) config.Identity {
	identity, listed := p.Identities[name]
	oidc := p.Serve.OIDC
	if listed || oidc == nil || !strings.HasPrefix(name, config.OIDCPrefix) {
		return identity
	}
	claims := p.claims(name)
	if claims.Issuer == "" || p.listedAs(claims) != "" {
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

// listedAs returns a name under which the config lists the person whom some claims are about, or "". That entry may
// be there to stop them, so they get no rights under any other name.
func (p people) listedAs(claims store.Claims) string {
	for _, id := range claims.Identifiers {
		if _, listed := p.Identities[config.OIDCPrefix+id]; listed {
			return config.OIDCPrefix + id
		}
	}
	return ""
}

// checkName refuses a JWT that gives another name to a person whom the config lists.
func (p people) checkName(name, credential string) error {
	_, listed := p.Identities[name]
	other := p.listedAs(p.holding(name, credential).claims(name))
	if listed || other == "" {
		return nil
	}
	return actions.Errorf(ErrUnauthenticated, "this JWT calls you %s, and the config calls you %s; the owner must set "+
		"serve.oidc.claims.name to a claim that is the same in access tokens and ID tokens", name, other)
}

// claims returns the latest that the present issuer has made of an identity: in the kind of JWT that it is acting
// with, if that is known, and otherwise in either.
func (p people) claims(name string) store.Claims {
	kinds := []string{accessCredential, signOnCredential}
	if name == p.holder && isJWT(p.credential) {
		kinds = []string{p.credential}
	}
	for _, kind := range kinds {
		claims, err := p.store.Claims(context.Background(), claimsKey(name, kind))
		p.note(err)
		if p.Serve.OIDC != nil && claims.Issuer == p.Serve.OIDC.Issuer {
			return claims
		}
	}
	return store.Claims{}
}

// identifiers returns all that the issuer has called the person behind an identity.
func (p people) identifiers(name string) []string {
	return slices.Concat(
		[]string{strings.TrimPrefix(name, config.OIDCPrefix)},
		p.holding(name, accessCredential).claims(name).Identifiers,
		p.holding(name, signOnCredential).claims(name).Identifiers,
	)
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
	if credential == "" || isJWT(credential) {
		return false
	}
	token, err := p.store.TokenByID(context.Background(), credential)
	p.note(err)
	return !token.RevokedAt.IsZero() || err != nil
}

// callerOf gives no rights to an identity that has since gone or moved to another tenant, or to a run whose token has been revoked.
func (p people) callerOf(run store.Run) tool.Caller {
	caller := p.holding(run.Caller.Name, run.Credential).caller(run.Caller.Name)
	caller.OSUser, caller.Credential = run.OSUser, run.Credential
	if caller.Tenant != run.Caller.Tenant || p.revoked(run.Credential) {
		caller.Tenant, caller.Roles = run.Caller.Tenant, nil
	}
	return caller
}
