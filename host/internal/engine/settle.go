package engine

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	// maxSends is how often a row of an idempotent tool is sent before a person is asked.
	maxSends = 3
	// resendDelay is the wait before a row is sent again, for each time that it has been sent.
	resendDelay = 200 * time.Millisecond
)

// queryPrefix starts the stored SettledBy of a row that a query has settled.
const queryPrefix = "the query "

func isSettledByPerson(state actions.State) bool {
	isByHost := strings.HasPrefix(state.SettledBy, queryPrefix) || state.SettledBy == bridge.SettledByTask
	return state.SettledBy != "" && !isByHost
}

// settle finds the outcome of an unknown row, if its call became a task, or if the owner has declared its tool
// idempotent or queryable. Otherwise it leaves the row for a person.
func (a *attempt) settle(ctx context.Context, ledger *store.Ledger) error {
	if ledger.Row.Task != "" {
		if err := a.settleByTask(ctx, ledger); err != nil || ledger.Row.Status != actions.Unknown {
			return err
		}
	}
	rule := a.bridge.Rule(a.plan.Action.Rows[ledger.Number-1].Tool)
	sends := ledger.Row.Attempts
	switch {
	case rule.Idempotent != nil && sends < maxSends:
		if err := sleep(ctx, time.Duration(sends)*resendDelay); err != nil {
			return err
		}
		return a.send(ctx, ledger)
	case rule.Queryable != nil:
		return a.settleByQuery(ctx, ledger, rule.Queryable.Tool)
	}
	return nil
}

// settleByTask fails while the task goes on, so that the run gives up its place and is tried again later.
func (a *attempt) settleByTask(ctx context.Context, ledger *store.Ledger) error {
	request, err := a.approvedRequest(ledger)
	if err != nil {
		return err
	}
	return a.bridge.AwaitTask(ctx, request, a.approvalOf(ledger), ledger.Row.Task)
}

func (a *attempt) settleByQuery(ctx context.Context, ledger *store.Ledger, queryTool string) error {
	action, n := a.plan.Action, ledger.Number
	request, err := a.approvedRequest(ledger)
	if err != nil {
		return err
	}
	settlement, err := a.bridge.Query(ctx, request, action.Rows[n-1], ledger.Row.FinishedAt)
	if settlement == nil { // the query cannot tell
		return err
	}

	settlement.Row = n
	settlement.ByQuery = true
	settledBy := queryPrefix + queryTool
	action.States[n-1] = ledger.Row.State
	if err := action.Settle(*settlement, settledBy); err != nil {
		return err
	}
	settled := action.States[n-1]
	return ledger.Settle(ctx, settled, audit.Record{
		Event:    audit.Settlement,
		Outcome:  string(settled.Status),
		Actor:    a.run.Caller.Name,
		Tenant:   a.run.Caller.Tenant,
		Reason:   "settled by " + settledBy,
		RunID:    a.run.ID,
		ActionID: action.ID,
		Rows:     strconv.Itoa(n),
		Digest:   action.Digest,
		Tool:     request.Tool,
	})
}
