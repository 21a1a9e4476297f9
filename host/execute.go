package host

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// ExecuteAction submits rows that have no script, or names an action. It waits
// for a decision as long as the request says, and then for the run until ctx ends.
// It cannot approve, and repeating it repeats nothing. The request's Caller is ignored.
func (s *Session) ExecuteAction(ctx context.Context, request actions.Request) (*Report, error) {
	h := s.host
	caller, err := s.caller()
	if err != nil {
		return nil, err
	}
	size, limits := 0, h.now().people.holding(caller.Name, caller.Credential).limits(caller.Name)
	for _, row := range request.Rows {
		size += len(row.Tool) + len(row.Arguments) + len(row.Reason)
	}
	switch {
	case len(request.Rows) > limits.ActionRows:
		return nil, &sandbox.LimitError{Limit: "action_rows", Value: strconv.Itoa(limits.ActionRows), Advice: "send fewer rows at once"}
	case size > int(limits.Journal):
		return nil, sandbox.SizeLimit("journal", int64(limits.Journal), "send fewer or smaller rows at once")
	}
	e := &execution{Host: h, caller: caller}
	request.Caller = actions.Caller{Name: caller.Name, Tenant: caller.Tenant}
	handler := actions.Handler{Store: e, Targets: map[string]actions.Target{actions.ExternalMCP: e}}
	action, problem, err := handler.Execute(ctx, request)
	if err != nil && e.records != nil {
		err = h.store.Refuse(ctx, e.records, err)
	}
	if err != nil {
		return nil, err
	}
	report, err := s.await(ctx, action.RunID, waiting{until: stopped, actionID: action.ID})
	if err == nil && problem != nil && report.Status == AwaitingApproval && report.Action != nil && report.Action.ID == action.ID {
		report.Warning = "As things stand, this would be refused even if approved: " + problem.Error()
	}
	return report, err
}

// check asks the bridge what it would do with a row.
func (h *Host) check(ctx context.Context, caller tool.Caller, row actions.Row) bridge.Response {
	return h.bridge.Check(ctx, h.request(caller, row))
}

func (h *Host) request(caller tool.Caller, row actions.Row) bridge.Request {
	limits := h.now().people.holding(caller.Name, caller.Credential).limits(caller.Name)
	return bridge.Request{Call: row.Call, Caller: caller, Reason: row.Reason, Timeout: limits.CallTimeout, MaxResult: int64(limits.Result)}
}

// An execution is the store and the external_mcp target of one execute_action request.
type execution struct {
	*Host
	caller tool.Caller
	// records are for new rows that have been checked, and are not yet stored.
	records []audit.Record
}

func (e *execution) Check(ctx context.Context, _ actions.Caller, row actions.Row) (actions.Row, error) {
	response := e.check(ctx, e.caller, row)
	if isNew := row.ToolDigest == ""; isNew {
		e.records = append(e.records, response.Record)
	}
	if response.Err == nil && row.ToolDigest == "" { // a new row counts as a call does
		response.Err = e.bridge.Count(e.caller, row.Tool)
	}
	if response.Unavailable {
		return row, actions.Errorf(ErrUnavailable, "%w", response.Err)
	}
	if response.Err != nil {
		return row, response.Err
	}
	response.Held.Batch = row.Batch
	return *response.Held, nil
}

func (e *execution) Continue(ctx context.Context, action *actions.Action) error {
	r, err := e.store.Run(ctx, store.Scope{}, action.RunID)
	if err != nil || r.Status != Running || r.Deaths >= run.MaxDeaths {
		return err
	}
	_ = e.queue.resume(r.ID, r.Caller.Name) // the wait that follows reports any failure
	return nil
}

func (e *execution) Load(ctx context.Context, caller actions.Caller, id string) (*actions.Action, error) {
	return e.store.Outline(ctx, store.Scope{OneTenant: true, Tenant: caller.Tenant, Caller: caller.Name}, id, store.Outline)
}

func (e *execution) run(request actions.Request) (store.Run, error) {
	text := fmt.Appendf(nil, "rows for %q", request.Target)
	for _, row := range request.Rows {
		text = append(text, row.Fingerprint()...)
	}
	return e.newRun(e.caller, request.IdempotencyKey, text)
}

func (e *execution) Submitted(ctx context.Context, request actions.Request) (string, error) {
	run, err := e.run(request)
	if err == nil {
		run.ID, err = e.store.Original(ctx, run)
	}
	if err != nil || run.ID == "" {
		return "", err
	}
	run, err = e.store.Run(ctx, store.Scope{}, run.ID)
	return run.ActionID, err
}

func (e *execution) Submit(ctx context.Context, request actions.Request, checked []actions.Row) (string, error) {
	run, err := e.run(request)
	if err != nil {
		return "", err
	}
	run.Reason = e.records[0].Reason
	id, err := e.store.Submit(ctx, run, &store.NewAction{Records: e.records, MaxPending: run.Limits.PendingActions,
		File: actions.File{ID: store.NewID("act"), RunID: run.ID, Caller: run.Caller, Target: request.Target, Revision: 1, Rows: checked}})
	if err == nil || errors.Is(err, ErrConflict) {
		e.records = nil
	}
	return id, err
}

func (e *execution) AwaitDecision(ctx context.Context, id string) {
	for runID := e.store.RunOf(ctx, id); ; {
		changed := e.store.Changes(runID)
		// The load that follows meets any error again.
		if pending, _ := e.store.Pending(ctx, id); !pending || !e.queue.pause(ctx, changed) {
			return
		}
	}
}
