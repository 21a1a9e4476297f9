package actions

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// ExternalMCP is the default target: the tools behind the bridge.
const ExternalMCP = "external_mcp"

// A Target is somewhere that approved rows can go.
type Target interface {
	// Check returns the row as it should be stored, if its tool exists, is gated,
	// and would take these arguments from this caller.
	Check(ctx context.Context, caller Caller, row Row) (Row, error)
	// Continue starts a decided action on its way, unless it already is. The target
	// checks each row again as it claims it, and sends none twice.
	Continue(ctx context.Context, action *Action) error
}

// A Store keeps actions for a [Handler].
type Store interface {
	// Load returns one of the caller's actions, checked against its digest.
	Load(ctx context.Context, caller Caller, id string) (*Action, error)
	// Submitted returns the id of the action that the caller made with this key,
	// or "". It is an error if that action was made from other rows.
	Submitted(ctx context.Context, request Request) (id string, err error)
	// Submit stores the request's rows as a new action, unless Submitted now has one.
	Submit(ctx context.Context, request Request, checked []Row) (id string, err error)
	// AwaitDecision returns when no row of the action is pending, or ctx ends.
	AwaitDecision(ctx context.Context, id string)
}

// A Request names an action, or gives the rows of a new one. It cannot approve.
type Request struct {
	Caller   Caller
	ActionID string

	// Only Tool, Arguments and Reason are read from each of Rows.
	Rows           []Row
	Target         string // ExternalMCP if empty
	IdempotencyKey string // required with Rows

	// Wait is how long to wait for a decision.
	Wait time.Duration
}

// A Handler carries out execute_action.
type Handler struct {
	Store   Store
	Targets map[string]Target
}

// Execute stores or loads an action, waits a while for its decision, and hands
// it to its target once it has one. Repeating a request repeats nothing.
//
// problem, if not nil, is why a row of the action would be refused at present.
func (h *Handler) Execute(ctx context.Context, request Request) (action *Action, problem, err error) {
	waiting, cancel := context.WithTimeout(ctx, request.Wait)
	defer cancel()
	id := request.ActionID
	switch {
	case (id == "") == (len(request.Rows) == 0):
		return nil, nil, Errorf(ErrInvalid, "give either action_id, or rows with an idempotency_key")
	case id == "":
		if id, err = h.submit(ctx, request); err != nil {
			return nil, nil, err
		}
	}
	if action, problem, err = h.load(ctx, request.Caller, id); err != nil {
		return nil, nil, err
	}
	if action.Status() == StatusPending && waiting.Err() == nil {
		h.Store.AwaitDecision(waiting, id)
		if action, problem, err = h.load(ctx, request.Caller, id); err != nil {
			return nil, nil, err
		}
	}
	if action.Status() != StatusPending {
		err = h.Targets[action.Target].Continue(ctx, action)
	}
	return action, problem, err
}

func (h *Handler) target(name string) (Target, error) {
	if target := h.Targets[name]; target != nil {
		return target, nil
	}
	return nil, Errorf(ErrInvalid, "there is no target %q; use %s", name, strings.Join(slices.Sorted(maps.Keys(h.Targets)), " or "))
}

// checkTime bounds a check that is only advice: a silent server must not use up the wait.
const checkTime = 3 * time.Second

func (h *Handler) load(ctx context.Context, caller Caller, id string) (action *Action, problem, err error) {
	if action, err = h.Store.Load(ctx, caller, id); err != nil {
		return nil, nil, err
	}
	target, err := h.target(action.Target)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	for i, row := range action.Rows {
		status := action.States[i].Status
		if status != Pending && status != Approved || row.Abridged != nil { // the claim checks every row
			continue
		}
		now, err := target.Check(ctx, caller, row)
		switch {
		case ctx.Err() != nil:
			return action, nil, nil
		case err != nil:
			return action, fmt.Errorf("row %d: %w", i+1, err), nil
		case now.ToolDigest != row.ToolDigest:
			return action, fmt.Errorf("row %d: the definition or destination of %s has changed", i+1, row.Tool), nil
		}
	}
	return action, nil, nil
}

func (h *Handler) submit(ctx context.Context, request Request) (string, error) {
	if request.IdempotencyKey == "" {
		return "", Errorf(ErrInvalid, "rows need an idempotency_key, so that repeating the request cannot repeat the calls")
	}
	request.Target = cmp.Or(request.Target, ExternalMCP)
	target, err := h.target(request.Target)
	if err != nil {
		return "", err
	}
	for i, row := range request.Rows {
		if err := CheckArguments(row.Arguments); err != nil {
			return "", Errorf(ErrInvalid, "row %d: %w", i+1, err)
		}
	}
	if id, err := h.Store.Submitted(ctx, request); id != "" || err != nil {
		return id, err
	}
	checked := make([]Row, len(request.Rows))
	for i, given := range request.Rows {
		row := Row{Call: Call{Tool: given.Tool, Arguments: given.Arguments}, Reason: strings.ToValidUTF8(given.Reason, "\ufffd"), Batch: i + 1}
		if checked[i], err = target.Check(ctx, request.Caller, row); err != nil {
			return "", Errorf(ErrInvalid, "row %d: %w", i+1, err)
		}
	}
	return h.Store.Submit(ctx, request, checked)
}
