package actions

import (
	"cmp"
	"context"
	"errors"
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
	// and would take these arguments from this caller. An [ErrUnavailable] says that it cannot tell for now.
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
	id, err := h.actionID(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	action, problem, err = h.load(ctx, request.Caller, id)
	if err != nil {
		return nil, nil, err
	}

	if action.Status() == StatusPending && waiting.Err() == nil {
		h.Store.AwaitDecision(waiting, id)
		action, problem, err = h.load(ctx, request.Caller, id)
		if err != nil {
			return nil, nil, err
		}
	}
	if action.Status() == StatusPending {
		return action, problem, nil
	}
	return action, problem, h.Targets[action.Target].Continue(ctx, action)
}

// actionID returns the action that a request names, or else the one that its rows are stored as.
func (h *Handler) actionID(ctx context.Context, request Request) (string, error) {
	hasID := request.ActionID != ""
	hasRows := len(request.Rows) > 0
	if hasID == hasRows {
		return "", Errorf(ErrInvalid, "give either action_id, or rows with an idempotency_key")
	}
	if hasID {
		return request.ActionID, nil
	}
	return h.submit(ctx, request)
}

func (h *Handler) target(name string) (Target, error) {
	if target := h.Targets[name]; target != nil {
		return target, nil
	}
	names := slices.Sorted(maps.Keys(h.Targets))
	return nil, Errorf(ErrInvalid, "there is no target %q; use %s", name, strings.Join(names, " or "))
}

// load returns an action, and why one of its rows would be refused at present, if one would.
func (h *Handler) load(ctx context.Context, caller Caller, id string) (action *Action, problem, err error) {
	action, err = h.Store.Load(ctx, caller, id)
	if err != nil {
		return nil, nil, err
	}
	target, err := h.target(action.Target)
	if err != nil {
		return nil, nil, err
	}
	return action, findProblem(ctx, target, caller, action), nil
}

// checkTime bounds a check that is only advice: a silent server must not use up the wait.
const checkTime = 3 * time.Second

// findProblem returns why the first open row that would be refused at present would be. It may miss one, since it is
// only advice: every row is checked when it is claimed.
func findProblem(ctx context.Context, target Target, caller Caller, action *Action) error {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	for i, row := range action.Rows {
		if !action.States[i].isOpen() || row.Abridged != nil {
			continue
		}
		current, err := target.Check(ctx, caller, row)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return fmt.Errorf("row %d: %w", i+1, err)
		case current.ToolDigest != row.ToolDigest:
			return fmt.Errorf("row %d: the definition or destination of %s has changed", i+1, row.Tool)
		}
	}
	return nil
}

// submit stores a request's rows as an action, unless its idempotency key already names one.
func (h *Handler) submit(ctx context.Context, request Request) (id string, _ error) {
	if request.IdempotencyKey == "" {
		return "", Errorf(ErrInvalid,
			"rows need an idempotency_key, so that repeating the request cannot repeat the calls")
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

	id, err = h.Store.Submitted(ctx, request)
	if err != nil || id != "" {
		return id, err
	}
	checked, err := checkRows(ctx, target, request)
	if err != nil {
		return "", err
	}
	return h.Store.Submit(ctx, request, checked)
}

// checkRows returns a request's rows as they should be stored, each in a batch of its own.
func checkRows(ctx context.Context, target Target, request Request) ([]Row, error) {
	rows := make([]Row, len(request.Rows))
	for i, given := range request.Rows {
		checked, err := target.Check(ctx, request.Caller, Row{
			Call:   Call{Tool: given.Tool, Arguments: given.Arguments},
			Reason: strings.ToValidUTF8(given.Reason, "\ufffd"),
			Batch:  i + 1,
		})
		if errors.Is(err, ErrUnavailable) {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
		if err != nil {
			return nil, Errorf(ErrInvalid, "row %d: %w", i+1, err)
		}
		rows[i] = checked
	}
	return rows, nil
}
