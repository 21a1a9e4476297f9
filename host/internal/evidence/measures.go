package evidence

import (
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A measure ties a limit to what runs have used of it.
type measure struct {
	name, about string
	unit        unit
	// effect completes "the run would have …". A run goes on past any limit whose effect is not stopped.
	effect string
	// floor is the least value that is suggested.
	floor int64
	limit func(config.Limits) int64
	used  usage
	// written returns the limit as a config has it. It is nil unless limit works a default out from other limits.
	written func(config.Limits) int64
	// isSetByIdentity is nil unless an identity can have a value of its own.
	isSetByIdentity func(config.Identity) bool
	// cutsCallsShort says that a call ends when it passes the limit, so that what it needed is not known.
	cutsCallsShort bool
	// isEstimate says that the use is worked out from when runs started and how long they took.
	isEstimate bool
}

// These are the effects that several limits have.
const (
	stopped = "stopped"
	refused = "been refused"
)

// measures are in the order of a report.
var measures = []measure{
	{
		name:   "cpu",
		about:  "Processor time",
		unit:   milliseconds,
		effect: stopped,
		floor:  second,
		limit:  func(l config.Limits) int64 { return l.CPU.Milliseconds() },
		used:   perRun(func(s store.Sample) int64 { return onceStarted(s, s.CPUMS) }),
	},
	{
		name:   "wall",
		about:  "Elapsed time, without the wait for a person",
		unit:   milliseconds,
		effect: stopped,
		floor:  30 * second,
		limit:  func(l config.Limits) int64 { return l.Wall.Milliseconds() },
		used:   perRun(func(s store.Sample) int64 { return onceStarted(s, s.WallMS) }),
	},
	{
		name:   "memory",
		about:  "The interpreter's memory",
		unit:   bytes,
		effect: stopped,
		floor:  32 << 20,
		limit:  func(l config.Limits) int64 { return int64(l.Memory) },
		used:   perRun(func(s store.Sample) int64 { return s.MemoryBytes }),
	},
	{
		name:   "script",
		about:  "The size of the code",
		unit:   bytes,
		effect: refused,
		floor:  32 << 10,
		limit:  func(l config.Limits) int64 { return int64(l.Script) },
		used:   perRun(func(s store.Sample) int64 { return s.ScriptBytes }),
	},
	{
		name:   "output",
		about:  "What was printed, or the result",
		unit:   bytes,
		effect: "had output cut",
		floor:  8 << 10,
		limit:  func(l config.Limits) int64 { return int64(l.Output) },
		used:   perRun(printed),
	},
	{
		name:   "files",
		about:  "Files in /tmp and /thread",
		unit:   bytes,
		effect: stopped,
		floor:  1 << 20,
		limit:  func(l config.Limits) int64 { return int64(l.Files) },
		used:   perRun(func(s store.Sample) int64 { return s.FilesBytes }),
	},
	{
		name:   "journal",
		about:  "All the results that a run has had, and its plan",
		unit:   bytes,
		effect: "stopped, or needed more reviews",
		floor:  4 << 20,
		limit:  func(l config.Limits) int64 { return int64(l.Journal) },
		used:   perRun(func(s store.Sample) int64 { return max(s.JournalBytes, s.PlanBytes) }),
	},
	{
		name:   "tool_calls",
		about:  "Calls and searches",
		unit:   number,
		effect: stopped,
		floor:  100,
		limit:  func(l config.Limits) int64 { return int64(l.ToolCalls) },
		used:   perRun(func(s store.Sample) int64 { return int64(s.ToolCalls) }),
	},
	{
		name:           "result",
		about:          "The largest result or arguments of one call",
		unit:           bytes,
		effect:         "had a call fail",
		floor:          1 << 20,
		limit:          func(l config.Limits) int64 { return int64(l.Result) },
		used:           perRun(func(s store.Sample) int64 { return s.ResultBytes }),
		cutsCallsShort: true,
	},
	{
		name:           "call_timeout",
		about:          "The slowest call",
		unit:           milliseconds,
		effect:         "had a call time out",
		floor:          10 * second,
		limit:          func(l config.Limits) int64 { return l.CallTimeout.Milliseconds() },
		used:           perRun(slowestCall),
		cutsCallsShort: true,
	},
	{
		name:   "parallel_calls",
		about:  "Calls asked for at once",
		unit:   number,
		effect: "had calls wait their turn",
		floor:  5,
		limit:  func(l config.Limits) int64 { return int64(l.ParallelCalls) },
		used:   perRun(func(s store.Sample) int64 { return s.Batch }),
	},
	{
		name:   "action_rows",
		about:  "The rows of one action",
		unit:   number,
		effect: "needed more reviews, or stopped",
		floor:  100,
		limit:  func(l config.Limits) int64 { return int64(l.ActionRows) },
		used:   perRun(func(s store.Sample) int64 { return s.Rows }),
	},
	{
		name:   "approval_ttl",
		about:  "The time from asking to the last write",
		unit:   milliseconds,
		effect: "expired",
		floor:  hour,
		limit:  func(l config.Limits) int64 { return l.ApprovalTTL.Milliseconds() },
		used:   perRun(waited),
	},
	{
		name:   "replay",
		about:  "Processor time spent on running a script again after its reviews",
		unit:   milliseconds,
		effect: stopped,
		floor:  10 * second,
		limit:  func(l config.Limits) int64 { return l.ReplayLimit().Milliseconds() },
		used:   perRun(func(s store.Sample) int64 { return s.ReplayMS }),

		written: func(l config.Limits) int64 { return l.Replay.Milliseconds() },
	},
	{
		name:       "concurrent_runs",
		about:      "Runs under way at once",
		unit:       number,
		effect:     "queued",
		floor:      5,
		limit:      func(l config.Limits) int64 { return int64(l.ConcurrentRuns) },
		used:       runningAtOnce,
		isEstimate: true,
	},
	{
		name:       "queued_runs",
		about:      "Runs waiting for a place",
		unit:       number,
		effect:     refused,
		floor:      10,
		limit:      func(l config.Limits) int64 { return int64(l.QueuedRuns) },
		used:       queued,
		isEstimate: true,
	},
	{
		name:       "pending_actions",
		about:      "One identity's undecided actions",
		unit:       number,
		effect:     stopped,
		floor:      10,
		limit:      func(l config.Limits) int64 { return int64(l.PendingActions) },
		used:       shared(byCaller, whilePending),
		isEstimate: true,
	},
	{
		name:       "runs_per_identity",
		about:      "One identity's runs at once",
		unit:       number,
		effect:     refused,
		floor:      5,
		limit:      func(l config.Limits) int64 { return int64(l.RunsPerIdentity) },
		used:       shared(byCaller, whileRunning),
		isEstimate: true,
	},
	{
		name:       "calls_per_minute",
		about:      "One identity's calls in a minute",
		unit:       number,
		effect:     "had a call refused",
		floor:      100,
		limit:      func(l config.Limits) int64 { return int64(l.CallsPerMinute) },
		used:       shared(byCaller, callsForAMinute),
		isEstimate: true,

		isSetByIdentity: func(identity config.Identity) bool { return identity.CallsPerMinute != 0 },
	},
}
