package auth

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
)

// Lacking returns a warning for each part of the config that needs people whom there cannot be: a rule with too few
// reviewers, or a recipient of notices with an unknown tenant. It reads only the config, and supposes that the issuer
// has all the people that it could have.
func (p People) Lacking() (warnings []string) {
	dependsOnCaller := false // once a rule does, it may keep some callers from the rules after it
	for _, rule := range p.config.Policy {
		dependsOnCaller = dependsOnCaller || strings.Contains(rule.When, "caller")
		if rule.Then == policy.Approve {
			warnings = append(warnings, p.lackingReviewers(rule, dependsOnCaller)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.config.Review.Notify)) {
		warnings = append(warnings, p.lackingTenants(name)...)
	}
	return warnings
}

// An asker is an identity that may ask for approvals. One with no name stands for the issuer's people in a tenant.
type asker struct {
	name string
	config.Identity
}

// lackingReviewers warns of a rule that cannot be met for any caller, or else for a caller that it is sure to cover.
func (p People) lackingReviewers(rule policy.Rule, dependsOnCaller bool) (warnings []string) {
	quorum := max(rule.Quorum, 1)
	askers := p.askers()
	most := 0
	for _, who := range askers {
		votes := p.mostVotes(rule, who)
		most = max(most, votes)
		if votes < quorum && !dependsOnCaller && p.writesEverywhere(who) {
			warnings = append(warnings, p.shortfall(rule, "cannot be met for "+who.name, votes))
		}
	}
	if askers != nil && most < quorum {
		return []string{p.shortfall(rule, "can never be met", most)}
	}
	return warnings
}

func (p People) shortfall(rule policy.Rule, verdict string, votes int) string {
	text := fmt.Sprintf("policy: the rule %q %s: its quorum is %d, and the reviewers who could approve number %d",
		rule.Name, verdict, max(rule.Quorum, 1), votes)
	others := slices.DeleteFunc(slices.Clone(rule.Approvers), p.couldReview)
	if len(others) > 0 {
		return text + "; give the role reviewer to " + strings.Join(others, " and ")
	}
	return text + "; a reviewer counts only in the caller's tenant, if they are not the caller, " +
		"and if they are above a caller that has a manager"
}

func (p People) askers() (all []asker) {
	for _, name := range p.listedWith(AgentRoles...) {
		all = append(all, asker{name: name, Identity: p.config.Identities[name]})
	}
	if !slices.ContainsFunc(AgentRoles, p.issuerGives) {
		return all
	}
	for _, tenant := range append(p.knownTenants(), "") {
		if p.issuerReaches(tenant) {
			all = append(all, asker{Identity: config.Identity{Tenant: tenant}})
		}
	}
	return all
}

// writesEverywhere reports whether an asker is a plain agent that may write to every source. An identity with another
// role too is likely to be a person, who runs no scripts.
func (p People) writesEverywhere(who asker) bool {
	caller := tool.Caller{}
	if who.name != "" {
		caller = p.caller(who.name)
	}
	hasEverySource := caller.Sources == nil && caller.Tenancy.Sources == nil && caller.Tenancy.Others == nil
	return hasEverySource && slices.Equal(caller.Roles, []tool.Role{tool.Operator})
}

// mostVotes returns how many people could approve an asker's row under a rule.
func (p People) mostVotes(rule policy.Rule, who asker) int {
	managers, isManagedFromList := p.listedManagers(who)
	candidates := rule.Approvers
	switch {
	case candidates != nil:
	case isManagedFromList:
		candidates = managers
	case p.issuerGives(tool.Reviewer) && p.issuerReaches(who.Tenant):
		return math.MaxInt
	default:
		candidates = p.listedWith(tool.Reviewer)
	}

	voters := map[string]bool{}
	for _, name := range candidates {
		isAbove := !isManagedFromList || slices.Contains(managers, name)
		if name != who.name && isAbove && p.couldReview(name) && p.couldBelong(name, who.Tenant) {
			voters[name] = true
		}
	}
	return len(voters)
}

// listedManagers returns the identities above an asker, if it has any and the config lists them all.
func (p People) listedManagers(who asker) (chain []string, ok bool) {
	for name := who.Manager; name != "" && len(chain) < maxManagers; {
		manager, isListed := p.config.Identities[name]
		if !isListed {
			return nil, false
		}
		chain = append(chain, name)
		name = manager.Manager
	}
	return chain, chain != nil
}

func (p People) couldReview(name string) bool {
	if identity, isListed := p.config.Identities[name]; isListed {
		return slices.Contains(identity.Roles, tool.Reviewer)
	}
	return p.issuerGives(tool.Reviewer)
}

func (p People) couldBelong(name, tenant string) bool {
	if identity, isListed := p.config.Identities[name]; isListed {
		return identity.Tenant == tenant
	}
	return p.issuerReaches(tenant)
}

// issuerGives reports whether some group of the issuer's has a role.
func (p People) issuerGives(role tool.Role) bool {
	oidc := p.config.Serve.OIDC
	return oidc != nil && slices.Contains(slices.Concat(slices.Collect(maps.Values(oidc.Roles))...), role)
}

// issuerReaches reports whether the issuer's people may be in a tenant. Without a claim for that, they are in none.
func (p People) issuerReaches(tenant string) bool {
	oidc := p.config.Serve.OIDC
	return oidc != nil && (tenant == "" || oidc.Claims.Tenant != "")
}

// knownTenants returns those that the config lists or gives to an identity, in order. That may include "".
func (p People) knownTenants() []string {
	tenants := slices.Collect(maps.Keys(p.config.Tenants))
	for _, identity := range p.config.Identities {
		tenants = append(tenants, identity.Tenant)
	}
	slices.Sort(tenants)
	return slices.Compact(tenants)
}

// lackingTenants warns of each of a recipient's tenants that no action can belong to.
func (p People) lackingTenants(recipient string) (warnings []string) {
	at := "review.notify." + recipient + ".tenants"
	tenants := p.config.Review.Notify[recipient].Tenants
	if tenants != nil && len(tenants) == 0 {
		return []string{at + ": the list is empty, so no notice is sent; leave it out to be told of every tenant"}
	}
	for _, tenant := range tenants {
		if !slices.Contains(p.knownTenants(), tenant) && !p.issuerReaches(tenant) {
			warnings = append(warnings,
				fmt.Sprintf("%s: no identity belongs to a tenant %q, so no notice is sent for it", at, tenant))
		}
	}
	return warnings
}
