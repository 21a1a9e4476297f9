package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
)

const staleReason = "data that the script had read changed while it waited"

// A refresh makes again the reads that led to an approved plan, so that no write goes out on data that has since
// changed. Their steps are taken off the journal, and the script runs through them afresh, on the same clock
// readings. It lasts until the script comes to the plan. A nil refresh is one that is not under way.
//
// If every answer is the same, the script's calls are matched to the plan as ever. If one differs, the whole plan
// is made again and compared before any row is sent, since the difference may show only in a later row.
type refresh struct {
	stale []journal.Step
	next  int // the index of the step that the script is on its way to
	// answers are those of the stale reads that have not yet been made again.
	answers answers
	// unsent are the stale steps with rows of an earlier action. None of those was sent, and they keep their outcomes.
	unsent []journal.Step
	// credit is how many calls of a recheck go uncounted by rate limits, since the approved plan's were counted.
	credit int

	changed   bool
	confirmed bool // the plan has been made again, and is the same
}

func isRead(entry journal.Entry) bool { return entry.Row == 0 && entry.Kind != guest.Skipped }

// startRefresh takes the steps since the last write that was sent off the journal, if they have a read.
func (a *attempt) startRefresh(ctx context.Context) error {
	wantsFreshReads := func(state actions.State) bool { return state.Status == actions.Approved && !state.AsShown }
	if a.plan == nil || !slices.ContainsFunc(a.plan.Action.States, wantsFreshReads) {
		return nil
	}
	first, err := a.firstStaleStep(ctx)
	if err != nil || first == len(a.steps) {
		return err
	}

	a.refresh = &refresh{stale: a.steps[first:], answers: answers{}}
	for _, step := range a.refresh.stale {
		a.refresh.answers.add(step.Entries)
		ofEarlierAction := func(entry journal.Entry) bool { return entry.Row != 0 && entry.ActionID != a.run.ActionID }
		if slices.ContainsFunc(step.Entries, ofEarlierAction) {
			a.refresh.unsent = append(a.refresh.unsent, step)
		}
	}
	a.refresh.credit = len(a.plan.Action.Rows)
	for _, batch := range a.forecast {
		a.refresh.credit += len(batch.Reads)
	}

	a.used.replay = a.steps[len(a.steps)-1].CPU // that work is dropped from the run's own, and done again
	if first > 0 {
		a.used.replay -= a.steps[first-1].CPU
	}
	a.steps = slices.Clip(a.steps[:first])
	a.saved = first
	a.truncated = true
	return nil
}

// firstStaleStep returns the index of the first step with a read since the last write that was sent. If there is none,
// it returns the number of steps.
func (a *attempt) firstStaleStep(ctx context.Context) (int, error) {
	first := len(a.steps)
	for i, step := range slices.Backward(a.steps) {
		isSent, err := a.anySent(ctx, step)
		if err != nil || isSent {
			return first, err
		}
		if slices.ContainsFunc(step.Entries, isRead) {
			first = i
		}
	}
	return first, nil
}

func (a *attempt) anySent(ctx context.Context, step journal.Step) (bool, error) {
	for _, entry := range step.Entries {
		if entry.Row == 0 {
			continue
		}
		row, err := a.store.Row(ctx, entry.ActionID, entry.Row)
		if err != nil || row.Attempts > 0 {
			return true, err
		}
	}
	return false, nil
}

// advanceRefresh notes a new step. One that has rows of the plan ends the refresh.
func (a *attempt) advanceRefresh(step journal.Step) {
	isOfPlan := func(entry journal.Entry) bool { return entry.Row != 0 && entry.ActionID == a.run.ActionID }
	switch {
	case a.refresh == nil:
	case slices.ContainsFunc(step.Entries, isOfPlan):
		a.refresh = nil
	default:
		a.refresh.next++
	}
}

// needsRecheck reports whether a read has changed, so that the plan must be made again before any row is sent.
func (r *refresh) needsRecheck() bool { return r != nil && r.changed && !r.confirmed }

// ticks returns the clock readings for the script's way to its next call. Changed data may bring the script to its
// first write sooner than before, so the readings that led to that write come next.
func (r *refresh) ticks() []journal.Tick {
	last := len(r.stale) - 1
	if r.next >= last {
		return r.stale[last].Ticks
	}
	return slices.Concat(r.stale[r.next].Ticks, r.stale[last].Ticks)
}

// skipsSleep reports whether the script is past its reads. A sleep between reads may be there to pace them.
func (r *refresh) skipsSleep() bool {
	return r != nil && !r.changed && r.next == len(r.stale)-1
}

// takeUnsent returns the entries of an unsent step that the calls repeat, or nil.
func (r *refresh) takeUnsent(calls []guest.Call) []journal.Entry {
	if r == nil {
		return nil
	}
	i := slices.IndexFunc(r.unsent, func(step journal.Step) bool { return repeats(calls, step) })
	if i < 0 {
		return nil
	}
	entries := r.unsent[i].Entries
	r.unsent = slices.Delete(r.unsent, i, i+1)
	return entries
}

// takeCredit reports whether one more call of a recheck goes uncounted by rate limits, and uses up that credit.
func (r *refresh) takeCredit() bool {
	if !r.needsRecheck() || r.credit == 0 {
		return false
	}
	r.credit--
	return true
}

// answers holds the answers to reads, by digest. Those to the same read are in order.
type answers map[string][]journal.Entry

func (a answers) add(entries []journal.Entry) {
	for _, entry := range entries {
		if isRead(entry) {
			a[string(entry.Digest)] = append(a[string(entry.Digest)], entry)
		}
	}
}

// take removes and returns the first answer to a read, or nil.
func (a answers) take(digest []byte) *journal.Entry {
	waiting := a[string(digest)]
	if len(waiting) == 0 {
		return nil
	}
	a[string(digest)] = waiting[1:]
	return &waiting[0]
}

// compare notes how a read's answer differs from the one that the plan was made from.
func (a *attempt) compare(earlier journal.Entry, response bridge.Response) error {
	if a.refresh != nil && earlier.Kind == guest.Value && isPassing(response.Err) {
		return fmt.Errorf("%s could not be read again: %w. The approval stands until it expires",
			earlier.Tool, response.Err)
	}
	if a.changes.add(earlier, response) && a.refresh != nil {
		a.refresh.changed = true
	}
	return nil
}

// isPassing reports whether a read failed for a cause that says nothing of the data, and may pass.
func isPassing(err *tool.Error) bool {
	if err == nil {
		return false
	}
	isUnanswered := err.Kind == tool.Failed && (err.Fate == tool.NotSent || err.Fate == tool.Uncertain)
	passingKinds := []tool.Kind{tool.Timeout, tool.RateLimited, tool.SignInRequired}
	return isUnanswered || err.Cold || slices.Contains(passingKinds, err.Kind)
}

// earlierAnswers returns what the reads at the script's present place gave when the plan was made.
func (a *attempt) earlierAnswers() answers {
	if a.refresh != nil {
		return a.refresh.answers
	}
	planned := answers{}
	if a.plan != nil {
		planned.add(a.forecast[a.position()].Reads)
	}
	return planned
}

// followsAsShown reports whether the next row to be sent was approved on the reads that the plan was made from.
func (a *attempt) followsAsShown() bool {
	if a.plan == nil || a.plan.Next() == 0 {
		return false
	}
	for _, state := range a.plan.Action.States[a.plan.Next()-1:] {
		if state.Status == actions.Approved {
			return state.AsShown
		}
	}
	return false
}

// rewind readies the attempt to run the script again, now that its plan has been confirmed on fresh reads.
func (a *attempt) rewind(ctx context.Context) {
	a.refresh = &refresh{stale: []journal.Step{a.paused.step}, answers: answers{}, confirmed: true}
	a.refresh.answers.add(a.paused.step.Entries)
	a.used = usage{peaks: a.used.peaks, replays: a.used.replays, replay: a.replayed(a.paused.progress)}

	a.next = 0
	a.history = nil
	a.reads = nil
	a.readsBeforeWrite = nil
	a.clock = journal.Clock{}
	a.readsSinceRow = 0
	a.skips = nil
	a.readLines = readLines{}
	a.changes = changedReads{}
	a.paused = nil
	a.follow(ctx, a.plan.Action)
}

// readLines follows which of a script's lines have made reads that no refresh will make again.
type readLines struct {
	sinceWrite, beforeWrite map[int]bool
}

// note takes a batch that has been answered. anySent says that it had a row which was sent.
func (r *readLines) note(calls []guest.Call, step journal.Step, anySent bool) {
	if r.sinceWrite == nil {
		r.sinceWrite, r.beforeWrite = map[int]bool{}, map[int]bool{}
	}
	for i, entry := range step.Entries {
		if isRead(entry) && entry.Kind == guest.Value {
			r.sinceWrite[calls[i].Line] = true
		}
	}
	if anySent {
		maps.Copy(r.beforeWrite, r.sinceWrite)
		clear(r.sinceWrite)
	}
}

func (r *readLines) beforeLastWrite() string {
	const maxText = 100
	return actions.Clip(actions.RowSet(slices.Sorted(maps.Keys(r.beforeWrite))).String(), maxText)
}
