package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/drawbridge/drawbridge/actions"
)

// Calls are calls to one tool that ended alike.
type Calls struct {
	Tool   string `json:"tool_name"`
	Status string `json:"status"`
	Count  int    `json:"count"`
	// These are set for gated calls.
	ActionID string `json:"action_id,omitempty"`
	Rows     string `json:"rows,omitempty"`
	EditedBy string `json:"edited_by,omitempty"`
	// Reason is why a reviewer skipped or rejected the rows.
	Reason string `json:"reason,omitempty"`
}

// Output is what a run had produced when it last stopped.
type Output struct {
	Stdout, Stderr []byte
	Result         json.RawMessage
	Images         []Image
	Usage          *Usage
	Thread         *ThreadReport
	Peaks          Peaks
	// Calls is stored for direct calls. A [Snapshot] adds the gated ones, from their rows.
	Calls []Calls
}

// An Image is a chart that a script has saved or shown.
type Image struct {
	// Name is that of the file that it was saved as, if any.
	Name   string `json:"name,omitempty"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	PNG    []byte `json:"png,omitempty"`
}

// output returns the zero Output for a run that has never stopped.
func (t *tx) output(runID string) (o Output) {
	t.query(`
		SELECT stdout, stderr, result,
			usage, calls, peaks, thread, images
		FROM outputs
		WHERE run_id = $1`,
		runID,
	).scan(
		&o.Stdout, &o.Stderr, (*[]byte)(&o.Result),
		asJSON{&o.Usage}, asJSON{&o.Calls}, asJSON{&o.Peaks}, asJSON{&o.Thread}, asJSON{&o.Images},
	)
	return o
}

func (t *tx) saveOutput(runID string, o Output) {
	t.exec(`
		INSERT INTO outputs (run_id, stdout, stderr, result, usage, calls, peaks, thread, images)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (run_id) DO UPDATE
		SET stdout = $2, stderr = $3, result = $4, usage = $5, calls = $6, peaks = $7, thread = $8, images = $9`,
		runID, o.Stdout, o.Stderr, []byte(o.Result),
		asJSON{o.Usage}, asJSON{o.Calls}, asJSON{o.Peaks}, asJSON{o.Thread}, asJSON{o.Images})
}

// A Snapshot is all that is known of a run at one moment.
type Snapshot struct {
	Run
	Output
	// Action is nil if the run has none, or if Damage says why it cannot be read.
	Action *actions.Action
	Damage error
}

// Snapshot returns a run with one of its actions. That is the latest action, unless actionID names another and the
// latest needs no person. The snapshot may be shared with other callers, so none may change it.
func (s *Store) Snapshot(ctx context.Context, scope Scope, id, actionID string) (Snapshot, error) {
	var pendingID string
	var changes int64
	err := s.query(ctx, func(t *tx) {
		t.query(`
			SELECT a.id, a.changes
			FROM runs JOIN actions a ON a.id = runs.action_id
			WHERE runs.id = $4 AND runs.status = 'awaiting_approval' AND `+inScope,
			scope.args(id)...,
		).scan(&pendingID, &changes)
	})
	if err != nil {
		return Snapshot{}, err
	}
	if pendingID == "" {
		return s.readSnapshot(ctx, scope, id, actionID)
	}

	// A run that waits for approval changes only with its action, so the polls of one moment can share one reading.
	key := fmt.Sprint(pendingID, " ", changes, " ", actionID)
	shared, err, _ := s.polls.Do(key, func() (any, error) { return s.readSnapshot(ctx, scope, id, actionID) })
	return shared.(Snapshot), err
}

func (s *Store) readSnapshot(ctx context.Context, scope Scope, id, actionID string) (snap Snapshot, err error) {
	err = s.read(ctx, func(t *tx) {
		snap.Run = t.run(scope, id)
		snap.Output = t.output(id)
		if snap.Run.Thread != "" && snap.Output.Thread == nil {
			snap.Output.Thread = &ThreadReport{Name: snap.Run.Thread}
		}
		if snap.ActionID == "" {
			return
		}

		if actionID == "" || snap.Status.Waiting() {
			actionID = snap.ActionID
		}
		snap.Calls = append(snap.Calls, t.gatedCalls(id)...)
		snap.Action, snap.Damage = t.tryAction(Scope{}, actionID, Brief, withoutResults)
	})
	return snap, err
}

// gatedCalls groups the rows of all a run's actions, in the order of each group's first row.
func (t *tx) gatedCalls(runID string) (groups []Calls) {
	var group Calls
	var n int
	rowsOf := map[Calls]actions.RowSet{}
	t.query(`
		SELECT a.id, r.n, r.tool, r.status, r.edited_by,
			CASE WHEN r.status IN ('skipped', 'rejected') THEN r.note ELSE '' END
		FROM actions a JOIN action_rows r ON r.action_id = a.id
		WHERE a.run_id = $1
		ORDER BY a.created_at, a.id, r.n`,
		runID,
	).each([]any{&group.ActionID, &n, &group.Tool, &group.Status, &group.EditedBy, &group.Reason}, func() {
		if rowsOf[group] == nil {
			groups = append(groups, group)
		}
		rowsOf[group] = append(rowsOf[group], n)
	})

	for i, group := range groups {
		rows := rowsOf[group]
		groups[i].Count = len(rows)
		groups[i].Rows = rows.String()
	}
	return groups
}
