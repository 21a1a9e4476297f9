package engine

import (
	"context"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// maxRetries is how often a look-ahead is tried again with amendments. All trials share its time limit.
const maxRetries = 6

// A pause is where the real run stands while the host looks ahead, with all that the look-ahead's trials share.
type pause struct {
	*attempt
	own      config.LookAhead
	deadline time.Time
	progress sandbox.Progress

	// The batch that needs approval.
	step      journal.Step
	calls     []guest.Call
	responses []bridge.Response

	// made has the response to each call of any trial, so that a server sees each read once.
	made map[occurrence]bridge.Response
	// isRecheck says that the run has an approved plan, which is being made again because a read has changed.
	isRecheck bool
	// best is the trial that has got furthest. The first is made by the paused interpreter itself.
	best *lookAhead
}

// pauseAt stops the real run at a step with held calls, and lets its interpreter go on as a look-ahead.
func (s *attempt) pauseAt(
	ctx context.Context, progress sandbox.Progress, step journal.Step, calls []guest.Call, responses []bridge.Response,
) ([]guest.Answer, error) {
	s.used.count(step)
	p := &pause{
		attempt: s, own: s.Config().LookAhead, progress: progress, step: step, calls: calls, responses: responses,
		made: map[occurrence]bridge.Response{}, isRecheck: s.refresh.needsRecheck(),
	}
	if !p.isRecheck && s.totalReplay(progress)+s.used.cpu > s.limits.ReplayLimit() {
		return nil, s.refuseHeld(ctx, responses, &sandbox.LimitError{
			Limit: "replay", Value: s.limits.ReplayLimit().String(),
			Advice: "the script is run again from its start after each review, so put the rest of the work in a new one",
		})
	}
	p.deadline = time.Now().Add(p.own.Time)
	p.best = p.newTrial(p.approvedReadings())
	p.best.ownClock = s.clock
	answers, err := p.best.begin(ctx, progress.Meter)
	if err != nil {
		return nil, s.refuseHeld(ctx, responses, err)
	}
	s.paused = p
	if !*p.own.Enabled {
		return nil, halt{reason: "look-ahead is turned off"}
	}
	return answers, nil
}

func (p *pause) newTrial(expected map[journal.Position][]journal.Tick) *lookAhead {
	a := &lookAhead{
		pause: p, draft: p.newDraft(), expected: expected,
		callCount: p.used.calls, sleepLeft: p.limits.Wall - p.used.wall,
		occurrences: map[string]int{}, shapeSent: map[string]bool{},
	}
	a.draft.isLate = func() error {
		if time.Now().After(p.deadline) {
			return a.outOfTime()
		}
		return nil
	}
	return a
}

// approvedReadings returns, for a recheck, the clock readings of the approved plan, renumbered from its next row.
func (p *pause) approvedReadings() map[journal.Position][]journal.Tick {
	if !p.isRecheck {
		return nil
	}
	readings := map[journal.Position][]journal.Tick{}
	rowsBehind := p.plan.Next() - 1
	for at, batch := range p.forecast {
		at.Row -= rowsBehind
		readings[at] = batch.Ticks
	}
	return readings
}

// retry looks ahead again with the amendments that the best trial proposes, for as long as that gets further.
func (p *pause) retry(ctx context.Context, python *sandbox.Sandbox, job sandbox.Job) error {
	proposals := p.best.proposals
	for range maxRetries {
		if len(proposals) == 0 || time.Now().After(p.deadline) {
			break
		}
		expected := map[journal.Position][]journal.Tick{}
		for _, batch := range p.best.seen {
			expected[batch.At] = batch.Ticks
		}
		trial := p.newTrial(expected)
		world := &replica{trial: trial}
		job.World, job.Started, job.Amendments = world, world.start, proposals[0]
		result, err := python.Run(ctx, job)
		if err := trial.finish(result.Exit, err); err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		proposals = proposals[1:]
		if trial.improvesOn(p.best) {
			p.best, proposals = trial, trial.proposals
		}
	}
	return nil
}

// improvesOn compares an amended trial with the one that proposed it. If both reach the script's end, the amended
// one has passed checks that the other failed.
func (a *lookAhead) improvesOn(earlier *lookAhead) bool {
	rows, earlierRows := len(a.draft.rows), len(earlier.draft.rows)
	if earlier.newPlan.Stopped() {
		return rows >= earlierRows
	}
	return rows > earlierRows || rows > 0 && !a.newPlan.Stopped()
}

// confirmsPlan reports whether a recheck has found the approved plan's writes again.
func (p *pause) confirmsPlan() bool {
	return p.isRecheck && p.plan.Confirms(p.best.draft.rows, &p.best.newPlan)
}

// newAction returns the best trial as the run's next action.
func (p *pause) newAction() (*store.NewAction, error) {
	p.best.newPlan.OldReads = p.readLines.beforeLastWrite()
	action := p.best.draft.action(p.best.newPlan, p.step, p.responses)
	if previous := p.plan; previous != nil {
		action.File.Replaces = previous.Replace(action.File.Rows)
	}
	if replaced := action.File.Replaces; replaced != nil {
		replaced.Reads, replaced.ReadsOmitted = p.changes.reads, p.changes.omitted
		if p.isRecheck {
			replaced.Reason = staleReason
		}
	}
	var err error
	action.Forecast, err = journal.Encode(slices.Clip(p.best.seen[:p.best.planned]))
	return action, err
}

// An exchange is a batch of calls that the real run has had answered, with the clock readings that came before it.
type exchange struct {
	ticks   []journal.Tick
	answers []guest.Answer
}

// A replica is the [sandbox.World] of a further trial. It takes a new interpreter to the pause, on the answers
// that the real run has had, and leaves it to the trial from there.
type replica struct {
	trial *lookAhead
	next  int // the index of the step that the script is on its way to
}

var errNoReplica = halt{reason: "the script did not repeat itself"}

func (r *replica) isAhead() bool { return r.next > len(r.trial.history) }

func (r *replica) start(meter *sandbox.Meter) {
	a := r.trial
	meter.Allow(3*a.used.cpu+a.limits.CPU, time.Until(a.deadline))
	r.replayClock()
}

func (r *replica) replayClock() {
	a := r.trial
	if r.next < len(a.history) {
		a.ownClock.Replay(a.history[r.next].ticks)
	} else {
		a.ownClock.Replay(a.step.Ticks)
	}
}

// Now implements [sandbox.World].
func (r *replica) Now() (wall, monotonic int64, err error) {
	wall, monotonic = r.trial.ownClock.Now()
	return wall, monotonic, nil
}

// Sleep implements [sandbox.World].
func (r *replica) Sleep(_ context.Context, _ *sandbox.Meter, d time.Duration) error {
	if r.isAhead() {
		return r.trial.sleep(d)
	}
	return nil
}

// Call implements [sandbox.World].
func (r *replica) Call(ctx context.Context, progress sandbox.Progress, calls []guest.Call) ([]guest.Answer, error) {
	a := r.trial
	if r.isAhead() {
		return a.call(ctx, progress.Meter, calls)
	}
	a.ownClock.Take()
	step := r.next
	r.next++
	switch {
	case r.isAhead() && repeats(calls, a.step):
		return a.begin(ctx, progress.Meter)
	case r.isAhead() || !repeats(calls, a.steps[step]):
		return nil, errNoReplica
	}
	r.replayClock()
	return a.history[step].answers, nil
}
