package runner

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/report"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// ExecuteAction submits rows that have no script, or names an action. It waits for a decision as long as the request
// says, and then for the run until ctx ends.
func (s *Service) ExecuteAction(ctx context.Context, actor auth.Actor, request actions.Request) (*report.Report, error) {
	caller, err := s.Settings.Caller(actor)
	if err != nil {
		return nil, err
	}
	if err := checkSize(request.Rows, s.Settings.People().LimitsOf(caller)); err != nil {
		return nil, err
	}

	request.Caller = actions.Caller{Name: caller.Name, Tenant: caller.Tenant}
	e := &execution{service: s, caller: caller}
	handler := actions.Handler{Store: e, Targets: map[string]actions.Target{actions.ExternalMCP: e}}
	action, problem, err := handler.Execute(ctx, request)
	if err != nil && e.unstored != nil {
		err = s.Store.Refuse(ctx, e.unstored, err)
	}
	if err != nil {
		return nil, err
	}

	outcome, err := s.wait(ctx, actor, action.RunID, waitOptions{until: hasStopped, actionID: action.ID})
	if err != nil {
		return nil, err
	}
	isStillPending := outcome.Status == run.AwaitingApproval && outcome.Action != nil && outcome.Action.ID == action.ID
	if problem != nil && isStillPending {
		outcome.Warning = "As things stand, this would be refused even if approved: " + problem.Error()
	}
	return outcome, nil
}

func checkSize(rows []actions.Row, limits config.Limits) error {
	if len(rows) > limits.ActionRows {
		return &sandbox.LimitError{
			Limit:  "action_rows",
			Value:  strconv.Itoa(limits.ActionRows),
			Advice: "send fewer rows at once",
		}
	}
	size := 0
	for _, row := range rows {
		size += len(row.Tool) + len(row.Arguments) + len(row.Reason)
	}
	if size > int(limits.Journal) {
		return sandbox.SizeLimit("journal", int64(limits.Journal), "send fewer or smaller rows at once")
	}
	return nil
}

// An execution is the [actions.Store] and the external_mcp [actions.Target] of one execute_action request.
type execution struct {
	service *Service
	caller  tool.Caller
	// unstored has the audit records of new rows that have been checked, and are not yet stored.
	unstored []audit.Record
}

// Check implements [actions.Target].
func (e *execution) Check(ctx context.Context, _ actions.Caller, row actions.Row) (actions.Row, error) {
	s := e.service
	response := s.Bridge.Check(ctx, s.Settings.Current().Request(e.caller, row))
	isNew := row.ToolDigest == ""
	if isNew {
		e.unstored = append(e.unstored, response.Record)
	}
	if isNew && response.Err == nil { // a new row counts against the rate limits as a call does
		response.Err = s.Bridge.CountRow(e.caller, row.Tool)
	}
	if response.Unavailable {
		return row, actions.Errorf(actions.ErrUnavailable, "%w", response.Err)
	}
	if response.Err != nil {
		return row, response.Err
	}
	response.Held.Batch = row.Batch
	return *response.Held, nil
}

// Continue implements [actions.Target].
func (e *execution) Continue(ctx context.Context, action *actions.Action) error {
	r, err := e.service.Store.Run(ctx, store.Scope{}, action.RunID)
	if err != nil {
		return err
	}
	if r.Status == run.Running && r.Deaths < run.MaxDeaths {
		_ = e.service.Engine.Resume(r.ID, r.Caller.Name) // the wait that follows reports any failure
	}
	return nil
}

// Load implements [actions.Store].
func (e *execution) Load(ctx context.Context, caller actions.Caller, id string) (*actions.Action, error) {
	own := store.Scope{OneTenant: true, Tenant: caller.Tenant, Caller: caller.Name}
	return e.service.Store.Outline(ctx, own, id, store.Outline)
}

// newRun returns the run that stands for a request's rows.
func (e *execution) newRun(request actions.Request) (store.Run, error) {
	text := fmt.Appendf(nil, "rows for %q", request.Target)
	for _, row := range request.Rows {
		text = append(text, row.Fingerprint()...)
	}
	return e.service.newRun(e.caller, request.IdempotencyKey, text)
}

// Submitted implements [actions.Store].
func (e *execution) Submitted(ctx context.Context, request actions.Request) (string, error) {
	repeat, err := e.newRun(request)
	if err != nil {
		return "", err
	}
	originalID, err := e.service.Store.Original(ctx, repeat)
	if err != nil || originalID == "" {
		return "", err
	}
	original, err := e.service.Store.Run(ctx, store.Scope{}, originalID)
	return original.ActionID, err
}

// Submit implements [actions.Store].
func (e *execution) Submit(ctx context.Context, request actions.Request, checked []actions.Row) (string, error) {
	r, err := e.newRun(request)
	if err != nil {
		return "", err
	}
	r.Reason = e.unstored[0].Reason
	effects, err := e.service.Settings.Reader(e.caller, r.ID).Work(ctx, checked, nil)
	if err != nil {
		return "", err
	}
	id, err := e.service.Store.Submit(ctx, r, &store.NewAction{
		Effects:    effects,
		Records:    e.unstored,
		MaxPending: r.Limits.PendingActions,
		File: actions.File{
			ID:       store.NewID("act"),
			RunID:    r.ID,
			Caller:   r.Caller,
			Target:   request.Target,
			Revision: 1,
			Rows:     checked,
		},
	})
	if err == nil || errors.Is(err, actions.ErrConflict) {
		e.unstored = nil
	}
	return id, err
}

// AwaitDecision implements [actions.Store].
func (e *execution) AwaitDecision(ctx context.Context, id string) {
	s := e.service
	runID := s.Store.RunOf(ctx, id)
	for {
		changed := s.Store.Changes(runID)
		isPending, _ := s.Store.Pending(ctx, id) // the load that follows meets any error again
		if !isPending || !s.Engine.Wait(ctx, changed) {
			return
		}
	}
}
