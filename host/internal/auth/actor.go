package auth

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// AgentRoles are those that may run scripts.
var AgentRoles = []tool.Role{tool.Viewer, tool.Operator, tool.Admin}

// An Actor is who makes a request: an identity or the owner, and how they proved it. Only a [Service] makes one.
// The zero Actor is nobody, and asking for its rights panics.
type Actor struct {
	service *Service
	// name is the identity's, or "" for the owner.
	name string
	// credential is what a remote caller has proved itself with: a token's id, or a kind of JWT. It is empty for
	// whoever has the Host.
	credential string
	// expiresAt is when the JWT that it was proved with ends, or zero. No sign-in that it makes lasts longer.
	expiresAt time.Time
	// linkMaker is the OS user who made the link that a browser signed in with.
	linkMaker string
	// via says in audit records how a person acted, such as in a browser.
	via string
}

// Name is the identity's, or "" for the owner.
func (a Actor) Name() string { return a.name }

// IsOwner reports whether the actor is the state's owner, who sees everything.
func (a Actor) IsOwner() bool { return a.service != nil && a.name == "" }

// IsRemote reports whether the actor came with a credential. Any other actor has the Host, and with it the config.
func (a Actor) IsRemote() bool { return a.credential != "" }

// Via returns the same actor, with audit records that say how it acted.
func (a Actor) Via(channel string) Actor {
	a.via = channel
	return a
}

// people returns everyone's rights, with the actor's own as its credential gives them.
func (a Actor) people() People { return a.service.Directory.People().holding(a.name, a.credential) }

func (a Actor) identity() config.Identity { return a.people().identity(a.name) }

// Roles are those that the identity has at present.
func (a Actor) Roles() []tool.Role { return a.identity().Roles }

// Tenant is the one that the identity belongs to at present.
func (a Actor) Tenant() string { return a.identity().Tenant }

// Administers reports whether the actor is the owner or an admin.
func (a Actor) Administers() bool { return a.IsOwner() || a.people().has(a.name, tool.Admin) }

// Oversees reports whether the actor is the owner, a reviewer or an admin, who see others' runs.
func (a Actor) Oversees() bool {
	return a.IsOwner() || a.people().has(a.name, tool.Reviewer, tool.Admin)
}

// SeesWholeHost reports whether the actor may see what belongs to no one tenant, and so may tell of any: warnings
// about the config, the names of profiles and secrets, and metrics. Where there are tenants, that is the owner, and
// an admin who belongs to none of them.
func (a Actor) SeesWholeHost() bool {
	if a.IsOwner() || !a.people().hasTenants() {
		return true
	}
	return a.Administers() && a.Tenant() == ""
}

// Scope returns the runs and actions that the actor may see. The owner sees all, a reviewer or an admin those of
// its tenant, and anyone else its own.
func (a Actor) Scope() store.Scope {
	if a.IsOwner() {
		return store.Scope{}
	}
	scope := store.Scope{OneTenant: true, Tenant: a.Tenant()}
	if !a.Oversees() {
		scope.Caller = a.name
	}
	return scope
}

// OwnScope is [Actor.Scope] with only what the identity itself has made, whatever its roles.
func (a Actor) OwnScope() store.Scope {
	scope := a.Scope()
	scope.Caller = a.name
	return scope
}

// Agent returns the identity that the actor runs scripts as.
func (a Actor) Agent() (Actor, error) { return a.inRole("run scripts", defaultAgent, AgentRoles...) }

// Reviewer returns the identity that the actor decides actions as.
func (a Actor) Reviewer() (Actor, error) {
	return a.inRole("decide actions", a.people().osUser, tool.Reviewer)
}

// ReviewerChoices returns the config's reviewers if the actor is the owner, and [Actor.Reviewer] cannot tell which of
// them that is. Otherwise it returns nil.
func (a Actor) ReviewerChoices() (choices []Actor) {
	if _, err := a.Reviewer(); err == nil || !a.IsOwner() {
		return nil
	}
	for _, name := range a.people().listedWith(tool.Reviewer) {
		reviewer := a
		reviewer.name = name
		choices = append(choices, reviewer)
	}
	return choices
}

// IsSameAs reports whether two actors are one identity, proved in the same way.
func (a Actor) IsSameAs(other Actor) bool {
	return a.name == other.name && a.credential == other.credential && a.linkMaker == other.linkMaker
}

// inRole returns the identity that does a task which takes one of some roles. An identity can only be itself.
// The owner gets the usual identity for the task, or else the only one that can do it.
func (a Actor) inRole(task, usual string, roles ...tool.Role) (Actor, error) {
	people := a.service.latestPeople().holding(a.name, a.credential)
	if !a.IsOwner() {
		if !people.has(a.name, roles...) {
			return Actor{}, actions.Errorf(actions.ErrDenied,
				"%s, with roles %v, may not %s, which takes one of %v", a.name, a.Roles(), task, roles)
		}
		return a, nil
	}

	able := people.listedWith(roles...)
	switch {
	case slices.Contains(able, usual):
		a.name = usual
	case len(able) == 1:
		a.name = able[0]
	case len(able) == 0:
		return Actor{}, actions.Errorf(config.ErrInvalid,
			"no identity in the config may %s, which takes one of the roles %v", task, roles)
	default:
		return Actor{}, actions.Errorf(actions.ErrInvalid,
			"several identities may %s; choose one with --as: %s", task, strings.Join(able, ", "))
	}
	return a, nil
}

// Caller returns who the actor calls tools as.
func (a Actor) Caller() (tool.Caller, error) {
	agent, err := a.Agent()
	if err != nil {
		return tool.Caller{}, err
	}
	caller := a.people().caller(agent.name)
	caller.OSUser = a.osUser()
	caller.Credential = a.credential
	return caller, nil
}

// Inspector returns who the actor looks at sources as, which takes no role. The owner gets every source and role,
// and the plugins of the identity that it runs scripts as.
func (a Actor) Inspector() tool.Caller {
	if !a.IsOwner() {
		return a.service.latestPeople().holding(a.name, a.credential).caller(a.name)
	}
	caller, _ := a.Caller() // without such an identity, the owner has no plugins
	return a.people().widened(caller)
}

// osUser is empty for a remote actor, which has nothing to do with the account that the host runs under.
func (a Actor) osUser() string {
	if a.IsRemote() {
		return ""
	}
	return cmp.Or(a.linkMaker, a.people().osUser)
}

// Sign fills in an audit record's fields that say who acted.
func (a Actor) Sign(record audit.Record) audit.Record {
	record.Actor = cmp.Or(a.name, a.osUser())
	record.OSUser = a.osUser()
	record.Credential = a.credential
	record.Via = a.via
	return record
}

// CredentialRecord returns the signed audit record of a change to a token, a sign-in or a secret.
func (a Actor) CredentialRecord(outcome, what string) audit.Record {
	return a.Sign(audit.Record{Event: audit.Credential, Outcome: outcome, Reason: what})
}
