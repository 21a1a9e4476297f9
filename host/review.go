package host

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// An ActionSummary is an action in a list.
type ActionSummary = store.ActionSummary

// Actions lists actions, newest first.
func (s *Session) Actions(ctx context.Context, filter Filter) ([]ActionSummary, error) {
	return s.host.store.Actions(ctx, s.scope(), filter, nil)
}

// Action returns an action with every row, and the results of those that have run.
func (s *Session) Action(ctx context.Context, id string) (*actions.Action, error) {
	return s.host.store.Action(ctx, s.scope(), id, true)
}

// Export returns the newest revision of an action's Arrow file. Its SHA-256 is the action's digest.
func (s *Session) Export(ctx context.Context, id string) ([]byte, error) {
	return s.host.store.Export(ctx, s.scope(), id)
}

// Decide approves, skips or rejects rows, and sends nothing. Once no row is pending, the
// run is ready for [Host.Serve] or [Session.Resume].
func (s *Session) Decide(ctx context.Context, id string, d actions.Decision) (*actions.Action, error) {
	d.Reason = s.host.bridge.Redact(d.Reason)
	return s.change(ctx, id, func(a *actions.Action, by actions.Vote) (store.Change, error) {
		record := audit.Record{Event: audit.Decision, Outcome: string(d.Outcome()), Reason: d.Reason}
		if d.Approve {
			record.Reason = optionsOf(d)
		}
		rows, err := a.Decide(d, by)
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

// Edit checks the arguments as it would a script's, and stores a new revision. The row stays pending.
func (s *Session) Edit(ctx context.Context, id string, edit Edit) (*actions.Action, error) {
	h := s.host
	h.reloadIfEdited()
	reviewer, err := s.reviewer()
	if err != nil {
		return nil, err
	}
	seen, err := reviewer.Action(ctx, id)
	if err == nil {
		err = h.now().people.mayDecide(reviewer.name, seen.Caller)
	}
	if err != nil {
		return nil, err
	}
	row, err := seen.Edited(edit.Row, edit.Arguments, reviewer.name)
	if err != nil {
		return nil, err
	}
	if err := h.Usable(); err != nil {
		return nil, err
	}
	checked := h.check(ctx, h.now().people.callerOf(store.Run{Caller: seen.Caller}), row)
	switch {
	case checked.Unavailable:
		return nil, actions.Errorf(ErrUnavailable, "%w", checked.Err)
	case checked.Err != nil:
		return nil, actions.Errorf(ErrInvalid, "%w", checked.Err)
	case checked.Held.ToolDigest != row.ToolDigest:
		return nil, actions.Errorf(ErrConflict, "the definition or destination of %s has changed, so this row can no longer run", row.Tool)
	}
	row.Needs, row.Diff = checked.Held.Needs, checked.Held.Diff // the new arguments may need more
	return s.change(ctx, id, func(a *actions.Action, by actions.Vote) (store.Change, error) {
		if a.Digest != seen.Digest {
			return store.Change{}, store.ErrRowChanged
		}
		file, err := a.Revise(edit.Row, row, edit.Digest, by.At)
		return store.Change{Rows: actions.RowSet{edit.Row}, File: file, Record: audit.Record{Event: audit.Decision, Outcome: "edited",
			Tool: row.Tool, Arguments: checked.Record.Arguments, ArgumentsDigest: checked.Record.ArgumentsDigest}}, err
	})
}

// Settle records what really became of a row whose outcome is unknown. The script then goes on with that.
func (s *Session) Settle(ctx context.Context, id string, settlement actions.Settlement) (*actions.Action, error) {
	h := s.host
	settlement.ByQuery = false
	if limit := h.now().HighestLimits().Result; len(settlement.Result) > int(limit) {
		return nil, actions.Errorf(ErrInvalid, "the result is over the result limit (%s)", limit)
	}
	if settlement.Note = h.bridge.Redact(settlement.Note); json.Valid(settlement.Result) {
		settlement.Result = h.bridge.RedactJSON(settlement.Result)
	}
	return s.change(ctx, id, func(a *actions.Action, by actions.Vote) (store.Change, error) {
		if err := a.Settle(settlement, by.By); err != nil {
			return store.Change{}, err
		}
		n := settlement.Row
		return store.Change{Rows: actions.RowSet{n},
			Record: audit.Record{Event: audit.Settlement, Outcome: string(a.States[n-1].Status), Tool: a.Rows[n-1].Tool, Reason: settlement.Note}}, nil
	})
}

// change is the one way by which a person changes an action.
func (s *Session) change(ctx context.Context, id string, apply func(a *actions.Action, by actions.Vote) (store.Change, error)) (*actions.Action, error) {
	h := s.host
	h.reloadIfEdited()
	reviewer, err := s.reviewer()
	if err != nil {
		return nil, err
	}
	action, err := h.store.Change(ctx, reviewer.scope(), id, func(a *actions.Action, now time.Time) (store.Change, error) {
		var fault error
		people := reviewer.people().strictly(&fault)
		refusal := people.mayDecide(reviewer.name, a.Caller)
		vote := people.prepareVote(a, reviewer.vote(now))
		if err := cmp.Or(fault, refusal); err != nil {
			return store.Change{}, err
		}
		change, err := apply(a, vote)
		change.Record = reviewer.signed(change.Record)
		return change, err
	})
	if err != nil {
		return nil, err
	}
	return action, nil
}
