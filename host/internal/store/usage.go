package store

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/host/config"
)

// Usage is what a run has used, over all its attempts. Waiting and look-ahead are not counted, and
// replay only in the last two fields.
type Usage struct {
	CPUMS        int64 `json:"cpu_ms"`
	WallMS       int64 `json:"wall_ms"`
	MemoryBytes  int64 `json:"memory_bytes"`
	OutputBytes  int64 `json:"output_bytes,omitempty"`
	FilesBytes   int64 `json:"files_bytes,omitempty"`
	JournalBytes int64 `json:"journal_bytes,omitempty"`
	ToolCalls    int   `json:"tool_calls,omitempty"`
	// Redactions counts the secrets that were replaced in what the script's calls gave it.
	Redactions int `json:"redactions,omitempty"`
	// Replays counts the times that the script was run again to reach its pause.
	Replays int `json:"replays,omitempty"`
	// ReplayMS is the processor time that those took.
	ReplayMS int64 `json:"replay_ms,omitempty"`
}

// Peaks are the rest of what a run's limits are measured against.
type Peaks struct {
	ScriptBytes int64 `json:"script_bytes,omitempty"`
	// ResultBytes is the largest result or arguments of one call, and CallMS the slowest call.
	ResultBytes int64 `json:"result_bytes,omitempty"`
	CallMS      int64 `json:"call_ms,omitempty"`
	// PlanBytes is the journal together with the rows of a plan.
	PlanBytes int64 `json:"plan_bytes,omitempty"`
	// Batch is the most calls asked for at once, and Rows the most in one action.
	Batch int64 `json:"batch,omitempty"`
	Rows  int64 `json:"rows,omitempty"`
	// WaitMS is the longest time from an action's making to one of its claims.
	WaitMS int64 `json:"wait_ms,omitempty"`
}

// A Sample is what one run has used.
type Sample struct {
	RunID, Caller, Profile string
	CreatedAt              time.Time
	Limits                 config.Limits
	// Hit is the limit that stopped it, if any.
	Hit string
	// WaitingSince is set while it waits for approval.
	WaitingSince time.Time
	InThread     bool
	Usage
	Peaks
	// ReturnedBytes is the size of the script's own result.
	ReturnedBytes int64
}

const selectSamples = `
	SELECT id, caller, profile, created_at, limits, failure,
		usage, peaks, COALESCE(length(result), 0), runs.thread <> '',
		CASE WHEN status = 'awaiting_approval' THEN (SELECT a.created_at FROM actions a WHERE a.id = action_id) END
	FROM runs JOIN outputs ON run_id = id`

// Samples returns what the newest runs have used, newest first. It leaves out runs that have never stopped.
func (s *Store) Samples(ctx context.Context, scope Scope, filter Filter) (samples []Sample, err error) {
	q := newListQuery(selectSamples, scope, "caller")
	q.whereEqual("id", filter.RunID)
	if !filter.Since.IsZero() {
		q.where("created_at >= ?", millis{&filter.Since})
	}

	err = s.read(ctx, func(t *tx) {
		var sample Sample
		var limitsJSON string
		var failure Failure
		into := []any{
			&sample.RunID, &sample.Caller, &sample.Profile, millis{&sample.CreatedAt}, &limitsJSON, asJSON{&failure},
			asJSON{&sample.Usage}, asJSON{&sample.Peaks}, &sample.ReturnedBytes, &sample.InThread,
			millis{&sample.WaitingSince},
		}
		parsedLimits := map[string]config.Limits{} // nearly all runs have the same
		t.query(q.orderBy("created_at DESC", filter.limit()), q.args...).each(into, func() {
			if _, isParsed := parsedLimits[limitsJSON]; !isParsed {
				var limits config.Limits
				t.fail(asJSON{&limits}.Scan(limitsJSON))
				parsedLimits[limitsJSON] = limits
			}
			sample.Limits = parsedLimits[limitsJSON]
			sample.Hit = failure.Limit
			samples = append(samples, sample)

			// Scanning JSON leaves alone the fields that the text omits.
			sample = Sample{}
			failure = Failure{}
		})
	})
	return samples, err
}

// Profiles returns the profiles of limits that runs have had.
func (s *Store) Profiles(ctx context.Context, scope Scope) (names []string, err error) {
	err = s.queryUntimed(ctx, func(t *tx) {
		names = t.query(`SELECT DISTINCT profile FROM runs WHERE `+inScope, scope.args()...).strings()
	})
	return names, err
}
