package engine

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// replaySlack is how many times its first processor time a replay may take, since that may have been on a faster machine.
const replaySlack = 3

// isReplaying reports whether the journal has the answers to the script's next calls.
func (a *attempt) isReplaying() bool { return a.next < len(a.steps) }

// start is called by the sandbox before the script's first line.
func (a *attempt) start(meter *sandbox.Meter) {
	if a.isReplaying() || a.refresh != nil {
		a.used.replays++
	}
	if a.isReplaying() {
		cpu := replaySlack*a.steps[len(a.steps)-1].CPU + a.limits.CPU
		meter.Allow(cpu, max(a.limits.Wall, 10*cpu))
	}
	a.prepareNextStep(meter)
}

// prepareNextStep readies the clock and the meter for the script's way to its next call.
func (a *attempt) prepareNextStep(meter *sandbox.Meter) {
	if a.isReplaying() {
		a.clock.Replay(a.steps[a.next].Ticks)
		return
	}
	a.used.resume(meter, a.limits)
	switch {
	case a.refresh != nil:
		a.clock.Follow(a.refresh.ticks())
	case a.plan != nil:
		a.clock.Follow(a.forecast[a.position()].Ticks)
	default:
		a.clock.Follow(nil)
	}
}

// position returns the script's place in its plan, which it must have.
func (a *attempt) position() journal.Position {
	return journal.Position{Row: a.plan.Next(), Reads: a.readsSinceRow}
}

// Now implements [sandbox.World].
func (a *attempt) Now() (wall, monotonic int64, err error) {
	clock := &a.clock
	if a.paused != nil {
		clock = &a.paused.best.clock
	}
	wall, monotonic = clock.Now()
	return wall, monotonic, nil
}

// Sleep implements [sandbox.World].
func (a *attempt) Sleep(ctx context.Context, meter *sandbox.Meter, d time.Duration) error {
	switch {
	case a.paused != nil:
		return a.paused.best.sleep(d)
	case a.isReplaying(), a.refresh.skipsSleep():
		return nil
	case d > time.Until(meter.Deadline()):
		advice := fmt.Sprintf("a sleep of %s would outlast it; sleep less, or come back with a new script",
			d.Round(time.Millisecond))
		return &sandbox.LimitError{Limit: "wall", Value: a.limits.Wall.String(), Advice: advice}
	}
	return sleep(ctx, d)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Call implements [sandbox.World]. Each batch of calls is one step of the journal: either the next that it has, or a
// new one. Once the run has paused, the calls are a look-ahead's.
func (a *attempt) Call(ctx context.Context, progress sandbox.Progress, calls []guest.Call) ([]guest.Answer, error) {
	if a.paused != nil {
		return a.paused.best.call(ctx, progress.Meter, calls)
	}
	for i := range calls {
		calls[i].Foresight = nil // only a look-ahead has any, so it is forged
	}
	ticks := a.clock.Take()

	if a.isReplaying() {
		if err := a.replayStep(calls); err != nil {
			return nil, err
		}
	} else {
		step, held, err := a.newStep(ctx, progress.Meter, calls, ticks)
		if err != nil {
			return nil, err
		}
		if held != nil && a.needsReview(held) {
			return a.pauseAt(ctx, progress, step, calls, held)
		}
		if err := a.appendStep(ctx, step, calls, held); err != nil {
			return nil, err
		}
	}

	answers, err := a.finishStep(ctx, calls, a.steps[a.next])
	if err != nil {
		return nil, err
	}
	a.history = append(a.history, exchange{ticks: ticks, answers: answers})
	a.prepareNextStep(progress.Meter)
	return answers, nil
}

// replayStep checks that calls are those of the journal's next step.
func (a *attempt) replayStep(calls []guest.Call) error {
	step := a.steps[a.next]
	if !repeats(calls, step) {
		return a.diverged(fmt.Sprintf("line %d called %.200q", calls[0].Line, calls[0].Tool))
	}
	a.used.cpu = step.CPU
	a.used.wall = step.Wall
	return nil
}

// repeats reports whether calls are those of a step.
func repeats(calls []guest.Call, step journal.Step) bool {
	return slices.EqualFunc(calls, step.Entries, func(call guest.Call, entry journal.Entry) bool {
		return bytes.Equal(digestOf(call), entry.Digest)
	})
}

func digestOf(call guest.Call) []byte { return journal.Digest(call.Tool, call.Arguments, call.Full) }

// diverged returns the failure of a replay that has done something else than the journal's next step.
func (a *attempt) diverged(instead string) error {
	message := fmt.Sprintf("the script did not repeat itself when it was replayed: %s, where it had called %q with "+
		"certain arguments. Nothing more was sent", instead, a.steps[a.next].Entries[0].Tool)
	return failure{&store.Failure{Kind: "diverged", Message: message}}
}

// newStep makes calls that the journal does not have. held is as from [attempt.dispatch].
func (a *attempt) newStep(
	ctx context.Context, meter *sandbox.Meter, calls []guest.Call, ticks []journal.Tick,
) (step journal.Step, held []bridge.Response, err error) {
	entries, held, err := a.dispatch(ctx, meter, calls)
	if err != nil {
		return journal.Step{}, nil, err
	}
	a.used.spend(meter)
	return journal.Step{Entries: entries, Ticks: ticks, CPU: a.used.cpu, Wall: a.used.wall}, held, nil
}

// appendStep adds a new step to the journal. Any held calls are ones that the policy allows.
func (a *attempt) appendStep(ctx context.Context, step journal.Step, calls []guest.Call, held []bridge.Response) error {
	if held == nil {
		a.steps = append(a.steps, step)
	} else if err := a.appendAllowed(ctx, step, calls, held); err != nil {
		return err
	}
	a.advanceRefresh(step)
	return nil
}

// finishStep returns a step's answers. It carries out the step's rows one at a time, so that at most one can be in doubt.
func (a *attempt) finishStep(ctx context.Context, calls []guest.Call, step journal.Step) ([]guest.Answer, error) {
	a.used.count(step)
	a.used.isCounting = false // the time that approved writes take is not the script's
	a.next++
	a.readsSinceRow++

	answers := make([]guest.Answer, len(step.Entries))
	for i, entry := range step.Entries {
		answers[i] = guest.Answer{Kind: entry.Kind, Data: entry.Data, Binary: entry.Binary, HasMore: entry.HasMore}
		a.reads = appendRead(a.reads, calls[i], answers[i])
	}
	anySent := false
	for _, i := range writesInOrder(step) {
		entry := step.Entries[i]
		row, err := a.carryOutRow(ctx, entry.ActionID, entry.Row)
		if err != nil {
			return nil, err
		}
		answers[i] = answerOf(row, calls[i].Full)
		answers[i].Row = entry.Row
		if row.Attempts > 0 {
			anySent = true
			a.noteSent(calls[i])
		}
		a.readsSinceRow = 0
		a.skips.note(calls[i], row.State)
		a.used.journal += int64(len(answers[i].Data))
		if a.journalRoom() < 0 {
			break
		}
	}
	if a.journalRoom() < 0 {
		return nil, a.journalLimit()
	}

	for _, answer := range answers {
		a.used.redactions += bridge.Redactions(answer.Data)
	}
	a.readLines.note(calls, step, anySent)
	return answers, nil
}

// writesInOrder returns the indexes of a step's entries that are rows, in the order of those rows.
func writesInOrder(step journal.Step) (indexes []int) {
	for i, entry := range step.Entries {
		if entry.Row != 0 {
			indexes = append(indexes, i)
		}
	}
	slices.SortFunc(indexes, func(i, j int) int { return step.Entries[i].Row - step.Entries[j].Row })
	return indexes
}
