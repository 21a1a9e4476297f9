package driver

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

func (s *stretch) replaying() bool { return s.next < len(s.steps) }

func (s *stretch) start(meter *sandbox.Meter) {
	if s.replaying() {
		// The script has done this much within its limit once, perhaps on a faster machine.
		s.used.replays++
		cpu := 3*s.steps[len(s.steps)-1].CPU + s.limits.CPU
		meter.Allow(cpu, max(s.limits.Wall, 10*cpu))
	}
	s.advance(meter)
}

// advance readies the clock and the meter for the script's way to its next call.
func (s *stretch) advance(meter *sandbox.Meter) {
	if s.replaying() {
		s.clock.Replay(s.steps[s.next].Ticks)
		return
	}
	s.used.resume(meter, s.limits)
	var ticks []journal.Tick
	if s.plan != nil {
		ticks = s.forecast[journal.Position{Row: s.plan.Next(), Reads: s.reads}]
	}
	s.clock.Follow(ticks)
}

// Now implements [sandbox.World].
func (s *stretch) Now() (wall, monotonic int64, err error) {
	wall, monotonic = s.clock.Now()
	return wall, monotonic, nil
}

// Sleep implements [sandbox.World].
func (s *stretch) Sleep(ctx context.Context, meter *sandbox.Meter, d time.Duration) error {
	switch {
	case s.ahead != nil:
		return s.ahead.sleep(d)
	case s.replaying():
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
func (s *stretch) Call(ctx context.Context, progress sandbox.Progress, calls []guest.Call) ([]guest.Answer, error) {
	ticks := s.clock.Take()
	switch {
	case s.ahead != nil:
		return s.ahead.call(ctx, progress.Meter, calls, ticks)
	case s.replaying():
		step := s.steps[s.next]
		if !slices.EqualFunc(calls, step.Entries, func(c guest.Call, e journal.Entry) bool {
			return bytes.Equal(journal.Digest(c.Tool, c.Arguments), e.Digest)
		}) {
			return nil, s.diverged(fmt.Sprintf("line %d called %.200q", calls[0].Line, calls[0].Tool))
		}
		s.used.cpu, s.used.wall = step.CPU, step.Wall
	default:
		entries, held, err := s.dispatch(ctx, progress.Meter, calls)
		if err != nil {
			return nil, err
		}
		s.used.spend(progress.Meter)
		step := journal.Step{Ticks: ticks, Entries: entries, CPU: s.used.cpu, Wall: s.used.wall}
		switch {
		case held == nil:
			s.steps = append(s.steps, step)
		case s.needsNobody(held):
			if err := s.allow(ctx, step, held); err != nil {
				return nil, err
			}
		default:
			return s.pause(progress, step, held)
		}
	}
	answers, err := s.answer(ctx, s.steps[s.next])
	if err != nil {
		return nil, err
	}
	s.advance(progress.Meter)
	return answers, nil
}

func (s *stretch) diverged(now string) error {
	return failure{&store.Failure{Kind: "diverged", Message: fmt.Sprintf(
		"the script did not repeat itself when it was replayed: %s, where it had called %q with certain arguments. Nothing more was sent",
		now, s.steps[s.next].Entries[0].Tool)}}
}

// dispatch gives each new call an outcome or a row of the plan. If any call needs
// an approval that the plan does not hold, it returns instead a response for
// each call, in which all that are gated are held: a batch is reviewed whole.
func (s *stretch) dispatch(ctx context.Context, meter *sandbox.Meter, calls []guest.Call) (_ []journal.Entry, _ []bridge.Response, err error) {
	if s.rights, err = s.Rights(s.run, nil); err != nil {
		return nil, nil, err
	}
	requests, asked := make([]bridge.Request, len(calls)), make([]actions.Call, len(calls))
	for i, call := range calls {
		asked[i] = actions.Call{Tool: call.Tool, Arguments: call.Arguments}
		requests[i] = s.request(asked[i], call.Reason, call.Line)
	}
	if s.used.calls+len(calls) > s.limits.ToolCalls {
		return nil, nil, s.refuse(ctx, requests, countLimit("tool_calls", s.limits.ToolCalls, "make fewer calls, or split the work between scripts"))
	}
	var rows []int
	if s.plan != nil {
		rows = s.plan.Match(asked)
	}
	planned := func(i int) bool { return rows != nil && rows[i] != 0 }

	responses, room := make([]bridge.Response, len(calls)), int64(s.limits.Journal)-s.used.journal
	err = s.pass(ctx, meter, requests, responses, room, func(i int) bool { return !planned(i) })
	pausing := slices.ContainsFunc(responses, func(r bridge.Response) bool { return r.Held != nil })
	if pausing && err == nil {
		err = s.pass(ctx, meter, requests, responses, room, planned)
	}
	entries := make([]journal.Entry, len(calls))
	for i, call := range calls {
		if entries[i] = entryOf(responses[i]); planned(i) && !pausing {
			entries[i] = journal.Entry{Tool: call.Tool, ActionID: s.run.ActionID, Row: rows[i]}
		}
		entries[i].Digest = journal.Digest(call.Tool, call.Arguments)
	}
	if err != nil {
		s.used.count(journal.Step{Entries: entries})
		return nil, nil, s.refuseHeld(ctx, responses, err)
	}
	if !pausing {
		responses = nil
	}
	return entries, responses, nil
}

func (s *stretch) request(call actions.Call, reason string, line int) bridge.Request {
	return bridge.Request{Call: call, Caller: s.rights.Caller, RunID: s.run.ID, Reason: cmp.Or(reason, s.run.Reason), Line: line,
		Timeout: s.limits.CallTimeout, MaxResult: int64(s.limits.Result)}
}

// entryOf leaves the outcome empty for a call that was held, or never made.
func entryOf(r bridge.Response) journal.Entry {
	entry := journal.Entry{Tool: r.Record.Tool}
	switch {
	case r.Err != nil:
		entry.Kind, entry.Data = string(r.Err.Kind), []byte(r.Err.Message)
	case r.Value.JSON != nil:
		entry.Kind, entry.Data, entry.Binary = guest.Value, r.Value.JSON, r.Value.Binary
	}
	return entry
}

// answer finishes a step. Its rows go one at a time, so that at most one can be in doubt.
func (s *stretch) answer(ctx context.Context, step journal.Step) ([]guest.Answer, error) {
	s.used.count(step)
	s.next, s.reads, s.used.counting = s.next+1, s.reads+1, false
	answers, gated := make([]guest.Answer, len(step.Entries)), []int(nil)
	for i, entry := range step.Entries {
		if answers[i] = (guest.Answer{Kind: entry.Kind, Data: entry.Data, Binary: entry.Binary}); entry.Row != 0 {
			gated = append(gated, i)
		}
	}
	slices.SortFunc(gated, func(i, j int) int { return step.Entries[i].Row - step.Entries[j].Row })
	for _, i := range gated {
		row, err := s.outcome(ctx, step.Entries[i].ActionID, step.Entries[i].Row)
		if err != nil {
			return nil, err
		}
		answers[i], s.reads = answerOf(row), 0
		if s.used.journal += int64(len(answers[i].Data)); s.used.journal > int64(s.limits.Journal) {
			break
		}
	}
	if s.used.journal > int64(s.limits.Journal) {
		return nil, s.journalLimit()
	}
	return answers, nil
}
