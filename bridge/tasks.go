package bridge

import (
	"context"
	"errors"
	"strconv"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// ErrTaskPending matches an error from [Bridge.AwaitTask] which says that asking again later may give the outcome.
var ErrTaskPending = errors.New("the task has not ended")

// SettledByTask is the SettledBy of a row that [Bridge.AwaitTask] has settled.
const SettledByTask = "asking for its task"

// AwaitTask asks what has become of the task that an unknown row's call started, for as long as a call may take. It
// never calls the tool. It records the outcome if the server gives one, and otherwise leaves the row unknown.
func (b *Bridge) AwaitTask(ctx context.Context, request Request, approval Approval, task string) error {
	p := &passage{Request: request, approval: &approval, task: task}
	response, err := b.pass(ctx, p)
	if err != nil {
		return err
	}

	failure := response.Err
	status := actions.Succeeded
	switch {
	case failure == nil, p.sent && failure.Fate == tool.Done:
	case p.sent && failure.Fate == tool.Declined:
		status = actions.Failed
	case p.listErr != nil || failure.MayEnd:
		return actions.Errorf(ErrTaskPending, "row %d is a task at its server, whose outcome is not known yet: %w",
			approval.Number, failure)
	default:
		return nil
	}

	record := response.Record
	record.Event = audit.Settlement
	record.Outcome = string(status)
	record.Reason = "settled by " + SettledByTask
	record.ActionID = approval.ActionID
	record.Rows = strconv.Itoa(approval.Number)
	record.Digest = approval.Digest
	outcome := outcomeOf(status, response)
	outcome.SettledBy = SettledByTask
	return approval.Ledger.Record(context.WithoutCancel(ctx), outcome, record)
}

// askForTask takes the place of sending, for a row that has been sent. Another destination would know nothing of it.
func askForTask(ctx context.Context, p *passage) Response {
	if p.entry.Digest != p.approval.Row.ToolDigest {
		return Response{Err: refusal(tool.Failed, "%s has changed since it was called", p.Tool)}
	}
	return p.await(ctx, func(ctx context.Context) (tool.Value, *tool.Error) {
		return p.entry.Source.AwaitTask(ctx, p.task)
	})
}
