package engine

import (
	"errors"
	"fmt"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A halt ends a trial before the script's end.
type halt struct {
	// reason completes "the plan stops here because …".
	reason string
	// advice tells the script's author how to be reviewed once.
	advice string
}

func (h halt) Error() string { return h.reason }

const (
	adviceOnSize  = "Split the work between smaller scripts"
	adviceOnError = "Correct that line, since the real run is likely to fail there after these writes"
	maxPlanText   = 300
)

var (
	errUnshowable = halt{
		reason: "the script uses a write's result in a way that cannot be shown",
		advice: "Pass on a field of the result as it is, or take it out with split or a simple pattern",
	}
	errPolling = halt{
		reason: "the script polls: it repeats a read whose answer may depend on these writes",
		advice: "Work out from one read which writes are needed, and wait for their effect in a second script",
	}
)

func limitHalt(name string, value any) halt {
	return halt{reason: fmt.Sprintf("the %s limit (%v) was reached", name, value), advice: adviceOnSize}
}

func (p *pause) outOfTime() halt { return limitHalt("look_ahead time", p.limits.Time) }

// finish makes the trial's plan from how its interpreter ended. It returns only an error that is the host's own.
func (t *trial) finish(exit *guest.Exit, runErr error) error {
	var outlook guest.Outlook
	if exit != nil && exit.Outlook != nil {
		outlook = *exit.Outlook
		t.takeGuesses(&outlook.Guesses)
	}

	var stop halt
	switch {
	case runErr != nil:
		var isOfScript bool
		if stop, isOfScript = t.haltOf(runErr); !isOfScript {
			return runErr
		}
	case exit.How == guest.Halted:
		t.line = exit.Line
		stop = halt{reason: "the script " + exit.Message, advice: outlook.Advice}
	case exit.How != guest.Returned:
		t.line = exit.Line
		stop = halt{reason: "the script raised " + exit.Message, advice: adviceOnError}
	}

	t.plan = actions.Plan{Reason: t.fit(stop.reason), Advice: t.fit(stop.advice)}
	t.plan.Assumptions, t.plan.AssumptionsOmitted = t.assumptions.list(t.attempt.code, t.fit)
	if t.plan.Stopped() {
		t.plan.Line = t.line
	} else {
		t.plan.Complete = t.plan.Assumptions == nil
	}
	t.proposals = outlook.Amendments
	return nil
}

// haltOf returns where an error leaves the plan. isOfScript is false for a failure of the host.
func (t *trial) haltOf(err error) (stop halt, isOfScript bool) {
	if stop, isHalt := errors.AsType[halt](err); isHalt {
		return stop, true
	}
	if limit, isLimit := errors.AsType[*sandbox.LimitError](err); isLimit {
		if limit.Limit == "wall" { // a trial's allowance is the look-ahead's time
			return t.pause.outOfTime(), true
		}
		return limitHalt(limit.Limit, limit.Value), true
	}
	if _, isCrash := errors.AsType[*sandbox.CrashError](err); isCrash {
		return halt{reason: err.Error(), advice: adviceOnError}, true
	}
	return halt{}, false
}

// fit makes the script's own text fit to be stored in a plan.
func (t *trial) fit(text string) string {
	return actions.Clip(t.attempt.bridge.Redact(text), maxPlanText)
}

// improvesOn compares an amended trial with the one that proposed it. If both reach the script's end, the amended
// one has passed checks that the other failed.
func (t *trial) improvesOn(earlier *trial) bool {
	rows, earlierRows := len(t.draft.rows), len(earlier.draft.rows)
	if earlier.plan.Stopped() {
		return rows >= earlierRows
	}
	reachesEnd := rows > 0 && !t.plan.Stopped()
	return rows > earlierRows || reachesEnd
}
