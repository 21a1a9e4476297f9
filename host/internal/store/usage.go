package store

import (
	"context"
	"fmt"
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

// Samples returns those of the newest runs that have stopped at least once, oldest last.
func (s *Store) Samples(ctx context.Context, scope Scope, filter Filter) (samples []Sample, err error) {
	q := scoped(`SELECT id, caller, profile, created_at, limits, failure, usage, peaks, COALESCE(length(result), 0), runs.thread <> '',
		CASE WHEN status = 'awaiting_approval' THEN (SELECT a.created_at FROM actions a WHERE a.id = action_id) END
		FROM runs JOIN outputs ON run_id = id WHERE `, scope, "caller")
	q.and(filter.RunID != "", "id = ?", filter.RunID)
	q.and(!filter.Since.IsZero(), "created_at >= ?", millis{&filter.Since})
	err = s.read(ctx, func(t *tx) {
		var one Sample
		var limits string
		var failure Failure
		parsed := map[string]config.Limits{} // nearly all runs have the same
		t.each([]any{&one.RunID, &one.Caller, &one.Profile, millis{&one.CreatedAt}, &limits, asJSON{&failure}, asJSON{&one.Usage}, asJSON{&one.Peaks}, &one.ReturnedBytes, &one.InThread, millis{&one.WaitingSince}}, func() {
			var known bool
			if one.Limits, known = parsed[limits]; !known {
				t.fail(asJSON{&one.Limits}.Scan(limits))
				parsed[limits] = one.Limits
			}
			one.Hit = failure.Limit
			samples, one, failure = append(samples, one), Sample{}, Failure{}
		}, fmt.Sprint(q.text, ` ORDER BY created_at DESC LIMIT `, filter.limit()), q.args...)
	})
	return samples, err
}

// Profiles returns the profiles of limits that runs have had.
func (s *Store) Profiles(ctx context.Context, scope Scope) (names []string, err error) {
	err = s.scan(ctx, func(t *tx) { names = t.strings(`SELECT DISTINCT profile FROM runs WHERE `+inScope, scope.and()...) })
	return names, err
}
