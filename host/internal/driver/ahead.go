package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A lookAhead plays a paused script forward to find its later writes. The real
// run will go on from its journal, so the paused interpreter is itself the throwaway copy.
type lookAhead struct {
	*stretch
	own    config.LookAhead // its own limits
	paused sandbox.Progress
	step   journal.Step // where the real run stands
	action store.NewAction

	readings journal.Forecast
	planned  int // the readings after these lead to no row
	position journal.Position
	line     int // of the latest call

	calls, directCalls int
	room               int64
	sleepLeft          time.Duration
	polls              pollWatch
}

// A halt ends a look-ahead. It completes "the plan stops here because …".
type halt string

func (h halt) Error() string { return string(h) }

// draft makes the held calls of a step the first rows of a new action.
func (s *stretch) draft(step journal.Step, responses []bridge.Response) (*lookAhead, []guest.Answer, error) {
	a := &lookAhead{stretch: s, own: s.Config().LookAhead, step: step, calls: s.used.calls,
		room: int64(s.limits.Journal) - s.used.journal, sleepLeft: s.limits.Wall - s.used.wall}
	a.action = store.NewAction{MaxPending: s.rights.Limits.PendingActions,
		File: actions.File{ID: store.NewID("act"), RunID: s.run.ID, Caller: s.run.Caller, Target: actions.ExternalMCP, Revision: 1}}
	answers, err := a.add(responses, s.limits.ActionRows)
	if err != nil {
		return nil, nil, s.refuseHeld(context.Background(), responses, err)
	}
	for i, answer := range answers {
		if answer.Row != 0 {
			step.Entries[i].ActionID, step.Entries[i].Row = a.action.File.ID, answer.Row
		}
	}
	return a, answers, nil
}

// needsNobody reports whether the policy allows every held call, and no plan is left that they would replace.
func (s *stretch) needsNobody(responses []bridge.Response) bool {
	return (s.plan == nil || len(s.plan.Action.RowsWith(actions.Approved)) == 0) &&
		!slices.ContainsFunc(responses, func(r bridge.Response) bool { return r.Held != nil && r.Held.AllowedBy == "" })
}

// allow makes such calls an action of their own, which the script goes straight on with.
func (s *stretch) allow(ctx context.Context, step journal.Step, responses []bridge.Response) error {
	a, _, err := s.draft(step, responses)
	if err != nil {
		return err
	}
	a.action.File.Plan = &actions.Plan{Line: a.action.File.Rows[0].Line, Reason: "these rows need no review"}
	data, err := journal.Encode(append(slices.Clip(s.steps[s.saved:]), step))
	if err != nil {
		return err
	}
	action, err := s.lease.Extend(ctx, &a.action, store.Chunk{Step: s.saved, Data: data})
	if err == nil {
		s.steps, s.saved, s.forecast = append(s.steps, step), len(s.steps)+1, nil
		s.follow(ctx, action)
	}
	return err
}

// pause starts to look ahead from a step with held calls.
func (s *stretch) pause(progress sandbox.Progress, step journal.Step, responses []bridge.Response) ([]guest.Answer, error) {
	s.used.count(step)
	a, answers, err := s.draft(step, responses)
	if err != nil {
		return nil, err
	}
	s.ahead, a.paused, a.line = a, progress, a.action.File.Rows[0].Line
	if !*a.own.Enabled {
		return nil, halt("look-ahead is turned off")
	}
	progress.Meter.Allow(s.limits.CPU, a.own.Time)
	s.clock.Follow(nil)
	return answers, nil
}

// add makes a row of each held call in a batch, or of none.
func (a *lookAhead) add(responses []bridge.Response, maxRows int) ([]guest.Answer, error) {
	file := &a.action.File
	rows, records, first := file.Rows, a.action.Records, len(file.Rows)+1
	answers := make([]guest.Answer, len(responses))
	for i, response := range responses {
		entry := entryOf(response)
		answers[i] = guest.Answer{Kind: entry.Kind, Data: entry.Data, Binary: entry.Binary}
		if row := response.Held; row != nil {
			if err := row.CheckReferences(first); err != nil {
				return nil, halt("the script uses a write's result in a way that cannot be shown")
			}
			row.Batch = first
			rows, records = append(rows, *row), append(records, response.Record)
			answers[i] = guest.Answer{Kind: guest.Placeholder, Row: len(rows)}
			a.room -= int64(len(row.Arguments) + len(row.Reason) + len(row.Diff))
		}
	}
	a.used.peaks.PlanBytes = max(a.used.peaks.PlanBytes, int64(a.limits.Journal)-a.room)
	switch {
	case len(rows) > maxRows && len(rows) > a.limits.ActionRows:
		return nil, countLimit("action_rows", a.limits.ActionRows, "ask for fewer writes at once")
	case len(rows) > maxRows:
		return nil, halt(fmt.Sprintf("the look_ahead rows limit (%d) was reached", maxRows))
	case a.room < 0:
		return nil, a.journalLimit()
	case len(rows) >= first:
		a.position, a.planned = journal.Position{Row: len(rows) + 1}, len(a.readings)
	default:
		a.position.Reads++
	}
	file.Rows, a.action.Records, a.used.peaks.Rows = rows, records, max(a.used.peaks.Rows, int64(len(rows)))
	return answers, nil
}

func (a *lookAhead) sleep(d time.Duration) error {
	if a.sleepLeft -= d; a.sleepLeft < 0 || d > a.limits.Wall {
		return halt("the script would sleep past its wall limit")
	}
	a.clock.Skip(d)
	return nil
}

func (a *lookAhead) call(ctx context.Context, meter *sandbox.Meter, calls []guest.Call, ticks []journal.Tick) (_ []guest.Answer, err error) {
	if a.rights, err = a.Rights(a.run, nil); err != nil {
		return nil, err
	}
	limits := a.own
	a.line = calls[0].Line
	if len(ticks) > 0 {
		a.readings = append(a.readings, journal.Readings{At: a.position, Ticks: ticks})
		a.room -= int64(len(ticks)) * journal.TickSize
	}
	if a.calls += len(calls); a.calls > a.limits.ToolCalls {
		return nil, countLimit("tool_calls", a.limits.ToolCalls, "")
	}
	requests := make([]bridge.Request, len(calls))
	for i, call := range calls {
		asked := actions.Call{Tool: call.Tool, Arguments: call.Arguments}
		a.room -= int64(len(call.References))
		if len(call.References) > 0 && json.Unmarshal(call.References, &asked.References) != nil {
			return nil, halt("the script uses a write's result in a way that cannot be shown")
		}
		requests[i] = a.request(asked, call.Reason, call.Line)
		requests[i].LookAhead = true
		if !a.Bridge.Gated(ctx, requests[i].Caller, call.Tool) {
			a.directCalls++
		}
	}
	if a.directCalls > limits.Reads {
		return nil, halt(fmt.Sprintf("the look_ahead reads limit (%d) was reached", limits.Reads))
	}

	responses := make([]bridge.Response, len(calls))
	err = a.pass(ctx, meter, requests, responses, a.room, func(int) bool { return true })
	if err != nil && !errors.Is(err, bridge.ErrNeedsResult) {
		return nil, err
	}
	for _, response := range responses {
		a.room -= int64(len(response.Value.JSON))
		switch {
		case response.Err != nil && response.Err.Kind == tool.RateLimited:
			return nil, halt("a call was rate limited")
		case !time.Now().Before(meter.Deadline()):
			return nil, a.outOfTime()
		}
	}
	answers, addErr := a.add(responses, min(limits.Rows, a.limits.ActionRows))
	switch {
	case addErr != nil:
		return nil, addErr
	case err != nil:
		return nil, halt(err.Error())
	case a.polls.see(calls, responses):
		return nil, halt("the script polls: it repeats a read whose answer may depend on these writes")
	}
	return answers, nil
}

func (a *lookAhead) outOfTime() error {
	return halt(fmt.Sprintf("the look_ahead time limit (%s) was reached", a.own.Time))
}

// finish completes the action from how the look-ahead ended. An error is the host's own.
func (a *lookAhead) finish(exit *guest.Exit, err error) error {
	plan := actions.Plan{Line: a.line}
	limit, isLimit := errors.AsType[*sandbox.LimitError](err)
	_, isCrash := errors.AsType[*sandbox.CrashError](err)
	_, isHalt := errors.AsType[halt](err)
	switch {
	case isLimit && limit.Limit == "wall":
		plan.Reason = a.outOfTime().Error()
	case isLimit:
		plan.Reason = fmt.Sprintf("the %s limit (%s) was reached", limit.Limit, limit.Value)
	case isCrash, isHalt:
		plan.Reason = err.Error()
	case err != nil:
		return err
	case exit.How == guest.Returned:
		plan = actions.Plan{Complete: true}
	case exit.How == guest.Halted:
		plan = actions.Plan{Line: exit.Line, Reason: "the script " + exit.Message}
	default:
		plan = actions.Plan{Line: exit.Line, Reason: "the script raised " + exit.Message}
	}
	plan.Reason = clip(a.Bridge.Redact(plan.Reason), 300)
	file := &a.action.File
	if file.Plan = &plan; a.plan != nil {
		file.Replaces = a.plan.Replace(file.Rows)
	}
	a.action.Forecast, err = journal.Encode(slices.Clip(a.readings[:a.planned]))
	return err
}
