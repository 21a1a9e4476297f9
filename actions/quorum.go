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

// osUserPrefix starts the Person of a vote that was given with no credential.
const osUserPrefix = "OS user "

// OSUserPerson returns the [Vote.Person] of all the identities that an OS user acts as.
func OSUserPerson(osUser string) string { return osUserPrefix + osUser }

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
	if why := a.SharedVote(n, vote); approving && why != "" {
		return Errorf(ErrConflict, "%s", why)
	}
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

// SharedVote explains to a voter who has a say on row n that another identity has used their OS user's one vote on it.
// It returns "" if that is not so.
func (a *Action) SharedVote(n int, vote Vote) string {
	votes := a.States[n-1].Votes
	hasVoted := slices.ContainsFunc(votes, func(earlier Vote) bool { return earlier.By == vote.By })
	i := slices.IndexFunc(votes, func(earlier Vote) bool { return earlier.Person == vote.Person })
	if i < 0 || hasVoted || !strings.HasPrefix(vote.Person, osUserPrefix) || !a.Eligible(n, vote.By) {
		return ""
	}
	return fmt.Sprintf("%[1]s cannot add an approval to that of %[2]s: both act through the commands or one-time links "+
		"of the %[3]s, and so count as one person, while %[4]s. To count as another, %[1]s must use single sign-on or "+
		"a token, which the owner makes with `drawbridge tokens create`",
		vote.By, votes[i].By, vote.Person, Unmet(a.Rows[n-1].Needs, votes))
}
