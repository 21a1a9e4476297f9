package review

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A mutation changes an action in memory, given the reviewer's vote, and returns what is to be stored.
type mutation func(action *actions.Action, vote actions.Vote) (store.Change, error)

// change is the one way by which a person changes an action. Once no row is pending, the store makes the run ready.
func (s *Service) change(ctx context.Context, actor auth.Actor, id string, mutate mutation) (*actions.Action, error) {
	reviewer, err := actor.Reviewer()
	if err != nil {
		return nil, err
	}
	apply := func(action *actions.Action, now time.Time) (store.Change, error) {
		vote, err := reviewer.Vote(action, now)
		if err != nil {
			return store.Change{}, err
		}
		change, err := mutate(action, vote)
		change.Record = reviewer.Sign(change.Record)
		return change, err
	}
	action, err := s.Store.Change(ctx, reviewer.Scope(), id, apply)
	if err != nil {
		return nil, err
	}
	return action, nil
}

// Decide approves, skips or rejects rows.
func (s *Service) Decide(ctx context.Context, actor auth.Actor, id string, d actions.Decision) (*actions.Action, error) {
	d.Reason = s.Bridge.Redact(d.Reason)
	record := audit.Record{Event: audit.Decision, Outcome: string(d.Outcome()), Reason: d.Reason}
	if d.Approve {
		record.Reason = optionsOf(d)
	}
	return s.change(ctx, actor, id, func(action *actions.Action, vote actions.Vote) (store.Change, error) {
		rows, err := action.Decide(d, vote)
		return store.Change{Rows: rows, Record: record}, err
	})
}

// optionsOf says, for the audit log, what an approval allows besides its rows.
func optionsOf(approval actions.Decision) string {
	var options []string
	if approval.KeepGoing {
		options = append(options, "keep going after a failed row")
	}
	if approval.AsShown {
		options = append(options, "as shown, without reading again")
	}
	return strings.Join(options, "; ")
}

// An Edit gives a pending row other arguments.
type Edit struct {
	Row int
	// Digest is that of the revision that the reviewer saw.
	Digest    string
	Arguments json.RawMessage
}

// Edit checks new arguments as a script's would be, and stores a new revision of the action. The row stays pending.
func (s *Service) Edit(ctx context.Context, actor auth.Actor, id string, edit Edit) (*actions.Action, error) {
	reviewer, err := actor.Reviewer()
	if err != nil {
		return nil, err
	}
	seen, err := s.Action(ctx, reviewer, id)
	if err != nil {
		return nil, err
	}
	if err := reviewer.MayDecide(seen.Caller); err != nil {
		return nil, err
	}
	row, err := seen.Edited(edit.Row, edit.Arguments, reviewer.Name())
	if err != nil {
		return nil, err
	}

	if row.Fingerprint() == seen.Rows[edit.Row-1].Fingerprint() && edit.Digest == seen.Digest {
		return seen, nil // a row that is saved as it is keeps its votes
	}

	// The check may wait for a server, so it comes before the transaction.
	checked, err := s.checkEdited(ctx, seen, row)
	if err != nil {
		return nil, err
	}
	row.Needs = checked.Held.Needs // the new arguments may need more approvers
	row.Diff = checked.Held.Diff
	row.Request = checked.Held.Request
	effects, err := s.effectsAfterEdit(ctx, seen, edit.Row, row)
	if err != nil {
		return nil, err
	}
	record := audit.Record{
		Event:           audit.Decision,
		Outcome:         "edited",
		Tool:            row.Tool,
		Arguments:       checked.Record.Arguments,
		ArgumentsDigest: checked.Record.ArgumentsDigest,
	}
	return s.change(ctx, actor, id, func(action *actions.Action, vote actions.Vote) (store.Change, error) {
		if action.Digest != seen.Digest {
			return store.Change{}, store.ErrRowChanged
		}
		file, err := action.Revise(edit.Row, row, edit.Digest, vote.At)
		return store.Change{Rows: actions.RowSet{edit.Row}, File: file, Record: record, Effects: effects}, err
	})
}

// checkEdited passes an edited row through the gate, as whoever asked for the action.
func (s *Service) checkEdited(ctx context.Context, action *actions.Action, row actions.Row) (bridge.Response, error) {
	current := s.Settings.Current()
	if current.Unusable != nil {
		return bridge.Response{}, current.Unusable
	}
	checked := s.Bridge.Check(ctx, current.Request(current.People.Asker(action), row))
	switch {
	case checked.Unavailable:
		return checked, actions.Errorf(actions.ErrUnavailable, "%w", checked.Err)
	case checked.Err != nil:
		return checked, actions.Errorf(actions.ErrInvalid, "%w", checked.Err)
	case checked.Held.ToolDigest != row.ToolDigest:
		return checked, actions.Errorf(actions.ErrConflict,
			"the definition or destination of %s has changed, so this row can no longer run", row.Tool)
	}
	return checked, nil
}

// Settle records what really became of a row whose outcome is unknown.
func (s *Service) Settle(
	ctx context.Context, actor auth.Actor, id string, settlement actions.Settlement,
) (*actions.Action, error) {
	if limit := s.Settings.Current().HighestLimits().Result; len(settlement.Result) > int(limit) {
		return nil, actions.Errorf(actions.ErrInvalid, "the result is over the result limit (%s)", limit)
	}
	settlement.ByQuery = false // only the engine may say so
	settlement.Note = s.Bridge.Redact(settlement.Note)
	if json.Valid(settlement.Result) {
		settlement.Result = s.Bridge.RedactJSON(settlement.Result)
	}

	return s.change(ctx, actor, id, func(action *actions.Action, vote actions.Vote) (store.Change, error) {
		if err := action.Settle(settlement, vote.By); err != nil {
			return store.Change{}, err
		}
		n := settlement.Row
		record := audit.Record{
			Event:   audit.Settlement,
			Outcome: string(action.States[n-1].Status),
			Tool:    action.Rows[n-1].Tool,
			Reason:  settlement.Note,
		}
		return store.Change{Rows: actions.RowSet{n}, Record: record}, nil
	})
}
