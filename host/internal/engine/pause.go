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

// maxRetries is how often a look-ahead is tried again with amendments. All its trials share one time limit.
const maxRetries = 6

// A pause is where the real run stands while the host looks ahead, with all that the look-ahead's trials share.
type pause struct {
	attempt *attempt
	// limits are the look-ahead's own.
	limits   config.LookAhead
	deadline time.Time
	// progress is the real run's, up to the pause.
	progress sandbox.Progress

	// step, calls and responses are the batch that needs approval.
	step      journal.Step
	calls     []guest.Call
	responses []bridge.Response

	// made has the response to each call of any trial, so that a server sees each read once.
	made map[occurrence]bridge.Response
	// isRecheck says that the run has an approved plan, which is being made again because a read has changed.
	isRecheck bool
	// best is the trial that has got furthest. The first is made by the paused interpreter itself.
	best *trial
}

// pauseAt stops the real run at a step with held calls, and lets its interpreter go on as the first trial.
func (a *attempt) pauseAt(
	ctx context.Context, progress sandbox.Progress, step journal.Step, calls []guest.Call, responses []bridge.Response,
) ([]guest.Answer, error) {
	a.used.count(step)
	isRecheck := a.refresh.needsRecheck()
	replayAfterReview := a.totalReplay(progress) + a.used.cpu
	if !isRecheck && replayAfterReview > a.limits.ReplayLimit() {
		return nil, a.refuseHeld(ctx, responses, &sandbox.LimitError{
			Limit:  "replay",
			Value:  a.limits.ReplayLimit().String(),
			Advice: "the script is run again from its start after each review, so put the rest of the work in a new one",
		})
	}

	limits := a.settings.Current().LookAhead
	p := &pause{
		attempt:   a,
		limits:    limits,
		deadline:  time.Now().Add(limits.Time),
		progress:  progress,
		step:      step,
		calls:     calls,
		responses: responses,
		made:      map[occurrence]bridge.Response{},
		isRecheck: isRecheck,
	}
	p.best = p.newTrial(p.approvedReadings())
	p.best.clock = a.clock
	answers, err := p.best.begin(ctx, progress.Meter)
	if err != nil {
		return nil, a.refuseHeld(ctx, responses, err)
	}
	a.paused = p
	if !*limits.Enabled {
		return nil, halt{reason: "look-ahead is turned off"}
	}
	return answers, nil
}

func (p *pause) isOutOfTime() bool { return time.Now().After(p.deadline) }

// approvedReadings returns, for a recheck, the clock readings of the approved plan, renumbered from its next row.
func (p *pause) approvedReadings() map[journal.Position][]journal.Tick {
	if !p.isRecheck {
		return nil
	}
	readings := map[journal.Position][]journal.Tick{}
	rowsBehind := p.attempt.plan.Next() - 1
	for at, batch := range p.attempt.forecast {
		at.Row -= rowsBehind
		readings[at] = batch.Ticks
	}
	return readings
}

// retry looks ahead again with the amendments that the best trial proposes, for as long as that gets further.
func (p *pause) retry(ctx context.Context, python Interpreter, job sandbox.Job) error {
	proposals := p.best.proposals
	for range maxRetries {
		if len(proposals) == 0 || p.isOutOfTime() {
			break
		}
		t := p.newTrial(p.best.readings())
		world := &replica{trial: t}
		job.World = world
		job.Started = world.start
		job.Amendments = proposals[0]
		proposals = proposals[1:]

		result, err := python.Run(ctx, job)
		if err := t.finish(result.Exit, err); err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if t.improvesOn(p.best) {
			p.best = t
			proposals = t.proposals
		}
	}
	return nil
}

// confirmsPlan reports whether a recheck has found the approved plan's writes again.
func (p *pause) confirmsPlan() bool {
	return p.isRecheck && p.attempt.plan.Confirms(p.best.draft.rows, &p.best.plan)
}

// newAction returns the best trial as the run's next action.
func (p *pause) newAction(ctx context.Context) (*store.NewAction, error) {
	a, best := p.attempt, p.best
	best.plan.OldReads = a.readLines.beforeLastWrite()
	action := best.draft.action(best.plan, p.step, p.responses)
	if a.plan != nil {
		action.File.Replaces = a.plan.Replace(action.File.Rows)
	}
	if replaced := action.File.Replaces; replaced != nil {
		replaced.Reads = a.changes.reads
		replaced.ReadsOmitted = a.changes.omitted
		if p.isRecheck {
			replaced.Reason = staleReason
		}
	}
	var err error
	if action.Effects, err = a.effectsOf(ctx, best); err != nil {
		return nil, err
	}
	action.Forecast, err = journal.Encode(slices.Clip(best.forecast[:best.planned]))
	return action, err
}
