package engine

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
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A lookAhead is one trial, which plays a paused script forward to find its later writes. It sends no write.
// The real run will go on from its journal, so the interpreter is thrown away afterwards.
type lookAhead struct {
	*pause
	draft       draft
	assumptions assumptions

	ownClock journal.Clock
	// expected are the readings of an earlier look-ahead, which this one repeats so that its calls can be the same.
	expected map[journal.Position][]journal.Tick
	seen     journal.Forecast
	planned  int // the batches that it has seen after these lead to no row
	at       journal.Position
	line     int // of the latest call

	callCount, readCount int
	occurrences          map[string]int  // of each call so far
	shapeSent            map[string]bool // by tool
	sleepLeft            time.Duration
	polls                pollWatch

	// These are set when it has ended.
	newPlan   actions.Plan
	proposals []string
}

// A halt ends a look-ahead.
type halt struct {
	// reason completes "the plan stops here because …".
	reason string
	advice string
}

func (h halt) Error() string { return h.reason }

var errUnshowable = halt{
	"the script uses a write's result in a way that cannot be shown",
	"Pass on a field of the result as it is, or take it out with split or a simple pattern",
}

// begin answers the calls at which the real run paused. The script then goes on as a look-ahead.
func (a *lookAhead) begin(ctx context.Context, meter *sandbox.Meter) ([]guest.Answer, error) {
	answers, err := a.add(ctx, a.calls, a.responses, a.limits.ActionRows)
	if err != nil {
		return nil, err
	}
	a.line = a.draft.rows[0].Line
	meter.Allow(a.limits.CPU, time.Until(a.deadline))
	return answers, nil
}

// add makes a row of each held call in a batch, or of none, and answers the calls.
func (a *lookAhead) add(
	ctx context.Context, calls []guest.Call, responses []bridge.Response, maxRows int,
) ([]guest.Answer, error) {
	numbers, err := a.draft.add(calls, responses, maxRows)
	if err != nil {
		return nil, err
	}
	answers := make([]guest.Answer, len(responses))
	for i, response := range responses {
		entry := entryOf(response)
		switch {
		case response.Held != nil:
			answers[i] = guest.Answer{Kind: guest.Placeholder, Row: numbers[i], Data: a.shapeOnce(ctx, calls[i].Tool)}
		case calls[i].UsesSkipped:
			answers[i] = guest.Answer{Kind: guest.Skipped}
		case response.Unanswered:
			answers[i] = guest.Answer{Kind: guest.Unknown, Data: a.shapeOnce(ctx, calls[i].Tool)}
		default:
			answers[i] = guest.Answer{Kind: entry.Kind, Data: entry.Data, Binary: entry.Binary}
		}
	}
	if slices.Max(numbers) > 0 {
		a.at, a.planned = journal.Position{Row: len(a.draft.rows) + 1}, len(a.seen)
	} else {
		a.at.Reads++
	}
	a.ownClock.Follow(a.expected[a.at])
	return answers, nil
}

// shapeOnce returns the shape of a tool's results the first time that it is asked for.
func (a *lookAhead) shapeOnce(ctx context.Context, name string) []byte {
	if a.shapeSent[name] {
		return nil
	}
	a.shapeSent[name] = true
	return a.Bridge.ResultShape(ctx, a.rights.Caller, name)
}

func (a *lookAhead) sleep(d time.Duration) error {
	a.sleepLeft -= d
	if a.sleepLeft < 0 || d > a.limits.Wall {
		return halt{"the script would sleep past its wall limit", "Sleep less"}
	}
	a.ownClock.Skip(d)
	return nil
}

func foresightOf(call guest.Call) guest.Foresight {
	if call.Foresight == nil {
		return guest.Foresight{}
	}
	return *call.Foresight
}

// call answers a batch: each write becomes a row, and each read is made if it can be.
func (a *lookAhead) call(ctx context.Context, meter *sandbox.Meter, calls []guest.Call) (_ []guest.Answer, err error) {
	if a.rights, err = a.Rights(a.run, nil); err != nil {
		return nil, err
	}
	a.line = calls[0].Line
	for _, call := range calls {
		a.takeGuesses(foresightOf(call).Guesses)
	}
	a.callCount += len(calls)
	if a.callCount > a.limits.ToolCalls {
		return nil, countLimit("tool_calls", a.limits.ToolCalls, "")
	}
	responses, err := a.respond(ctx, meter, calls)
	if err != nil {
		return nil, err
	}
	for i, response := range responses {
		a.draft.room -= int64(len(response.Value.JSON))
		switch {
		case response.Err != nil && response.Err.Kind == tool.RateLimited:
			return nil, halt{"a call was rate limited", "Make fewer calls in one script"}
		case !time.Now().Before(meter.Deadline()):
			return nil, a.outOfTime()
		case response.Err != nil && response.Err.Fate == tool.Declined && foresightOf(calls[i]).Affected:
			responses[i] = bridge.Response{Unanswered: true} // what it asks for may exist once the writes have run
		}
	}
	a.record(calls, responses)
	answers, err := a.add(ctx, calls, responses, min(a.own.Rows, a.limits.ActionRows))
	if err != nil {
		return nil, err
	}
	for i, response := range responses {
		a.assumptions.addRead(calls[i], response)
	}
	if a.polls.see(calls, responses) {
		return nil, halt{
			"the script polls: it repeats a read whose answer may depend on these writes",
			"Work out from one read which writes are needed, and wait for their effect in a second script",
		}
	}
	return answers, nil
}

func (a *lookAhead) takeGuesses(guesses *guest.Guesses) {
	if guesses == nil {
		return
	}
	a.draft.room -= int64(len(guesses.New) + 4*len(guesses.Uses))
	a.assumptions.addGuesses(*guesses, len(a.draft.rows))
	for i := a.planned; guesses.Overruled && i < len(a.seen); i++ {
		a.seen[i].Reads = nil
	}
}

// respond passes to the bridge those calls of a batch that no trial has passed before, and that can be.
func (a *lookAhead) respond(ctx context.Context, meter *sandbox.Meter, calls []guest.Call) ([]bridge.Response, error) {
	requests := make([]bridge.Request, len(calls))
	responses := make([]bridge.Response, len(calls))
	fresh := make([]*occurrence, len(calls))
	for i, call := range calls {
		foresight := foresightOf(call)
		isWrite := a.isWrite(ctx, call.Tool, foresight.Obstacle != "" || foresight.Unwanted)
		if !isWrite {
			a.readCount++
		}
		switch {
		case a.readCount > a.own.Reads:
			return nil, halt{fmt.Sprintf("the look_ahead reads limit (%d) was reached", a.own.Reads), adviceOnSize}
		case call.UsesSkipped:
			continue
		case isWrite && foresight.Obstacle != "":
			return nil, halt{"the script " + foresight.Obstacle, foresight.Advice}
		case !isWrite && (foresight.Obstacle != "" || foresight.Unwanted):
			responses[i].Unanswered = true
			continue
		}
		asked := actions.Call{Tool: call.Tool, Arguments: call.Arguments}
		a.draft.room -= int64(len(foresight.References))
		if len(foresight.References) > 0 && json.Unmarshal(foresight.References, &asked.References) != nil {
			return nil, errUnshowable
		}
		key := a.occurrenceOf(call)
		if earlier, made := a.made[key]; made {
			responses[i] = earlier
			continue
		}
		requests[i], fresh[i] = a.request(asked, call.Reason, call.Line), &key
		requests[i].Full = call.Full
		requests[i].LookAhead, requests[i].Repeated = true, a.refresh.excuses()
	}
	err := a.pass(ctx, meter, requests, responses, a.draft.room, func(i int) bool { return fresh[i] != nil })
	if errors.Is(err, bridge.ErrNeedsResult) {
		return nil, halt{err.Error(), "Write that argument out, and do not take it from a result"}
	}
	for i, key := range fresh {
		if key != nil && err == nil {
			a.made[*key] = responses[i]
		}
	}
	return responses, err
}

// isWrite reports whether a tool is gated by its class. Only if it matters does it ask a source that has not been listed.
func (a *lookAhead) isWrite(ctx context.Context, name string, matters bool) bool {
	if !matters {
		return a.Bridge.Gated(ctx, a.rights.Caller, name)
	}
	class := a.Bridge.Explain(ctx, a.request(actions.Call{Tool: name, Arguments: []byte("{}")}, "", 0)).Class
	return class != "" && class.Gated()
}

// An occurrence is the nth time that a look-ahead makes a certain call.
type occurrence struct {
	call string
	nth  int
}

func (a *lookAhead) occurrenceOf(call guest.Call) occurrence {
	name := fmt.Sprintf("%q %d %q %s", call.Tool, call.Line, call.Reason, foresightOf(call).References)
	digest := string(journal.Digest(name, call.Arguments, call.Full))
	a.occurrences[digest]++
	return occurrence{digest, a.occurrences[digest]}
}

// record adds a batch to the forecast. It leaves out the reads whose answers the planned writes may change.
func (a *lookAhead) record(calls []guest.Call, responses []bridge.Response) {
	batch := journal.Batch{At: a.at, Ticks: a.ownClock.Take()}
	for i, call := range calls {
		entry := entryOf(responses[i])
		if entry.Kind == guest.Value && !foresightOf(call).Affected {
			entry.Digest = journal.Digest(call.Tool, call.Arguments, call.Full)
			batch.Reads = append(batch.Reads, entry)
		}
	}
	if batch.Ticks != nil || batch.Reads != nil {
		a.seen = append(a.seen, batch)
		a.draft.room -= int64(len(batch.Ticks)) * journal.TickSize
	}
}

func (a *lookAhead) outOfTime() halt {
	return halt{fmt.Sprintf("the look_ahead time limit (%s) was reached", a.own.Time), adviceOnSize}
}

// finish makes the plan from how the look-ahead ended. An error is the host's own.
func (a *lookAhead) finish(exit *guest.Exit, err error) error {
	var outlook guest.Outlook
	if exit != nil && exit.Outlook != nil {
		outlook = *exit.Outlook
		a.takeGuesses(&outlook.Guesses)
	}
	stop, isHalt := errors.AsType[halt](err)
	limit, isLimit := errors.AsType[*sandbox.LimitError](err)
	_, isCrash := errors.AsType[*sandbox.CrashError](err)
	switch {
	case isHalt:
	case isLimit && limit.Limit == "wall":
		stop = a.outOfTime()
	case isLimit:
		stop = halt{fmt.Sprintf("the %s limit (%s) was reached", limit.Limit, limit.Value), adviceOnSize}
	case isCrash:
		stop = halt{err.Error(), adviceOnError}
	case err != nil:
		return err
	case exit.How == guest.Halted:
		a.line, stop = exit.Line, halt{"the script " + exit.Message, outlook.Advice}
	case exit.How != guest.Returned:
		a.line, stop = exit.Line, halt{"the script raised " + exit.Message, adviceOnError}
	}
	a.newPlan = actions.Plan{Reason: a.fit(stop.reason), Advice: a.fit(stop.advice)}
	a.newPlan.Assumptions, a.newPlan.AssumptionsOmitted = a.assumptions.list(a.code, a.fit)
	if a.newPlan.Stopped() {
		a.newPlan.Line = a.line
	} else {
		a.newPlan.Complete = a.newPlan.Assumptions == nil
	}
	a.proposals = outlook.Amendments
	return nil
}

const (
	adviceOnSize  = "Split the work between smaller scripts"
	adviceOnError = "Correct that line, since the real run is likely to fail there after these writes"
	maxPlanText   = 300
)

// fit makes the script's own text fit to be stored in a plan.
func (a *lookAhead) fit(text string) string { return actions.Clip(a.Bridge.Redact(text), maxPlanText) }
