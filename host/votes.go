package host

import (
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
)

const maxChain = 32

// managers returns the identities above one, nearest first.
func (p people) managers(name string) (chain []string) {
	for len(chain) < maxChain {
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
func (p people) samePerson(a, b string) bool {
	if a == b {
		return true
	}
	if !strings.HasPrefix(a, config.OIDCPrefix) || !strings.HasPrefix(b, config.OIDCPrefix) {
		return false
	}
	known := p.identifiers(a)
	return slices.ContainsFunc(p.identifiers(b), func(id string) bool { return slices.Contains(known, id) })
}

// mayDecide is for a reviewer of the caller's tenant.
func (p people) mayDecide(reviewer string, caller actions.Caller) error {
	switch managers := p.managers(caller.Name); {
	case reviewer == caller.Name:
		return actions.Errorf(ErrDenied, "%s asked for this action, so someone else must decide it", reviewer)
	case p.samePerson(reviewer, caller.Name):
		return actions.Errorf(ErrDenied, "%s asked for this action as %s, so someone else must decide it", reviewer, caller.Name)
	case managers != nil && !slices.Contains(managers, reviewer):
		return actions.Errorf(ErrDenied, "the actions of %s are decided by someone above it: %s",
			caller.Name, strings.Join(managers, " or "))
	}
	return nil
}

// counts reports whether a vote on a caller's action could still be given.
func (p people) counts(caller actions.Caller, vote actions.Vote) bool {
	voter := p.holding(vote.By, vote.Credential)
	isReviewer := voter.has(vote.By, tool.Reviewer) && voter.identity(vote.By).Tenant == caller.Tenant
	return isReviewer && p.mayDecide(vote.By, caller) == nil && !p.revoked(vote.Credential)
}

// standing returns the votes that still count. Each person's count once.
func (p people) standing(caller actions.Caller, votes []actions.Vote) (counted []actions.Vote) {
	for _, vote := range votes {
		sameVoter := func(earlier actions.Vote) bool { return p.samePerson(earlier.By, vote.By) }
		if p.counts(caller, vote) && !slices.ContainsFunc(counted, sameVoter) {
			counted = append(counted, vote)
		}
	}
	return counted
}

// prepareVote readies an action for a vote, and returns the vote as it is to be cast. Earlier votes that would not
// count at the claim are dropped from the pending rows. One person who has voted under another name is recognised.
func (p people) prepareVote(a *actions.Action, vote actions.Vote) actions.Vote {
	lapsed := map[actions.Vote]bool{}
	for _, n := range a.RowsWith(actions.Pending) {
		a.States[n-1].Votes = slices.DeleteFunc(a.States[n-1].Votes, func(earlier actions.Vote) bool {
			if _, asked := lapsed[earlier]; asked {
				return lapsed[earlier]
			}
			lapsed[earlier] = !p.counts(a.Caller, earlier)
			if earlier.By != vote.By && p.samePerson(earlier.By, vote.By) {
				vote.Person = earlier.Person
			}
			return lapsed[earlier]
		})
	}
	return vote
}
