package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// These stop a run until a person has acted.
var (
	errUnsettled = errors.New("a row's outcome is unknown")
	errReopened  = errors.New("a row has lost its approval")
)

// carryOutRow returns row n of an action once it has an outcome, and sends it if that is what it takes.
func (a *attempt) carryOutRow(ctx context.Context, actionID string, n int) (store.Row, error) {
	if actionID != a.run.ActionID { // every row of an earlier action is final
		return a.store.Row(ctx, actionID, n)
	}
	ledger, err := a.ledgerOf(ctx, n)
	if err != nil {
		return store.Row{}, err
	}

	hadUnsavedSteps := ledger.Journal.Data != nil
	err = a.advanceRow(ctx, ledger)
	if hadUnsavedSteps && ledger.Journal.Data == nil { // the row's claim has stored them
		a.markSaved()
	}
	if err != nil {
		return store.Row{}, err
	}

	state := ledger.Row.State
	state.Result = nil // the plan reads a result back from the store when a later row needs it
	a.plan.Action.States[n-1] = state
	a.plan.Pass(n)
	return ledger.Row, nil
}

// ledgerOf returns what records the claim and the outcome of the plan's row n.
func (a *attempt) ledgerOf(ctx context.Context, n int) (*store.Ledger, error) {
	unsaved, err := a.unsaved()
	if err != nil {
		return nil, err
	}
	action := a.plan.Action
	row := store.Row{State: action.States[n-1]}
	if row.Status != actions.Approved { // an approved row has no result to read, and its claim checks it again
		if row, err = a.store.Row(ctx, action.ID, n); err != nil {
			return nil, err
		}
	}
	return &store.Ledger{Lease: a.lease, Action: action, Number: n, Row: row, Journal: unsaved}, nil
}

// advanceRow moves a row on, one status at a time, until it has an outcome or needs a person.
func (a *attempt) advanceRow(ctx context.Context, ledger *store.Ledger) error {
	for {
		before := ledger.Row.State
		var err error
		switch before.Status {
		case actions.Succeeded, actions.Failed, actions.Rejected, actions.Skipped, actions.Lapsed:
			return nil
		case actions.Expired:
			return failure{store.Expiry(a.run)}
		case actions.Pending:
			return errReopened
		case actions.Approved:
			err = a.sendApproved(ctx, ledger)
		case actions.Unknown:
			err = a.settle(ctx, ledger)
		default:
			return fmt.Errorf("row %d is %s: %w", ledger.Number, before.Status, store.ErrRowChanged)
		}
		if errors.Is(err, store.ErrRowChanged) { // it has expired, or a person has settled it
			err = ledger.Reload(ctx)
		}
		if err != nil {
			return err
		}

		hasMoved := ledger.Row.Status != before.Status || ledger.Row.Attempts != before.Attempts
		if !hasMoved {
			return a.whyStuck(ctx, ledger)
		}
	}
}

// whyStuck returns the error for a row that could not be moved on.
func (a *attempt) whyStuck(ctx context.Context, ledger *store.Ledger) error {
	if ledger.Row.Status == actions.Unknown {
		return errUnsettled
	}
	if err := a.checkApprovals(ctx); err != nil { // no row can be claimed while another has been reopened
		return err
	}
	return fmt.Errorf("row %d could not be claimed: %w", ledger.Number, store.ErrRowChanged)
}

// sendApproved tries a second time if the first call provably reached no tool, since a new session may be all that
// it takes.
func (a *attempt) sendApproved(ctx context.Context, ledger *store.Ledger) error {
	err := a.send(ctx, ledger)
	if errors.Is(err, bridge.ErrReleased) && ledger.Row.Status == actions.Approved {
		return a.send(ctx, ledger)
	}
	return err
}

// send has the bridge check a row again, claim it, send it and record its outcome.
func (a *attempt) send(ctx context.Context, ledger *store.Ledger) error {
	request, err := a.approvedRequest(ledger)
	if err != nil {
		return err
	}
	hasLostVotes := len(a.rights.Votes) < len(ledger.Row.Votes)
	if hasLostVotes && ledger.Row.Status == actions.Approved {
		if err := a.checkApprovals(ctx); err != nil {
			return err
		}
	}
	if ledger.Row.Status == actions.Approved {
		if err := a.checkEffect(ctx, ledger.Number); err != nil {
			return err
		}
	}

	action := a.plan.Action
	began := time.Now()
	a.used.noteWait(began.Sub(action.CreatedAt))
	a.used.noteRows(len(action.Rows))
	outcome, err := a.bridge.Execute(ctx, request, a.approvalOf(ledger))
	a.noteCall(request.Call, outcome.Value.JSON, time.Since(began))
	return err
}

func (a *attempt) approvalOf(ledger *store.Ledger) bridge.Approval {
	return bridge.Approval{
		ActionID:      a.plan.Action.ID,
		Digest:        ledger.Row.Digest,
		Number:        ledger.Number,
		Row:           a.plan.Action.Rows[ledger.Number-1],
		Votes:         a.rights.Votes,
		Ledger:        ledger,
		Resend:        ledger.Row.Status == actions.Unknown,
		ResumedAt:     a.began,
		WasTurnedAway: ledger.Row.TurnedAway,
	}
}

// approvedRequest returns the request for a row as it was approved, whatever the script passed. It is made under the
// config and the rights of this moment.
func (a *attempt) approvedRequest(ledger *store.Ledger) (bridge.Request, error) {
	a.settings.ReloadIfEdited()
	if err := a.updateRights(ledger.Row.Votes); err != nil {
		return bridge.Request{}, err
	}
	row := a.plan.Action.Rows[ledger.Number-1]
	call, err := row.Fill(a.plan.Results, a.plan.MaxFill)
	if err != nil {
		return bridge.Request{}, err
	}
	request := a.request(call, row.Reason, row.Line)
	// A run that asked for less time must not make a write's outcome unknown.
	request.Timeout = a.rights.Limits.CallTimeout
	request.IsTimeoutFirm = false
	return request, nil
}

// checkApprovals makes those of the plan's rows pending again whose votes no longer count. It returns errReopened if
// any row is pending, or has been decided anew since this attempt read it.
func (a *attempt) checkApprovals(ctx context.Context) error {
	var fault error
	known := map[string][]actions.Vote{} // nearly all rows have the same votes
	standing := func(votes []actions.Vote) []actions.Vote {
		key := fmt.Sprint(votes)
		if _, isKnown := known[key]; !isKnown {
			rights, err := a.settings.People().RightsOf(a.run, votes)
			known[key] = rights.Votes
			fault = cmp.Or(fault, err)
		}
		if fault != nil { // an outage takes no vote away
			return votes
		}
		return known[key]
	}
	anyPending, err := a.lease.Reopen(ctx, a.run.ActionID, standing)
	if err := cmp.Or(err, fault); err != nil {
		return err
	}

	stored, err := a.lease.Action(ctx, a.run.ActionID, store.Brief)
	if err != nil {
		return err
	}
	sameDecision := func(x, y actions.State) bool { return x.DecidedAt.Equal(y.DecidedAt) && x.DecidedBy == y.DecidedBy }
	if anyPending || !slices.EqualFunc(stored.States, a.plan.Action.States, sameDecision) {
		return errReopened
	}
	return nil
}

// rowResults returns what reads the results of the plan's rows, for the references in later ones. It keeps each result
// that it has read, which the journal limit bounds.
func (a *attempt) rowResults(ctx context.Context) actions.Results {
	read := map[int]*actions.Result{}
	return func(n int) (*actions.Result, error) {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if result := read[n]; result != nil {
			return result, nil
		}
		// What one person has typed in is not the result that the reviewers approved the use of.
		if state := a.plan.Action.States[n-1]; state.Status != actions.Succeeded || isSettledByPerson(state) {
			return nil, fmt.Errorf("row %d has no result", n)
		}
		row, err := a.store.Row(ctx, a.run.ActionID, n)
		if err != nil {
			return nil, err
		}
		read[n] = &actions.Result{JSON: row.Result}
		return read[n], nil
	}
}

// answerOf returns what a script gets for a row that has its outcome. isFull says that it asked for the whole result.
func answerOf(row store.Row, isFull bool) guest.Answer {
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
	if isFull {
		value = value.Full()
	}
	return guest.Answer{Kind: guest.Value, Data: value.JSON, Binary: value.Binary, HasMore: value.Envelope.HasMore}
}

// runRows carries out an action that has no script. Its result has an item for each row that was reached.
func (a *attempt) runRows(ctx context.Context) (sandbox.Result, error) {
	exit := &guest.Exit{How: guest.Returned}
	room := int(a.limits.Output)
	var items [][]byte
	for n := a.plan.Next(); n != 0; n = a.plan.Next() {
		row, err := a.carryOutRow(ctx, a.run.ActionID, n)
		if err != nil {
			return sandbox.Result{}, err
		}
		room -= len(row.Result)
		switch {
		case row.Result == nil:
			items = append(items, []byte("null"))
		case room < 0:
			items = append(items, []byte(`"(over the output limit)"`))
		default:
			items = append(items, row.Result)
		}
		if a.plan.VoidReason() != "" {
			exit.How = guest.Raised
			exit.Message = fmt.Sprintf("row %d did not succeed: %s", n, row.Note)
		}
	}
	exit.Result = slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	return sandbox.Result{Exit: exit}, nil
}
