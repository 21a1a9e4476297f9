package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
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

// A Ledger keeps the fate of one row, durably.
type Ledger interface {
	// Claim takes the row for sending. It succeeds only if the row is approved
	// (or, for a resend, unknown), and then for one caller alone.
	Claim(ctx context.Context, call actions.Call) error
	// Record stores an outcome together with its audit record.
	Record(ctx context.Context, outcome Outcome, record audit.Record) error
	// Release undoes this ledger's own claim of an approved row, and stores the audit record of why.
	// turnedAway says that the call did reach its server.
	Release(ctx context.Context, record audit.Record, turnedAway bool) error
}

// An Approval is an approved row, and where to claim it.
type Approval struct {
	ActionID, Digest string
	Number           int
	Row              actions.Row
	// Votes are the row's approvals by those who still have the right.
	Votes  []actions.Vote
	Ledger Ledger
	// Resend says that the row was sent before, and its outcome is unknown.
	Resend bool
	// WasTurnedAway says that the row has already reached its server once, and was refused before any tool.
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
	// Omitted is why a call that succeeded has no Value. That is no Err, which a script would answer with a retry.
	Omitted string
}

func (a *Approval) covers(entry *catalog.Entry, verdict policy.Verdict) *tool.Error {
	switch lack := actions.Unmet(verdict.Needs, a.Votes); {
	case entry.Name != a.Row.Tool || entry.Digest != a.Row.ToolDigest:
		return refusal(tool.Failed, "%s was not called: its definition or destination changed after it was put up for review", entry.Name)
	case a.Resend && entry.Rule.Idempotent == nil:
		return refusal(tool.Failed, "%s is not declared idempotent, so it is never sent twice", entry.Name)
	case verdict.Effect != policy.Allow && lack != "":
		return refusal(tool.AccessDenied, "%s was not called: under the rules and rights as they are now, %s", entry.Name, lack)
	}
	return nil
}

// Execute checks an approved row again, claims it, sends it once and records the
// outcome. The request's call must be the row's, with its references filled.
func (b *Bridge) Execute(ctx context.Context, request Request, approval Approval) (Outcome, error) {
	p := &passage{Request: request, approval: &approval, key: approval.Row.EffectKey}
	response, err := b.pass(ctx, p)
	if err == nil && !p.sent {
		err = context.Cause(ctx) // being interrupted is no reason to give up an approval
	}
	if err == nil && p.unlisted != nil { // nor is a server that is down for now
		err = fmt.Errorf("%w. Its approval stands until it expires", response.Err)
	}
	if err != nil {
		return Outcome{}, err
	}
	record := response.Record
	record.ActionID, record.Rows, record.Digest = approval.ActionID, strconv.Itoa(approval.Number), approval.Digest
	outcome := Outcome{Value: response.Value, Err: response.Err}
	switch {
	case response.Err == nil:
		outcome.Status = actions.Succeeded
	case response.Err.Fate == tool.Done:
		outcome = Outcome{Status: actions.Succeeded, Omitted: response.Err.Message}
	case approval.Resend: // a failure now says nothing of the first attempt
		outcome.Status = actions.Unknown
	case !p.sent:
		outcome.Status = actions.Lapsed
	case response.Err.TurnedAway && approval.WasTurnedAway: // the call itself may be what ends each session
		outcome.Status = actions.Unknown
	case response.Err.Fate == tool.NotSent:
		return Outcome{}, release(ctx, approval.Ledger, record, response.Err.TurnedAway)
	case response.Err.Fate == tool.Uncertain:
		outcome.Status = actions.Unknown
	default:
		outcome.Status = actions.Failed
	}
	if approval.Resend && !p.sent {
		return outcome, nil // nothing happened
	}
	record.Event, record.Outcome = audit.Execution, string(outcome.Status)
	if err = approval.Ledger.Record(context.WithoutCancel(ctx), outcome, record); err == nil && response.Err == nil {
		b.shapes.learn(ctx, p, response.Value)
	}
	return outcome, err
}

// release gives a claimed row its approval back. Its record is of a refused call, since nothing was executed.
func release(ctx context.Context, ledger Ledger, record audit.Record, turnedAway bool) error {
	record.Outcome = audit.Refused
	if err := ledger.Release(context.WithoutCancel(ctx), record, turnedAway); err != nil {
		return err
	}
	return actions.Errorf(ErrReleased, "%s was not called: %s. Its approval stands until it expires",
		record.Tool, record.Error)
}

// Query asks a queryable tool's query whether a write took effect. write is the
// call as it was sent, and lost is when its answer was given up on. The result is
// nil if a person has to settle the row.
func (b *Bridge) Query(ctx context.Context, write Request, row actions.Row, lost time.Time) (*actions.Settlement, error) {
	query := b.Rule(write.Tool).Queryable
	// Another destination would truthfully say no.
	if now := b.Check(ctx, write).Held; query == nil || now == nil || now.ToolDigest != row.ToolDigest {
		return nil, nil
	}
	arguments := map[string]any{}
	for name, value := range query.Arguments {
		arguments[name] = value
		if value == "$key" {
			arguments[name] = row.EffectKey
		} else if path, ok := strings.CutPrefix(value, "$arguments."); ok {
			found := lookup(write.Arguments, path)
			if found == nil {
				return nil, nil
			}
			arguments[name] = found
		}
	}
	read := write
	pieces := strings.SplitN(write.Tool, ":", 3)
	read.Tool, read.Reason = pieces[0]+":"+pieces[1]+":"+query.Tool, "find out whether "+write.Tool+" took effect"
	var err error
	if read.Arguments, err = json.Marshal(arguments); err != nil {
		return nil, err
	}

	for conclusive := lost.Add(cmp.Or(query.After, 10*time.Second)); ; {
		wait := time.Until(conclusive)
		response, err := b.Call(ctx, read)
		switch answer := string(lookup(response.Value.JSON, query.Happened)); {
		case answer == "true" && query.Result != "":
			return &actions.Settlement{Succeeded: true, Result: lookup(response.Value.JSON, query.Result)}, nil
		case answer == "true":
			return &actions.Settlement{Succeeded: true}, nil
		case answer != "false":
			return nil, err
		case wait <= 0:
			return &actions.Settlement{Note: fmt.Sprintf("%s answered that %s is false", query.Tool, query.Happened)}, nil
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func lookup(value json.RawMessage, dotted string) json.RawMessage {
	var path []any
	for name := range strings.SplitSeq(dotted, ".") {
		path = append(path, name)
	}
	return actions.Lookup(value, path)
}
