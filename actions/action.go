// Package actions is about calls that need approval: the Arrow rows that a person
// reviews, the decisions on them, and the states that a row passes through.
//
// It stores nothing and sends nothing. Rows are numbered from 1. A decision applies to all its rows or to none, an
// approval names the digest of the rows that were reviewed, and a row changes state only as [RowStatus.MayBecome]
// allows. A [Follower] is the only link from a script's call to an approved row.
//
// An [Action], a [Follower] and a [Result] are not safe for concurrent use: each belongs to whoever loaded or made it.
// A [Handler] is as safe as its store and targets.
package actions

import (
	"encoding/json"
	"time"
)

// A Caller is who asked for an action.
type Caller struct {
	Name, Tenant string
}

// A Call is a tool call as a plan holds it.
type Call struct {
	Tool string `json:"tool_name"`
	// Arguments is exact JSON text, with null at each place that a reference fills.
	Arguments  json.RawMessage `json:"arguments"`
	References []Reference     `json:"references,omitempty"`
}

// A Row is one call that needs approval.
type Row struct {
	Call
	// Reason is the agent's claim about why.
	Reason string
	// Line is the script's line, or 0.
	Line int
	// Batch is the number of the first of the rows that were asked for together.
	Batch int
	// Requires are earlier rows whose results the script checks before it asks for this one.
	Requires []int
	// Class is the tool's safety class.
	Class string
	// ToolDigest covers the tool's definition and destination.
	ToolDigest string
	// EffectKey identifies the effect, and stays the same if the row is sent again.
	EffectKey string
	// KeyPlace says where the key is added to the call, such as "argument request_id", if anywhere.
	KeyPlace string
	// AllowedBy names the owner's rule that lets the row run with no review, if one does.
	AllowedBy string
	// Needs are the owner's rules on who must approve it. With none, any one reviewer can.
	Needs []Need
	// Diff is what the call would change, if its source can tell.
	Diff string
	// Request is the method and URL that the call becomes, if its source is an OpenAPI service.
	Request string
	// Account names the account that the call will use, if someone has signed in to its source.
	Account string
	// Edit is set if a reviewer changed the arguments.
	Edit *Edit
	// Change is set if the action replaces another.
	Change *Change
	// Abridged is set only in an outline, for a row that is not there in full.
	Abridged *Abridgement
}

// An Edit records what a row was before a reviewer changed it.
type Edit struct {
	By string `json:"by"`
	// Original is what the script asks for. The row's own Call is what is sent.
	Original Call `json:"original"`
}

// asked returns the call that the script is expected to make.
func (r *Row) asked() Call {
	if r.Edit != nil {
		return r.Edit.Original
	}
	return r.Call
}

// A File is the content of one revision of an action: what an approval names.
type File struct {
	ID       string
	RunID    string
	Caller   Caller
	Target   string
	Revision int
	Plan     *Plan     // nil if there is no script
	Replaces *Replaced // nil unless an earlier plan turned out wrong
	Rows     []Row
}

// A State is what has become of a row.
type State struct {
	Status RowStatus
	// Note is the reviewer's reason for rejecting or skipping the row, or why the row did not succeed.
	Note string

	// Votes are its approvals so far. It stays pending until they meet its needs.
	Votes     []Vote
	DecidedBy string
	DecidedAt time.Time
	// Digest is that of the revision which the reviewer saw.
	Digest string
	// KeepGoing says that the plan stands even if this row fails.
	KeepGoing bool
	// AsShown says that the row was approved on the reads that its plan was made from, which are not made again.
	AsShown bool

	// TurnedAway says that its server has refused it once before any tool, so that it was approved again.
	TurnedAway bool

	Attempts              int
	StartedAt, FinishedAt time.Time
	SettledBy             string
	// Task is the handle of the task that its call has become at its server, if any.
	Task string
	// Result is the JSON value of a row that succeeded. A store may leave it out.
	Result json.RawMessage

	// Repeats names a row of another action with the same call, which is open or was recently decided.
	Repeats *Repeat
}

// TaskWarning returns what someone must know before they settle an unknown row whose call became a task, or "".
func (s State) TaskWarning() string {
	if s.Task == "" {
		return ""
	}
	return "This call became a task, which its server may still finish. While the run is running, the host keeps " +
		"asking for the outcome. Settle the row yourself only once the task has ended."
}

// isOpen reports whether the row may still be sent, and has not been claimed.
func (s State) isOpen() bool { return s.Status == Pending || s.Status == Approved }

// A Repeat is an earlier row with the same tool and arguments.
type Repeat struct {
	ActionID string    `json:"action_id"`
	Row      int       `json:"row"`
	Status   RowStatus `json:"status"`
}

// An Action is the newest revision of a file, with the state of each of its rows.
type Action struct {
	File
	Digest               string
	CreatedAt, ExpiresAt time.Time
	States               []State
}

// Status follows from the rows.
func (a *Action) Status() Status { return StatusOf(a.counts()) }

func (a *Action) counts() map[RowStatus]int {
	counts := map[RowStatus]int{}
	for _, state := range a.States {
		counts[state.Status]++
	}
	return counts
}

// RowsWith returns the numbers of the rows that have a status.
func (a *Action) RowsWith(status RowStatus) (rows RowSet) {
	for i, state := range a.States {
		if state.Status == status {
			rows = append(rows, i+1)
		}
	}
	return rows
}
