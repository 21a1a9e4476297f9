package engine

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/sandbox"
)

// An exchange is a batch of calls that the real run has had answered, with the clock readings that came before it.
type exchange struct {
	ticks   []journal.Tick
	answers []guest.Answer
}

// A replica is the [sandbox.World] of a trial after the first. It takes a new interpreter to the pause, on the answers
// that the real run has had, and leaves it to the trial from there.
type replica struct {
	trial *trial
	// next is the index of the step that the script is on its way to. The step of the pause follows the history.
	next int
}

var errNotRepeated = halt{reason: "the script did not repeat itself"}

func (r *replica) history() []exchange { return r.trial.attempt.history }

func (r *replica) isPastPause() bool { return r.next > len(r.history()) }

func (r *replica) start(meter *sandbox.Meter) {
	a := r.trial.attempt
	meter.Allow(replaySlack*a.used.cpu+a.limits.CPU, time.Until(r.trial.pause.deadline))
	r.replayClock()
}

func (r *replica) replayClock() {
	ticks := r.trial.pause.step.Ticks
	if r.next < len(r.history()) {
		ticks = r.history()[r.next].ticks
	}
	r.trial.clock.Replay(ticks)
}

// Now implements [sandbox.World].
func (r *replica) Now() (wall, monotonic int64, err error) {
	wall, monotonic = r.trial.clock.Now()
	return wall, monotonic, nil
}

// Sleep implements [sandbox.World].
func (r *replica) Sleep(_ context.Context, _ *sandbox.Meter, d time.Duration) error {
	if r.isPastPause() {
		return r.trial.sleep(d)
	}
	return nil
}

// Call implements [sandbox.World].
func (r *replica) Call(ctx context.Context, progress sandbox.Progress, calls []guest.Call) ([]guest.Answer, error) {
	t := r.trial
	if r.isPastPause() {
		return t.call(ctx, progress.Meter, calls)
	}
	t.clock.Take()
	index := r.next
	r.next++

	if isAtPause := index == len(r.history()); isAtPause {
		if !repeats(calls, t.pause.step) {
			return nil, errNotRepeated
		}
		return t.begin(ctx, progress.Meter)
	}
	if !repeats(calls, t.attempt.steps[index]) {
		return nil, errNotRepeated
	}
	r.replayClock()
	return r.history()[index].answers, nil
}
