package auth

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// maxManagers bounds the chain of managers above an identity.
const maxManagers = 32

// MayDecide returns why a reviewer may not decide the actions of a caller, or nil.
func (a Actor) MayDecide(caller actions.Caller) error {
	if a.Tenant() != caller.Tenant {
		return actions.Errorf(actions.ErrDenied, "%s belongs to another tenant", a.name)
	}
	return a.people().mayDecide(a.name, caller)
}

// Vote returns a reviewer's vote on an action as it is to be cast, or why the reviewer has none. It also drops from
// the action's pending rows the earlier votes that would not count at the claim.
func (a Actor) Vote(action *actions.Action, now time.Time) (actions.Vote, error) {
	vote := actions.Vote{By: a.name, Person: a.name, Credential: a.credential, At: now}
	if !a.IsRemote() { // whoever has the Host can be any identity, so a quorum counts the OS user
		vote.Person = actions.OSUserPerson(a.osUser())
	}

	var fault error
	people := a.people().reportingTo(&fault)
	refusal := people.mayDecide(a.name, action.Caller)
	vote = people.reviewVotes(action, vote)
	return vote, cmp.Or(fault, refusal)
}

// reviewVotes drops the votes on an action's pending rows that no longer count. It returns the new vote, with the
// Person of any earlier vote that the same person gave under another name.
func (p People) reviewVotes(action *actions.Action, vote actions.Vote) actions.Vote {
	lapsed := map[actions.Vote]bool{} // nearly all rows have the same votes
	hasLapsed := func(earlier actions.Vote) bool {
		if _, isKnown := lapsed[earlier]; !isKnown {
			lapsed[earlier] = !p.counts(action.Caller, earlier)
			if earlier.By != vote.By && p.samePerson(earlier.By, vote.By) {
				vote.Person = earlier.Person
			}
		}
		return lapsed[earlier]
	}
	for _, n := range action.RowsWith(actions.Pending) {
		state := &action.States[n-1]
		state.Votes = slices.DeleteFunc(state.Votes, hasLapsed)
	}
	return vote
}

// managers returns the identities above one, nearest first.
func (p People) managers(name string) (chain []string) {
	for len(chain) < maxManagers {
		name = p.identity(name).Manager
		if name == "" || slices.Contains(chain, name) {
			break
		}
		chain = append(chain, name)
	}
	return chain
}

// samePerson reports whether two identities are one person's. An issuer may give a person one name in access tokens
// and another in ID tokens. The answer is only ever used to refuse, so it can rest on claims that nobody has verified.
func (p People) samePerson(a, b string) bool {
	if a == b {
		return true
	}
	if !isFromIssuer(a) || !isFromIssuer(b) {
		return false
	}
	known := p.identifiers(a)
	return slices.ContainsFunc(p.identifiers(b), func(id string) bool { return slices.Contains(known, id) })
}

// mayDecide returns why a reviewer of a caller's tenant may not decide that caller's actions, or nil.
func (p People) mayDecide(reviewer string, caller actions.Caller) error {
	managers := p.managers(caller.Name)
	switch {
	case reviewer == caller.Name:
		return actions.Errorf(actions.ErrDenied, "%s asked for this action, so someone else must decide it", reviewer)
	case p.samePerson(reviewer, caller.Name):
		return actions.Errorf(actions.ErrDenied,
			"%s asked for this action as %s, so someone else must decide it", reviewer, caller.Name)
	case managers != nil && !slices.Contains(managers, reviewer):
		return actions.Errorf(actions.ErrDenied,
			"the actions of %s are decided by someone above it: %s", caller.Name, strings.Join(managers, " or "))
	}
	return nil
}

// counts reports whether a vote on a caller's action could still be given.
func (p People) counts(caller actions.Caller, vote actions.Vote) bool {
	voter := p.holding(vote.By, vote.Credential)
	isReviewer := voter.has(vote.By, tool.Reviewer) && voter.identity(vote.By).Tenant == caller.Tenant
	return isReviewer && p.mayDecide(vote.By, caller) == nil && !p.isRevoked(vote.Credential)
}

// standing returns the votes that still count, and only one for each person.
func (p People) standing(caller actions.Caller, votes []actions.Vote) (counted []actions.Vote) {
	for _, vote := range votes {
		sameVoter := func(earlier actions.Vote) bool { return p.samePerson(earlier.By, vote.By) }
		if p.counts(caller, vote) && !slices.ContainsFunc(counted, sameVoter) {
			counted = append(counted, vote)
		}
	}
	return counted
}
