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
	"github.com/drawbridge/drawbridge/host/internal/effect"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A trial is one pass of a look-ahead. It plays a paused script forward to find its later writes, and sends none.
// The real run will go on from its journal, so the trial's interpreter is thrown away afterwards.
type trial struct {
	attempt     *attempt
	pause       *pause
	draft       draft
	assumptions assumptions

	clock journal.Clock
	// expected are the clock readings of an earlier trial, which this one repeats so that its calls can be the same.
	expected map[journal.Position][]journal.Tick
	// forecast has its readings and reads. Only the batches before planned lead to a row.
	forecast journal.Forecast
	planned  int
	at       journal.Position
	// reads are those that old values can come from.
	reads []effect.Read
	// line is that of the latest call.
	line int

	callCount, readCount int
	// occurrences counts each call so far.
	occurrences map[string]int
	// shapeSent has the tools whose shape the guest has been given.
	shapeSent map[string]bool
	sleepLeft time.Duration
	polls     pollWatch

	// plan and proposals are set when it has ended. Each proposal is worth another trial, best first.
	plan      actions.Plan
	proposals []string
}

func (p *pause) newTrial(expected map[journal.Position][]journal.Tick) *trial {
	a := p.attempt
	t := &trial{
		attempt:     a,
		pause:       p,
		draft:       a.newDraft(),
		expected:    expected,
		callCount:   a.used.calls,
		sleepLeft:   a.limits.Wall - a.used.wall,
		occurrences: map[string]int{},
		shapeSent:   map[string]bool{},
	}
	t.draft.checkTime = func() error {
		if p.isOutOfTime() {
			return p.outOfTime()
		}
		return nil
	}
	return t
}

// readings returns the trial's clock readings, for the next trial to repeat.
func (t *trial) readings() map[journal.Position][]journal.Tick {
	readings := map[journal.Position][]journal.Tick{}
	for _, batch := range t.forecast {
		readings[batch.At] = batch.Ticks
	}
	return readings
}

// begin answers the calls at which the real run paused. The script then goes on as this trial.
func (t *trial) begin(ctx context.Context, meter *sandbox.Meter) ([]guest.Answer, error) {
	limits := t.attempt.limits
	answers, err := t.add(ctx, t.pause.calls, t.pause.responses, limits.ActionRows)
	if err != nil {
		return nil, err
	}
	t.line = t.draft.rows[0].Line
	meter.Allow(limits.CPU, time.Until(t.pause.deadline))
	return answers, nil
}

// call answers a batch: each write becomes a row, and each read is made if it can be.
func (t *trial) call(ctx context.Context, meter *sandbox.Meter, calls []guest.Call) ([]guest.Answer, error) {
	limits := t.attempt.limits
	if err := t.attempt.updateRights(nil); err != nil {
		return nil, err
	}
	t.line = calls[0].Line
	for _, call := range calls {
		t.takeGuesses(foresightOf(call).Guesses)
	}
	t.callCount += len(calls)
	if t.callCount > limits.ToolCalls {
		return nil, countLimit("tool_calls", limits.ToolCalls, "")
	}

	responses, err := t.respond(ctx, meter, calls)
	if err != nil {
		return nil, err
	}
	for i, response := range responses {
		t.draft.room -= int64(len(response.Value.JSON))
		switch {
		case response.Err != nil && response.Err.Kind == tool.RateLimited:
			return nil, halt{reason: "a call was rate limited", advice: "Make fewer calls in one script"}
		case !time.Now().Before(meter.Deadline()):
			return nil, t.pause.outOfTime()
		case response.Err != nil && response.Err.Fate == tool.Declined && foresightOf(calls[i]).Affected:
			responses[i] = bridge.Response{Unanswered: true} // what it asks for may exist once the writes have run
		}
	}

	t.addToForecast(calls, responses)
	answers, err := t.add(ctx, calls, responses, min(t.pause.limits.Rows, limits.ActionRows))
	if err != nil {
		return nil, err
	}
	for i, response := range responses {
		t.assumptions.addRead(calls[i], response)
	}
	if t.polls.see(calls, responses) {
		return nil, errPolling
	}
	return answers, nil
}

// add makes a row of each held call in a batch, or of none, and answers the calls.
func (t *trial) add(
	ctx context.Context, calls []guest.Call, responses []bridge.Response, maxRows int,
) ([]guest.Answer, error) {
	rows, err := t.draft.add(calls, responses, maxRows)
	if err != nil {
		return nil, err
	}
	answers := make([]guest.Answer, len(responses))
	for i, response := range responses {
		switch {
		case response.Held != nil:
			answers[i] = guest.Answer{Kind: guest.Placeholder, Row: rows[i], Data: t.shapeOnce(ctx, calls[i].Tool)}
		case calls[i].UsesSkipped:
			answers[i] = guest.Answer{Kind: guest.Skipped}
		case response.Unanswered:
			answers[i] = guest.Answer{Kind: guest.Unknown, Data: t.shapeOnce(ctx, calls[i].Tool)}
		default:
			entry := entryOf(response)
			answers[i] = guest.Answer{Kind: entry.Kind, Data: entry.Data, Binary: entry.Binary}
			t.reads = appendRead(t.reads, calls[i], answers[i])
		}
	}

	if hasWrite := slices.Max(rows) > 0; hasWrite {
		t.at = journal.Position{Row: len(t.draft.rows) + 1}
		t.planned = len(t.forecast)
	} else {
		t.at.Reads++
	}
	t.clock.Follow(t.expected[t.at])
	return answers, nil
}

// shapeOnce returns the shape of a tool's results the first time that it is asked for, and nil after that.
func (t *trial) shapeOnce(ctx context.Context, name string) []byte {
	if t.shapeSent[name] {
		return nil
	}
	t.shapeSent[name] = true
	return t.attempt.bridge.ResultShape(ctx, t.attempt.rights.Caller, name)
}

// sleep only moves the trial's clock on.
func (t *trial) sleep(d time.Duration) error {
	t.sleepLeft -= d
	if t.sleepLeft < 0 || d > t.attempt.limits.Wall {
		return halt{reason: "the script would sleep past its wall limit", advice: "Sleep less"}
	}
	t.clock.Skip(d)
	return nil
}

func foresightOf(call guest.Call) guest.Foresight {
	if call.Foresight == nil {
		return guest.Foresight{}
	}
	return *call.Foresight
}

func (t *trial) takeGuesses(guesses *guest.Guesses) {
	if guesses == nil {
		return
	}
	t.draft.room -= int64(len(guesses.New) + 4*len(guesses.Uses))
	t.assumptions.addGuesses(*guesses, len(t.draft.rows))
	if guesses.Overruled { // the real run must not expect the answers to the reads since the latest write
		for i := t.planned; i < len(t.forecast); i++ {
			t.forecast[i].Reads = nil
		}
	}
}

// respond passes to the bridge those calls of a batch that can be passed, and that no trial has passed before.
func (t *trial) respond(ctx context.Context, meter *sandbox.Meter, calls []guest.Call) ([]bridge.Response, error) {
	requests := make([]bridge.Request, len(calls))
	responses := make([]bridge.Response, len(calls))
	fresh := make([]*occurrence, len(calls))
	for i, call := range calls {
		canPass, err := t.canPass(ctx, call)
		if err != nil {
			return nil, err
		}
		if !canPass {
			responses[i].Unanswered = !call.UsesSkipped
			continue
		}
		asked, err := t.withReferences(call)
		if err != nil {
			return nil, err
		}
		key := t.occurrenceOf(call)
		if earlier, isMade := t.pause.made[key]; isMade {
			responses[i] = earlier
			continue
		}
		fresh[i] = &key
		requests[i] = t.attempt.request(asked, call.Reason, call.Line)
		requests[i].Full = call.Full
		requests[i].LookAhead = true
		requests[i].Repeated = t.attempt.refresh.takeCredit()
	}

	isFresh := func(i int) bool { return fresh[i] != nil }
	err := t.attempt.passChosen(ctx, meter, requests, responses, t.draft.room, isFresh)
	if errors.Is(err, bridge.ErrNeedsResult) {
		return nil, halt{reason: err.Error(), advice: "Write that argument out, and do not take it from a result"}
	}
	if err != nil {
		return nil, err
	}
	for i, key := range fresh {
		if key != nil {
			t.pause.made[*key] = responses[i]
		}
	}
	return responses, nil
}

// canPass counts a call, and reports whether it can go to the bridge. A read that cannot is left unanswered.
// A write that cannot halts the trial, unless it uses a skipped value and so is skipped itself.
func (t *trial) canPass(ctx context.Context, call guest.Call) (bool, error) {
	foresight := foresightOf(call)
	isWithheld := foresight.Obstacle != "" || foresight.Unwanted
	isWrite := t.isWrite(ctx, call.Tool, isWithheld)
	if !isWrite {
		t.readCount++
	}
	switch maxReads := t.pause.limits.Reads; {
	case t.readCount > maxReads:
		return false, limitHalt("look_ahead reads", maxReads)
	case call.UsesSkipped:
		return false, nil
	case isWrite && foresight.Obstacle != "":
		return false, halt{reason: "the script " + foresight.Obstacle, advice: foresight.Advice}
	}
	return isWrite || !isWithheld, nil
}

// isWrite reports whether a tool is gated by its class. Only with mustKnow does it ask a source that has not been listed.
func (t *trial) isWrite(ctx context.Context, name string, mustKnow bool) bool {
	a := t.attempt
	if !mustKnow {
		return a.bridge.Gated(ctx, a.rights.Caller, name)
	}
	class := a.bridge.Explain(ctx, a.request(actions.Call{Tool: name, Arguments: []byte("{}")}, "", 0)).Class
	return class != "" && class.Gated()
}

// withReferences returns a call with the places at which it takes the results of earlier rows.
func (t *trial) withReferences(call guest.Call) (actions.Call, error) {
	asked := actions.Call{Tool: call.Tool, Arguments: call.Arguments}
	references := foresightOf(call).References
	t.draft.room -= int64(len(references))
	if len(references) > 0 && json.Unmarshal(references, &asked.References) != nil {
		return actions.Call{}, errUnshowable
	}
	return asked, nil
}

// An occurrence is the nth time that a trial makes a certain call.
type occurrence struct {
	call string
	nth  int
}

func (t *trial) occurrenceOf(call guest.Call) occurrence {
	name := fmt.Sprintf("%q %d %q %s", call.Tool, call.Line, call.Reason, foresightOf(call).References)
	digest := string(journal.Digest(name, call.Arguments, call.Full))
	t.occurrences[digest]++
	return occurrence{call: digest, nth: t.occurrences[digest]}
}

// addToForecast leaves out the reads whose answers the planned writes may change.
func (t *trial) addToForecast(calls []guest.Call, responses []bridge.Response) {
	batch := journal.Batch{At: t.at, Ticks: t.clock.Take()}
	for i, call := range calls {
		entry := entryOf(responses[i])
		if entry.Kind == guest.Value && !foresightOf(call).Affected {
			entry.Digest = digestOf(call)
			batch.Reads = append(batch.Reads, entry)
		}
	}
	if batch.Ticks != nil || batch.Reads != nil {
		t.forecast = append(t.forecast, batch)
		t.draft.room -= int64(len(batch.Ticks)) * journal.TickSize
	}
}
