package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// maxAttempts is how often a row of an idempotent tool is sent before a person is asked.
const maxAttempts = 3

// byQuery starts the name of whatever settles a row and is no person.
const byQuery = "the query "

// These stop a run until a person has acted.
var (
	errUnsettled = errors.New("a row's outcome is unknown")
	errReopened  = errors.New("a row has lost its approval")
)

// reopen returns errReopened if some of the plan's rows lack the approvals that they had, or have been reopened and
// decided again since this attempt read them. Otherwise it returns nil.
func (s *attempt) reopen(ctx context.Context) error {
	var fault error
	known := map[string][]actions.Vote{} // nearly all rows have the same votes
	anyPending, err := s.lease.Reopen(ctx, s.run.ActionID, func(votes []actions.Vote) []actions.Vote {
		key := fmt.Sprint(votes)
		if _, asked := known[key]; !asked {
			rights, err := s.Rights(s.run, votes)
			known[key], fault = rights.Votes, cmp.Or(fault, err)
		}
		if fault != nil {
			return votes
		}
		return known[key]
	})
	if err = cmp.Or(err, fault); err != nil {
		return err
	}
	now, err := s.lease.Action(ctx, s.run.ActionID, store.Brief)
	if err != nil {
		return err
	}
	sameDecision := func(a, b actions.State) bool { return a.DecidedAt.Equal(b.DecidedAt) && a.DecidedBy == b.DecidedBy }
	if anyPending || !slices.EqualFunc(now.States, s.plan.Action.States, sameDecision) {
		return errReopened
	}
	return nil
}

// results keeps each that it has read. The journal limit bounds them.
func (s *attempt) results(ctx context.Context) actions.Results {
	read := map[int]*actions.Result{}
	return func(n int) (*actions.Result, error) {
		if err := context.Cause(ctx); err != nil || read[n] != nil {
			return read[n], err
		}
		// What one person has typed in is not the result that the reviewers approved the use of.
		if state := s.plan.Action.States[n-1]; state.Status != actions.Succeeded || state.SettledBy != "" && !strings.HasPrefix(state.SettledBy, byQuery) {
			return nil, fmt.Errorf("row %d has no result", n)
		}
		row, err := s.Store.Row(ctx, s.run.ActionID, n)
		if err == nil {
			read[n] = &actions.Result{JSON: row.Result}
		}
		return read[n], err
	}
}

func answerOf(row store.Row, full bool) guest.Answer {
	switch {
	case row.Status == actions.Skipped:
		return guest.Answer{Kind: guest.Skipped}
	case row.Status == actions.Rejected:
		return guest.Answer{Kind: string(tool.Rejected), Data: []byte(row.Note)}
	case row.Status == actions.Succeeded && row.Result == nil && row.ErrorKind == "":
		return guest.Answer{Kind: guest.Omitted, Data: []byte(row.Note)}
	case row.Status != actions.Succeeded || row.Result == nil:
		return guest.Answer{Kind: string(cmp.Or(row.ErrorKind, tool.Failed)), Data: []byte(row.Note)}
	}
	value := tool.Value{JSON: row.Result, Binary: row.Binary, Envelope: row.Envelope}
	if full {
		value = value.Full()
	}
	return guest.Answer{Kind: guest.Value, Data: value.JSON, Binary: value.Binary, HasMore: value.Envelope.HasMore}
}

// outcome returns a row once it is final, and does what it takes to make it so.
func (s *attempt) outcome(ctx context.Context, actionID string, n int) (store.Row, error) {
	if actionID != s.run.ActionID {
		return s.Store.Row(ctx, actionID, n)
	}
	action := s.plan.Action
	chunk, err := s.unsaved()
	ledger := &store.Ledger{Lease: s.lease, Action: action, Number: n, Row: store.Row{State: action.States[n-1]}, Journal: chunk}
	if err == nil && ledger.Row.Status != actions.Approved {
		ledger.Row, err = s.Store.Row(ctx, actionID, n)
	}
	if err == nil {
		err = s.carryOut(ctx, ledger)
	}
	if chunk.Data != nil && ledger.Journal.Data == nil {
		s.markSaved()
	}
	if err != nil {
		return store.Row{}, err
	}
	action.States[n-1] = ledger.Row.State
	action.States[n-1].Result = nil
	s.plan.Pass(n)
	return ledger.Row, nil
}

func (s *attempt) carryOut(ctx context.Context, ledger *store.Ledger) (err error) {
	for {
		before := ledger.Row.State
		switch before.Status {
		case actions.Succeeded, actions.Failed, actions.Rejected, actions.Skipped, actions.Lapsed:
			return nil
		case actions.Expired:
			return failure{store.Expiry(s.run)}
		case actions.Pending:
			return errReopened
		case actions.Approved:
			err = s.send(ctx, ledger)
			if errors.Is(err, bridge.ErrReleased) && ledger.Row.Status == actions.Approved {
				err = s.send(ctx, ledger) // a new session may be all that it takes
			}
		case actions.Unknown:
			err = s.settle(ctx, ledger)
		default:
			return fmt.Errorf("row %d is %s: %w", ledger.Number, before.Status, store.ErrRowChanged)
		}
		if errors.Is(err, store.ErrRowChanged) { // it has expired, or a person has settled it
			err = ledger.Reload(ctx)
		}
		switch {
		case err != nil:
			return err
		case ledger.Row.Status != before.Status || ledger.Row.Attempts != before.Attempts:
		case before.Status == actions.Unknown:
			return errUnsettled
		default: // another row may have been reopened
			return cmp.Or(s.reopen(ctx), fmt.Errorf("row %d could not be claimed: %w", ledger.Number, store.ErrRowChanged))
		}
	}
}

// filled returns the request for a row as it was approved, whatever the script passed.
func (s *attempt) filled(ledger *store.Ledger) (_ bridge.Request, err error) {
	s.Follow()
	if s.rights, err = s.Rights(s.run, ledger.Row.Votes); err != nil {
		return bridge.Request{}, err
	}
	row := s.plan.Action.Rows[ledger.Number-1]
	call, err := row.Fill(s.plan.Results, s.plan.MaxFill)
	request := s.request(call, row.Reason, row.Line)
	request.Timeout = s.rights.Limits.CallTimeout // a run that asked for less must not make a write's outcome unknown
	return request, err
}

func (s *attempt) send(ctx context.Context, ledger *store.Ledger) error {
	request, err := s.filled(ledger)
	if err != nil {
		return err
	}
	if ledger.Row.Status == actions.Approved && len(s.rights.Votes) < len(ledger.Row.Votes) {
		if err := s.reopen(ctx); err != nil {
			return err
		}
	}
	began, peaks := time.Now(), &s.used.peaks
	peaks.WaitMS, peaks.Rows = max(peaks.WaitMS, began.Sub(s.plan.Action.CreatedAt).Milliseconds()), max(peaks.Rows, int64(len(s.plan.Action.Rows)))
	outcome, err := s.Bridge.Execute(ctx, request, bridge.Approval{
		ActionID: s.run.ActionID, Digest: ledger.Row.Digest, Number: ledger.Number, Row: s.plan.Action.Rows[ledger.Number-1],
		Votes:  s.rights.Votes,
		Ledger: ledger, Resend: ledger.Row.Status == actions.Unknown, ResumedAt: s.resumed,
		WasTurnedAway: ledger.Row.TurnedAway,
	})
	s.used.note(request.Arguments, outcome.Value.JSON, time.Since(began))
	return err
}

// settle uses what the owner has declared of an unknown row's tool, if anything.
func (s *attempt) settle(ctx context.Context, ledger *store.Ledger) error {
	n, action := ledger.Number, s.plan.Action
	rule := s.Bridge.Rule(action.Rows[n-1].Tool)
	if rule.Idempotent != nil && ledger.Row.Attempts < maxAttempts {
		if err := sleep(ctx, time.Duration(ledger.Row.Attempts)*200*time.Millisecond); err != nil {
			return err
		}
		return s.send(ctx, ledger)
	}
	if rule.Queryable == nil {
		return nil
	}
	request, err := s.filled(ledger)
	if err != nil {
		return err
	}
	settlement, err := s.Bridge.Query(ctx, request, action.Rows[n-1], ledger.Row.FinishedAt)
	if settlement == nil {
		return err
	}
	by := byQuery + rule.Queryable.Tool
	settlement.Row, settlement.ByQuery, action.States[n-1] = n, true, ledger.Row.State
	if err := action.Settle(*settlement, by); err != nil {
		return err
	}
	return ledger.Settle(ctx, action.States[n-1], audit.Record{
		Event: audit.Settlement, Outcome: string(action.States[n-1].Status), Actor: s.run.Caller.Name, Tenant: s.run.Caller.Tenant, Reason: "settled by " + by,
		RunID: s.run.ID, ActionID: action.ID, Rows: strconv.Itoa(n), Digest: action.Digest, Tool: request.Tool,
	})
}

// runRows carries out an action that has no script. Its result has an item for each row that was reached.
func (s *attempt) runRows(ctx context.Context) (sandbox.Result, error) {
	var items [][]byte
	exit, room := &guest.Exit{How: guest.Returned}, int(s.limits.Output)
	for n := s.plan.Next(); n != 0; n = s.plan.Next() {
		row, err := s.outcome(ctx, s.run.ActionID, n)
		if err != nil {
			return sandbox.Result{}, err
		}
		item := []byte("null")
		if row.Result != nil {
			if item, room = row.Result, room-len(row.Result); room < 0 {
				item = []byte(`"(over the output limit)"`)
			}
		}
		items = append(items, item)
		if s.plan.Void() != "" {
			exit.How, exit.Message = guest.Raised, fmt.Sprintf("row %d did not succeed: %s", n, row.Note)
		}
	}
	exit.Result = slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	return sandbox.Result{Exit: exit}, nil
}
