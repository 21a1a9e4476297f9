package evidence

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A usage returns what each sample has used of one limit, or 0 for a sample that has used none.
type usage func([]store.Sample) []int64

// perRun is the usage of a limit that each run has to itself.
func perRun(used func(store.Sample) int64) usage {
	return func(samples []store.Sample) []int64 {
		uses := make([]int64, len(samples))
		for i, s := range samples {
			uses[i] = used(s)
		}
		return uses
	}
}

// onceStarted returns a run's time, but at least 1 if its interpreter ever ran, so that a quick run counts as a use.
func onceStarted(s store.Sample, ms int64) int64 { return max(ms, min(s.MemoryBytes, 1)) }

// slowestCall rounds up the time of a run's slowest call, so that any run with a call counts as a use.
func slowestCall(s store.Sample) int64 { return s.CallMS + min(s.Batch, 1) }

// printed is 0 in a thread, where output past the limit goes to a file.
func printed(s store.Sample) int64 {
	if s.InThread {
		return 0
	}
	return max(s.OutputBytes, s.ReturnedBytes)
}

// waited returns a run's longest wait for approval, including one that is still going on.
func waited(s store.Sample) int64 {
	if s.WaitingSince.IsZero() {
		return s.WaitMS
	}
	return max(s.WaitMS, time.Since(s.WaitingSince).Milliseconds())
}

// A load is the weight that a run puts on a shared limit, for so many milliseconds from its start.
type load struct{ ms, weight int64 }

func whileRunning(s store.Sample) load { return load{ms: s.WallMS, weight: 1} }

// whilePending has no weight for a run that had no rows.
func whilePending(s store.Sample) load { return load{ms: waited(s), weight: min(s.Rows, 1)} }

func callsForAMinute(s store.Sample) load { return load{ms: minute, weight: int64(s.ToolCalls)} }

// These say which runs share a limit.
func byCaller(s store.Sample) string { return s.Caller }
func wholeHost(store.Sample) string  { return "" }

// shared is the usage of a limit that a group of runs shares. A run that puts any load on it has used the total load
// of its group at the moment of its start.
func shared(groupOf func(store.Sample) string, loadOf func(store.Sample) load) usage {
	return func(samples []store.Sample) []int64 {
		timelines := map[string]timeline{}
		for _, s := range samples {
			group := groupOf(s)
			timelines[group] = timelines[group].with(s.CreatedAt.UnixMilli(), loadOf(s))
		}
		for _, changes := range timelines {
			changes.accumulate()
		}

		uses := make([]int64, len(samples))
		for i, s := range samples {
			if loadOf(s).weight > 0 {
				uses[i] = timelines[groupOf(s)].totalAt(s.CreatedAt.UnixMilli())
			}
		}
		return uses
	}
}

// A timeline is the changes in the load on one shared limit.
type timeline []change

// A change adds delta to the load at a time in Unix milliseconds. total is the load after it.
type change struct{ at, delta, total int64 }

func (t timeline) with(start int64, l load) timeline {
	return append(t, change{at: start, delta: l.weight}, change{at: start + l.ms + 1, delta: -l.weight})
}

// accumulate sorts the changes, and works out their totals.
func (t timeline) accumulate() {
	slices.SortFunc(t, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var total int64
	for i := range t {
		total += t[i].delta
		t[i].total = total
	}
}

// totalAt returns the load at a time, which may not be before the first change.
func (t timeline) totalAt(at int64) int64 {
	next := sort.Search(len(t), func(i int) bool { return t[i].at > at })
	return t[next-1].total
}

var runningAtOnce = shared(wholeHost, whileRunning)

// queued returns how many runs were waiting for a place when each one started.
func queued(samples []store.Sample) []int64 {
	uses := runningAtOnce(samples)
	for i, s := range samples {
		uses[i] = max(uses[i]-int64(s.Limits.ConcurrentRuns), 0)
	}
	return uses
}
