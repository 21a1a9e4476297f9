package actions

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Need is what one rule of the owner's asks before a row may run.
type Need struct {
	Rule string `json:"rule"`
	// Approvers are the identities that count. Nil means any reviewer.
	Approvers []string `json:"approvers,omitempty"`
	Quorum    int      `json:"quorum"`
}

// A Vote is one approval of a row.
type Vote struct {
	By string `json:"by"`
	// Person is the same for all the identities that one OS user acts as. They count once.
	Person string `json:"person"`
	// Credential is the id of the token that was used, if any.
	Credential string    `json:"credential,omitempty"`
	At         time.Time `json:"at"`
}

func (n Need) admits(name string) bool {
	return n.Approvers == nil || slices.Contains(n.Approvers, name)
}

func (n Need) String() string {
	text := fmt.Sprintf("the rule %q needs %d approval", n.Rule, n.Quorum)
	if n.Quorum != 1 {
		text += "s"
	}
	if n.Approvers != nil {
		text += " from among " + strings.Join(n.Approvers, ", ")
	}
	return text
}

// Unmet says what the votes still lack, or returns "". With no needs, any one vote will do.
func Unmet(needs []Need, votes []Vote) string {
	for _, need := range needs {
		count := 0
		for _, vote := range votes {
			if need.admits(vote.By) {
				count++
			}
		}
		if count < need.Quorum {
			return fmt.Sprintf("%s, and has %d", need, count)
		}
	}
	if len(votes) == 0 {
		return "it needs a reviewer's approval"
	}
	return ""
}

func voters(votes []Vote) (names []string) {
	for _, vote := range votes {
		names = append(names, vote.By)
	}
	return names
}

// checkEligible returns why the owner's rules give an identity no say on row n, or nil.
func (a *Action) checkEligible(n int, name string) error {
	needs := a.Rows[n-1].Needs
	if needs == nil || slices.ContainsFunc(needs, func(need Need) bool { return need.admits(name) }) {
		return nil
	}
	return Errorf(ErrDenied, "%s may not decide row %d of %s: %s", name, n, a.ID, needs[0])
}

// Eligible reports whether the owner's rules give an identity a say on row n.
func (a *Action) Eligible(n int, name string) bool { return a.checkEligible(n, name) == nil }

// ApprovableRows returns the pending rows that a vote could still be given to.
func (a *Action) ApprovableRows(vote Vote) RowSet { return a.votableRows(vote, true) }

// votableRows returns the pending rows that a voter may approve or, if not approving, reject or skip.
func (a *Action) votableRows(vote Vote, approving bool) RowSet {
	return slices.DeleteFunc(a.RowsWith(Pending), func(n int) bool { return a.checkVote(n, vote, approving) != nil })
}

// checkVote refuses a voter who is not eligible, and a second approval by the same identity or person.
func (a *Action) checkVote(n int, vote Vote, approving bool) error {
	votes := a.States[n-1].Votes
	for _, earlier := range votes {
		isSameVoter := earlier.By == vote.By || earlier.Person == vote.Person
		if approving && isSameVoter {
			return Errorf(ErrConflict, "you have already approved row %d of %s, as %s; %s",
				n, a.ID, earlier.By, Unmet(a.Rows[n-1].Needs, votes))
		}
	}
	return a.checkEligible(n, vote.By)
}
