package evidence

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A unit says how a limit's values are written, and which of them are round.
type unit struct {
	text  func(int64) string
	round []int64
}

var (
	milliseconds = unit{func(n int64) string {
		text := (time.Duration(n) * time.Millisecond).String()
		if n >= 60_000 {
			text = strings.Replace(strings.Replace((time.Duration(n)*time.Millisecond).Round(time.Second).String(), "m0s", "m", 1), "h0m", "h", 1)
		}
		return text
	}, slices.Concat(decades(4), []int64{10_000, 30_000}, times(60_000, 1, 2, 5, 10, 30), times(3_600_000, 1, 2, 4, 8, 24, 48, 168, 720))}
	bytes  = unit{func(n int64) string { return strings.Replace(config.Size(n).String(), ".0 ", " ", 1) }, doublings()}
	number = unit{func(n int64) string { return strconv.FormatInt(n, 10) }, decades(9)}
)

func times(factor int64, values ...int64) []int64 {
	for i := range values {
		values[i] *= factor
	}
	return values
}

func decades(n int) (values []int64) {
	for power := int64(1); n > 0; power, n = power*10, n-1 {
		values = append(values, times(power, 1, 2, 5)...)
	}
	return values
}

func doublings() (values []int64) {
	for n := int64(64); n <= 4<<30; n *= 2 {
		values = append(values, n)
	}
	return values
}

// step returns the index of the first round value that is at least n, or of the last.
func (u unit) step(n int64) int {
	i, _ := slices.BinarySearch(u.round, n)
	return min(i, len(u.round)-1)
}

func (u unit) amount(n int64) Amount { return Amount{n, u.text(n)} }

// A measure ties a limit to what runs have used of it.
type measure struct {
	name, about string
	unit        unit
	// effect completes "would have …". A run goes on past any limit whose effect is not stop.
	effect string
	// floor is the least value that is suggested.
	floor int64
	limit func(config.Limits) int64
	// used returns each sample's use, or 0 if it has none.
	used func([]store.Sample) []int64
	// estimate says that the use is worked out from when runs started and how long they took.
	estimate bool
}

const stop, refuse = "stopped", "been refused"

func each(used func(store.Sample) int64) func([]store.Sample) []int64 {
	return func(samples []store.Sample) []int64 {
		all := make([]int64, len(samples))
		for i, s := range samples {
			all[i] = used(s)
		}
		return all
	}
}

// overlap gives each sample the total weight of those in its group whose span covers its start.
func overlap(group func(store.Sample) string, span func(store.Sample) (ms, weight int64)) func([]store.Sample) []int64 {
	return func(samples []store.Sample) []int64 {
		type event struct{ at, total int64 }
		events := map[string][]event{}
		for _, s := range samples {
			ms, weight := span(s)
			events[group(s)] = append(events[group(s)], event{s.CreatedAt.UnixMilli(), weight}, event{s.CreatedAt.UnixMilli() + ms + 1, -weight})
		}
		for _, list := range events {
			slices.SortFunc(list, func(a, b event) int { return int(a.at - b.at) })
			for i := 1; i < len(list); i++ {
				list[i].total += list[i-1].total
			}
		}
		return each(func(s store.Sample) int64 {
			list := events[group(s)]
			_, weight := span(s)
			return min(weight, 1) * list[sort.Search(len(list), func(i int) bool { return list[i].at > s.CreatedAt.UnixMilli() })-1].total
		})(samples)
	}
}

func caller(s store.Sample) string { return s.Caller }

func running(s store.Sample) (ms, weight int64) { return s.WallMS, 1 }

var atOnce = overlap(func(store.Sample) string { return "" }, running)

func queued(samples []store.Sample) []int64 {
	all := atOnce(samples)
	for i, s := range samples {
		all[i] = max(all[i]-int64(s.Limits.ConcurrentRuns), 0)
	}
	return all
}

func waited(s store.Sample) int64 {
	if s.WaitingSince.IsZero() {
		return s.WaitMS
	}
	return max(s.WaitMS, time.Since(s.WaitingSince).Milliseconds())
}

func pending(s store.Sample) (ms, weight int64) { return waited(s), min(s.Rows, 1) }

// printed is 0 in a thread, where output past the limit goes to a file.
func printed(s store.Sample) int64 {
	if s.InThread {
		return 0
	}
	return max(s.OutputBytes, s.ReturnedBytes)
}

type (
	limits = config.Limits
	sample = store.Sample
)

var measures = []measure{
	{"cpu", "Processor time", milliseconds, stop, 1000, func(l limits) int64 { return l.CPU.Milliseconds() }, each(func(s sample) int64 { return max(s.CPUMS, min(s.MemoryBytes, 1)) }), false},
	{"wall", "Elapsed time, without the wait for a person", milliseconds, stop, 30_000, func(l limits) int64 { return l.Wall.Milliseconds() }, each(func(s sample) int64 { return max(s.WallMS, min(s.MemoryBytes, 1)) }), false},
	{"memory", "The interpreter's memory", bytes, stop, 32 << 20, func(l limits) int64 { return int64(l.Memory) }, each(func(s sample) int64 { return s.MemoryBytes }), false},
	{"script", "The size of the code", bytes, refuse, 32 << 10, func(l limits) int64 { return int64(l.Script) }, each(func(s sample) int64 { return s.ScriptBytes }), false},
	{"output", "What was printed, or the result", bytes, "had output cut", 8 << 10, func(l limits) int64 { return int64(l.Output) }, each(printed), false},
	{"files", "Files in /tmp and /thread", bytes, stop, 1 << 20, func(l limits) int64 { return int64(l.Files) }, each(func(s sample) int64 { return s.FilesBytes }), false},
	{"journal", "All the results that a run has had, and its plan", bytes, "stopped, or needed more reviews", 4 << 20, func(l limits) int64 { return int64(l.Journal) }, each(func(s sample) int64 { return max(s.JournalBytes, s.PlanBytes) }), false},
	{"tool_calls", "Calls and searches", number, stop, 100, func(l limits) int64 { return int64(l.ToolCalls) }, each(func(s sample) int64 { return int64(s.ToolCalls) }), false},
	{"result", "The largest result or arguments of one call", bytes, "had a call fail", 1 << 20, func(l limits) int64 { return int64(l.Result) }, each(func(s sample) int64 { return s.ResultBytes }), false},
	{"call_timeout", "The slowest call", milliseconds, "had a call time out", 10_000, func(l limits) int64 { return l.CallTimeout.Milliseconds() }, each(func(s sample) int64 { return s.CallMS + min(s.Batch, 1) }), false},
	{"parallel_calls", "Calls asked for at once", number, "had calls wait their turn", 5, func(l limits) int64 { return int64(l.ParallelCalls) }, each(func(s sample) int64 { return s.Batch }), false},
	{"action_rows", "The rows of one action", number, "needed more reviews, or stopped", 100, func(l limits) int64 { return int64(l.ActionRows) }, each(func(s sample) int64 { return s.Rows }), false},
	{"approval_ttl", "The time from asking to the last write", milliseconds, "expired", 3_600_000, func(l limits) int64 { return l.ApprovalTTL.Milliseconds() }, each(waited), false},
	{"replay", "Processor time spent on running a script again after its reviews", milliseconds, stop, 10_000,
		func(l limits) int64 { return l.ReplayLimit().Milliseconds() }, each(func(s sample) int64 { return s.ReplayMS }), false},
	{"concurrent_runs", "Runs under way at once", number, "queued", 5, func(l limits) int64 { return int64(l.ConcurrentRuns) }, atOnce, true},
	{"queued_runs", "Runs waiting for a place", number, refuse, 10, func(l limits) int64 { return int64(l.QueuedRuns) }, queued, true},
	{"pending_actions", "One identity's undecided actions", number, stop, 10, func(l limits) int64 { return int64(l.PendingActions) }, overlap(caller, pending), true},
	{"runs_per_identity", "One identity's runs at once", number, refuse, 5, func(l limits) int64 { return int64(l.RunsPerIdentity) }, overlap(caller, running), true},
	{"calls_per_minute", "One identity's calls in a minute", number, "had a call refused", 100, func(l limits) int64 { return int64(l.CallsPerMinute) },
		overlap(caller, func(s sample) (int64, int64) { return 60_000, int64(s.ToolCalls) }), true},
}

// A Use is what one run has used of one limit.
type Use struct {
	Name        string
	Used, Limit Amount
}

// Uses returns those of one run, without the limits that it has not touched or shares.
func Uses(s store.Sample) (uses []Use) {
	for _, m := range measures {
		if used := m.used([]sample{s})[0]; used > 0 && !m.estimate {
			uses = append(uses, Use{m.name, m.unit.amount(used), m.unit.amount(m.limit(s.Limits))})
		}
	}
	return uses
}

func (m measure) sentence(value Amount, affected, runs int) string {
	which := fmt.Sprintf("these %s of %s", humanize.Comma(int64(affected)), display.Count(runs, "run"))
	switch affected {
	case 0:
		which = "none of " + display.Count(runs, "run")
	case 1:
		which = "this 1 of " + display.Count(runs, "run")
	}
	return fmt.Sprintf("At %s, %s would have %s.", value.Text, which, m.effect)
}
