package bridge

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// ErrReleased matches an error from [Bridge.Execute] which says that the row was claimed, provably reached no tool,
// and is approved again.
var ErrReleased = errors.New("the call reached no tool")

// A Ledger stores the claim and the outcome of one row, durably.
type Ledger interface {
	// Claim takes the row for sending. It succeeds only if the row is approved (or, for a resend, unknown).
	// If several claims of a row race, only one succeeds.
	Claim(ctx context.Context, call actions.Call) error
	// NoteTask stores the handle of the task that a claimed row's call has become. If that fails, the row may have to
	// be settled by a person.
	NoteTask(ctx context.Context, handle string)
	// Record stores an outcome together with its audit record.
	Record(ctx context.Context, outcome Outcome, record audit.Record) error
	// Release undoes this ledger's own claim of an approved row, and stores the audit record of why.
	// turnedAway says that the call reached its server, which refused its session or credentials.
	Release(ctx context.Context, record audit.Record, turnedAway bool) error
}

// An Approval is an approved row, and where to claim it.
type Approval struct {
	ActionID, Digest string
	Number           int
	Row              actions.Row
	// Votes are the row's votes from reviewers who still have the right to approve it.
	Votes  []actions.Vote
	Ledger Ledger
	// Resend says that the row was sent before, and its outcome is unknown.
	Resend bool
	// WasTurnedAway says that the row has already reached its server once, and was refused before any tool ran.
	WasTurnedAway bool
	// ResumedAt is when the wait for approval ended. The tool is checked against
	// a definition that was fetched after it.
	ResumedAt time.Time
}

// An Outcome is what became of an attempt to send a row.
type Outcome struct {
	// Status is Succeeded, Failed, Unknown or Lapsed.
	Status actions.RowStatus
	// The script gets Err, or else Value.
	Value tool.Value
	Err   *tool.Error
	// Omitted is why a call that succeeded has no Value. It is not given as an Err, since a script would answer an
	// error with a retry.
	Omitted string
	// SettledBy is [SettledByTask] if the outcome is that of a row which was unknown.
	SettledBy string
}

// checkCovers returns why the approval does not cover a call to the tool as it is now, or nil if it does.
func (a *Approval) checkCovers(entry *catalog.Entry, verdict policy.Verdict) *tool.Error {
	if entry.Name != a.Row.Tool || entry.Digest != a.Row.ToolDigest {
		return refusal(tool.Failed,
			"%s was not called: %s changed after it was put up for review", entry.Name, whatChanged(entry, a.Row))
	}
	if a.Resend && entry.Rule.Idempotent == nil {
		return refusal(tool.Failed, "%s is not declared idempotent, so it is never sent twice", entry.Name)
	}
	if verdict.Effect == policy.Allow {
		return nil
	}
	if lack := actions.Unmet(verdict.Needs, a.Votes); lack != "" {
		return refusal(tool.AccessDenied,
			"%s was not called: under the rules and rights as they are now, %s", entry.Name, lack)
	}
	return nil
}

// whatChanged says why a row's digest is no longer its tool's.
func whatChanged(entry *catalog.Entry, row actions.Row) string {
	if row.Account != "" || entry.Source.Account.ID != "" {
		return "its account, definition or destination"
	}
	return "its definition or destination"
}

// Execute checks an approved row again, claims it, sends it once and records the
// outcome. The request's call must be the row's, with its references filled.
func (b *Bridge) Execute(ctx context.Context, request Request, approval Approval) (Outcome, error) {
	p := &passage{Request: request, approval: &approval, effectKey: approval.Row.EffectKey}
	response, err := b.pass(ctx, p)
	if err != nil {
		return Outcome{}, err
	}

	// Neither an interruption nor a server that is down for a while is a reason to give up an approval.
	if !p.sent && ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	if p.listErr != nil {
		return Outcome{}, fmt.Errorf("%w. Its approval stands until it expires", response.Err)
	}

	record := response.Record
	record.ActionID = approval.ActionID
	record.Rows = strconv.Itoa(approval.Number)
	record.Digest = approval.Digest

	status := statusAfter(p, response.Err)
	if status == actions.Approved {
		return Outcome{}, release(ctx, approval.Ledger, record, response.Err.TurnedAway)
	}
	outcome := outcomeOf(status, response)
	if approval.Resend && !p.sent {
		return outcome, nil // the row is still unknown, so there is nothing to record
	}

	record.Event = audit.Execution
	record.Outcome = string(status)
	if err := approval.Ledger.Record(context.WithoutCancel(ctx), outcome, record); err != nil {
		return outcome, err
	}
	if response.Err == nil {
		b.shapes.learn(ctx, p, response.Value)
	}
	return outcome, nil
}

// statusAfter returns the status that a row has after its passage. The row is approved again only if it was claimed
// and provably reached no tool.
func statusAfter(p *passage, failure *tool.Error) actions.RowStatus {
	switch {
	case failure == nil, failure.Fate == tool.Done:
		return actions.Succeeded
	case p.approval.Resend: // the failure of a resend says nothing of the first attempt
		return actions.Unknown
	case !p.sent:
		return actions.Lapsed
	case failure.TurnedAway && p.approval.WasTurnedAway: // turned away twice: the call may be ending the sessions
		return actions.Unknown
	case failure.Fate == tool.NotSent:
		return actions.Approved
	case failure.Fate == tool.Uncertain:
		return actions.Unknown
	}
	return actions.Failed
}

func outcomeOf(status actions.RowStatus, response Response) Outcome {
	if status == actions.Succeeded && response.Err != nil {
		return Outcome{Status: status, Omitted: response.Err.Message}
	}
	return Outcome{Status: status, Value: response.Value, Err: response.Err}
}

// release undoes a row's claim, so that the row is approved again. It audits the call as refused, since no tool ran.
// It always returns an error, which matches [ErrReleased] if the claim was undone.
func release(ctx context.Context, ledger Ledger, record audit.Record, turnedAway bool) error {
	record.Outcome = audit.Refused
	if err := ledger.Release(context.WithoutCancel(ctx), record, turnedAway); err != nil {
		return err
	}
	return actions.Errorf(ErrReleased, "%s was not called: %s. Its approval stands until it expires",
		record.Tool, record.Error)
}
