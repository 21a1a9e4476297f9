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

func (s *attempt) replaying() bool { return s.next < len(s.steps) }

func (s *attempt) start(meter *sandbox.Meter) {
	if s.replaying() || s.refresh != nil {
		s.used.replays++
	}
	if s.replaying() {
		// The script has done this much within its limit once, perhaps on a faster machine.
		cpu := 3*s.steps[len(s.steps)-1].CPU + s.limits.CPU
		meter.Allow(cpu, max(s.limits.Wall, 10*cpu))
	}
	s.advance(meter)
}

// advance readies the clock and the meter for the script's way to its next call.
func (s *attempt) advance(meter *sandbox.Meter) {
	if s.replaying() {
		s.clock.Replay(s.steps[s.next].Ticks)
		return
	}
	s.used.resume(meter, s.limits)
	switch {
	case s.refresh != nil:
		s.clock.Follow(s.refresh.ticks())
	case s.plan != nil:
		s.clock.Follow(s.forecast[s.position()].Ticks)
	default:
		s.clock.Follow(nil)
	}
}

// position is the script's place in its plan, which it must have.
func (s *attempt) position() journal.Position {
	return journal.Position{Row: s.plan.Next(), Reads: s.reads}
}

// Now implements [sandbox.World].
func (s *attempt) Now() (wall, monotonic int64, err error) {
	clock := &s.clock
	if s.paused != nil {
		clock = &s.paused.best.ownClock
	}
	wall, monotonic = clock.Now()
	return wall, monotonic, nil
}

// Sleep implements [sandbox.World].
func (s *attempt) Sleep(ctx context.Context, meter *sandbox.Meter, d time.Duration) error {
	switch {
	case s.paused != nil:
		return s.paused.best.sleep(d)
	case s.replaying(), s.refresh.skipsSleep():
		return nil
	case d > time.Until(meter.Deadline()):
		return &sandbox.LimitError{Limit: "wall", Value: s.limits.Wall.String(),
			Advice: fmt.Sprintf("a sleep of %s would outlast it; sleep less, or come back with a new script", d.Round(time.Millisecond))}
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

// Call implements [sandbox.World].
func (s *attempt) Call(ctx context.Context, progress sandbox.Progress, calls []guest.Call) ([]guest.Answer, error) {
	if s.paused != nil {
		return s.paused.best.call(ctx, progress.Meter, calls)
	}
	for i := range calls {
		calls[i].Foresight = nil // only a look-ahead has any, so it is forged
	}
	ticks := s.clock.Take()
	if s.replaying() {
		step := s.steps[s.next]
		if !repeats(calls, step) {
			return nil, s.diverged(fmt.Sprintf("line %d called %.200q", calls[0].Line, calls[0].Tool))
		}
		s.used.cpu, s.used.wall = step.CPU, step.Wall
	} else {
		step, held, err := s.newStep(ctx, progress.Meter, calls)
		step.Ticks = ticks
		switch {
		case err != nil:
		case held == nil:
			s.steps = append(s.steps, step)
		case s.needsNobody(held):
			err = s.allow(ctx, step, calls, held)
		default:
			return s.pauseAt(ctx, progress, step, calls, held)
		}
		if err != nil {
			return nil, err
		}
		s.advanceRefresh(step)
	}
	answers, err := s.answer(ctx, calls, s.steps[s.next])
	if err != nil {
		return nil, err
	}
	s.history = append(s.history, exchange{ticks, answers})
	s.advance(progress.Meter)
	return answers, nil
}

// repeats reports whether calls are those of a step.
func repeats(calls []guest.Call, step journal.Step) bool {
	return slices.EqualFunc(calls, step.Entries, func(call guest.Call, entry journal.Entry) bool {
		return bytes.Equal(journal.Digest(call.Tool, call.Arguments, call.Full), entry.Digest)
	})
}

// newStep makes calls that the journal does not have. held is as from dispatch.
func (s *attempt) newStep(
	ctx context.Context, meter *sandbox.Meter, calls []guest.Call,
) (step journal.Step, held []bridge.Response, err error) {
	if step.Entries, held, err = s.dispatch(ctx, meter, calls); err != nil {
		return step, nil, err
	}
	s.used.spend(meter)
	step.CPU, step.Wall = s.used.cpu, s.used.wall
	return step, held, nil
}

func (s *attempt) diverged(now string) error {
	return failure{&store.Failure{Kind: "diverged", Message: fmt.Sprintf(
		"the script did not repeat itself when it was replayed: %s, where it had called %q with certain arguments. Nothing more was sent",
		now, s.steps[s.next].Entries[0].Tool)}}
}

// answer finishes a step. Its rows go one at a time, so that at most one can be in doubt.
func (s *attempt) answer(ctx context.Context, calls []guest.Call, step journal.Step) ([]guest.Answer, error) {
	s.used.count(step)
	s.next, s.reads, s.used.counting = s.next+1, s.reads+1, false
	answers, gated := make([]guest.Answer, len(step.Entries)), []int(nil)
	for i, entry := range step.Entries {
		answers[i] = guest.Answer{Kind: entry.Kind, Data: entry.Data, Binary: entry.Binary, HasMore: entry.HasMore}
		if entry.Row != 0 {
			gated = append(gated, i)
		}
	}
	slices.SortFunc(gated, func(i, j int) int { return step.Entries[i].Row - step.Entries[j].Row })
	anySent := false
	for _, i := range gated {
		row, err := s.outcome(ctx, step.Entries[i].ActionID, step.Entries[i].Row)
		if err != nil {
			return nil, err
		}
		answers[i], s.reads = answerOf(row, calls[i].Full), 0
		answers[i].Row = step.Entries[i].Row
		anySent = anySent || row.Attempts > 0
		s.skips.note(calls[i], row.State)
		if s.used.journal += int64(len(answers[i].Data)); s.used.journal > int64(s.limits.Journal) {
			break
		}
	}
	if s.used.journal > int64(s.limits.Journal) {
		return nil, s.journalLimit()
	}
	for _, answer := range answers {
		s.used.redactions += bridge.Redactions(answer.Data)
	}
	s.readLines.note(calls, step, anySent)
	return answers, nil
}
