package host

import (
	"context"
	"maps"
	"slices"
)

// hasTenants reports whether identities may belong to different tenants.
func (p people) hasTenants() bool {
	tenants := map[string]bool{}
	for _, identity := range p.Identities {
		tenants[identity.Tenant] = true
	}
	oidc := p.Serve.OIDC
	return len(tenants) > 1 || len(p.Tenants) > 0 || oidc != nil && oidc.Claims.Tenant != ""
}

// SeesWholeHost reports whether the session may see what belongs to no one tenant, and so may tell of any: warnings
// about the config, the names of profiles and secrets, and metrics. Where there are tenants, that is the owner, and
// an admin who belongs to none of them.
func (s *Session) SeesWholeHost() bool {
	p := s.people()
	isHostsAdmin := s.Administers() && p.identity(s.name).Tenant == ""
	return s.name == "" || !p.hasTenants() || isHostsAdmin
}

// Profiles names the profiles of limits that the session may know of: all, or else those that its tenant uses.
func (s *Session) Profiles(ctx context.Context) ([]string, error) {
	p := s.people()
	names := slices.Sorted(maps.Keys(p.Profiles))
	if s.SeesWholeHost() {
		return names, nil
	}
	scope := s.scope()
	used, err := s.host.store.Profiles(ctx, scope)
	for _, identity := range p.Identities {
		if identity.Tenant == scope.Tenant {
			used = append(used, identity.Profile)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(used, name) }), err
}
