package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A Failure says why a run failed.
type Failure struct {
	// Kind is "exception", "limit", "crash" or "diverged".
	Kind      string `json:"kind"`
	Message   string `json:"message"`
	Traceback string `json:"traceback,omitempty"`
	// Limit is the name of the limit that was reached.
	Limit string `json:"limit,omitempty"`
}

// A Run is a script, or rows without one, and how far it has got.
type Run struct {
	ID                 string
	Caller             actions.Caller
	OSUser, Credential string
	IdempotencyKey     string
	// RequestDigest covers the code or rows that the key was used for.
	RequestDigest   string
	Reason          string
	Thread, Profile string
	Limits          config.Limits
	CreatedAt       time.Time

	run.State
	// ActionID is that of its latest action.
	ActionID string
	Failure  *Failure
}

// A Script is a run's code, and the seed of its randomness.
type Script struct {
	Code string
	Seed [32]byte
}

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
	Usage          *Usage
	Thread         *ThreadReport
	Peaks          Peaks
	// Calls is stored for direct calls. Those that are gated are added from their rows.
	Calls []Calls
}

const runColumns = `id, caller, tenant, os_user, credential, COALESCE(idempotency_key, ''), request_digest, reason, limits,
	created_at, status, action_id, failure, holder <> '', deaths, profile, thread`

func (r *Run) columns() []any {
	return []any{&r.ID, &r.Caller.Name, &r.Caller.Tenant, &r.OSUser, &r.Credential, &r.IdempotencyKey, &r.RequestDigest, &r.Reason, asJSON{&r.Limits},
		millis{&r.CreatedAt}, &r.Status, &r.ActionID, asJSON{&r.Failure}, &r.Held, &r.Deaths, &r.Profile, &r.Thread}
}

func noSuchRun(id string) error { return actions.Errorf(ErrNotFound, "there is no run %.100q", id) }

func (t *tx) run(scope Scope, id string) (r Run) {
	if !t.get(r.columns(), `SELECT `+runColumns+` FROM runs WHERE id = $4 AND `+inScope, scope.and(id)...) {
		t.fail(noSuchRun(id))
	}
	return r
}

// Run returns one run. Every script and every poll calls it, so it sweeps only if time has overtaken this very run.
func (s *Store) Run(ctx context.Context, scope Scope, id string) (Run, error) {
	var r Run
	var needsSweep bool
	err := s.query(ctx, func(t *tx) { r, needsSweep = t.checkRun(scope, id) })
	if err != nil || !needsSweep {
		return r, err
	}
	if err := s.sweep(ctx); err != nil {
		return Run{}, err
	}
	return s.storedRun(ctx, scope, id)
}

// Run returns the leased run as it is stored. It does not sweep.
func (l *Lease) Run(ctx context.Context) (Run, error) {
	return l.store.storedRun(ctx, Scope{}, l.RunID)
}

func (s *Store) storedRun(ctx context.Context, scope Scope, id string) (r Run, err error) {
	err = s.query(ctx, func(t *tx) { r = t.run(scope, id) })
	return r, err
}

// original returns the id of the run that already has r's idempotency key, or "".
func (t *tx) original(r Run) (id string) {
	var digest, tenant string
	found := r.IdempotencyKey != "" && t.get([]any{&id, &digest, &tenant},
		`SELECT id, request_digest, tenant FROM runs WHERE caller = $1 AND idempotency_key = $2`, r.Caller.Name, r.IdempotencyKey)
	if found && (digest != r.RequestDigest || tenant != r.Caller.Tenant) {
		t.fail(actions.Errorf(actions.ErrConflict, "the idempotency_key %q was used for %s, which has other code or rows; use a new key for new work", r.IdempotencyKey, id))
	}
	return id
}

// Original returns the id of the run that already has r's idempotency key, or "".
// It is an error if that run was for another request.
func (s *Store) Original(ctx context.Context, r Run) (id string, err error) {
	if r.IdempotencyKey != "" {
		err = s.read(ctx, func(t *tx) { id = t.original(r) })
	}
	return id, err
}

func (t *tx) insertRun(r *Run) {
	r.State = run.New
	t.exec(`INSERT INTO runs (id, caller, tenant, os_user, idempotency_key, request_digest, reason, limits, created_at, credential, profile, thread, status)
		VALUES ($1, $2, $3, $4, NULLIF($5, ''), $6, $7, $8, $9, $10, $11, $12, $13)`,
		r.ID, r.Caller.Name, r.Caller.Tenant, r.OSUser, r.IdempotencyKey, r.RequestDigest, r.Reason, asJSON{r.Limits}, millis{&t.now}, r.Credential, r.Profile, r.Thread, r.Status)
}

// Start stores a new run, and leases it to this host. If r's idempotency key is
// taken, it returns the original run's id and no lease.
func (s *Store) Start(ctx context.Context, r Run, script Script, quota config.Threads) (id string, lease *Lease, err error) {
	err = s.write(ctx, false, func(t *tx) {
		if r.IdempotencyKey != "" || r.Limits.RunsPerIdentity > 0 {
			t.lock("caller", r.Caller.Name)
		}
		if id = t.original(r); id != "" {
			return
		}
		if most, held := r.Limits.RunsPerIdentity, 0; most > 0 {
			// The concatenation keeps the search to the few runs that are held, and off all of the caller's.
			if t.get([]any{&held}, `SELECT count(*) FROM runs WHERE holder <> '' AND caller || '' = $1`, r.Caller.Name); held >= most {
				t.fail(&sandbox.LimitError{Limit: "runs_per_identity", Value: strconv.Itoa(most), Advice: "nothing was started; wait for one of your runs to end, or cancel it"})
			}
		}
		if r.Thread != "" {
			t.exec(`UPDATE threads SET run_id = $2 WHERE id = $1`, t.claimThread(r.Caller, r.Thread, quota).id, r.ID)
		}
		t.insertRun(&r)
		t.exec(`INSERT INTO scripts (run_id, code, seed) VALUES ($1, $2, $3)`, r.ID, []byte(script.Code), script.Seed[:])
		id, lease = r.ID, s.take(t, r)
	})
	return id, lease, err
}

// Script returns a run's script, or nil if it has none.
func (s *Store) Script(ctx context.Context, runID string) (script *Script, err error) {
	err = s.query(ctx, func(t *tx) {
		var code, seed []byte
		if t.get([]any{&code, &seed}, `SELECT code, seed FROM scripts WHERE run_id = $1`, runID) {
			script = &Script{Code: string(code)}
			copy(script.Seed[:], seed)
		}
	})
	return script, err
}

func (t *tx) output(runID string) (o Output) {
	t.get([]any{&o.Stdout, &o.Stderr, (*[]byte)(&o.Result), asJSON{&o.Usage}, asJSON{&o.Calls}, asJSON{&o.Peaks}, asJSON{&o.Thread}},
		`SELECT stdout, stderr, result, usage, calls, peaks, thread FROM outputs WHERE run_id = $1`, runID)
	return o
}

// A Snapshot is all that is known of a run at one moment.
type Snapshot struct {
	Run
	Output
	// Action is nil if the run has none, or if Damage says why it cannot be read.
	Action *actions.Action
	Damage error
}

// Snapshot returns a run with one of its actions: the latest, unless another is
// named and the latest needs no person. It may be shared with other callers, so none may change it.
func (s *Store) Snapshot(ctx context.Context, scope Scope, id, actionID string) (Snapshot, error) {
	// A run that waits for approval changes only with its action, so the polls of one moment can share one reading.
	var waitingFor string
	var changes int64
	err := s.query(ctx, func(t *tx) {
		t.get([]any{&waitingFor, &changes}, `SELECT a.id, a.changes FROM runs JOIN actions a ON a.id = runs.action_id
			WHERE runs.id = $4 AND runs.status = 'awaiting_approval' AND `+inScope, scope.and(id)...)
	})
	if err != nil {
		return Snapshot{}, err
	}
	if waitingFor == "" {
		return s.snapshot(ctx, scope, id, actionID)
	}
	shared, err, _ := s.polls.Do(fmt.Sprint(waitingFor, " ", changes, " ", actionID), func() (any, error) {
		return s.snapshot(ctx, scope, id, actionID)
	})
	return shared.(Snapshot), err
}

func (s *Store) snapshot(ctx context.Context, scope Scope, id, actionID string) (snap Snapshot, err error) {
	err = s.read(ctx, func(t *tx) {
		snap.Run, snap.Output = t.run(scope, id), t.output(id)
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
		snap.Action, snap.Damage = t.tryAction(Scope{}, actionID, Brief, false)
	})
	return snap, err
}

func (t *tx) gatedCalls(runID string) (calls []Calls) {
	var c Calls
	var n int
	rows := map[Calls]actions.RowSet{}
	t.each([]any{&c.ActionID, &n, &c.Tool, &c.Status, &c.EditedBy, &c.Reason}, func() {
		if rows[c] == nil {
			calls = append(calls, c)
		}
		rows[c] = append(rows[c], n)
	}, `SELECT a.id, r.n, r.tool, r.status, r.edited_by, CASE WHEN r.status IN ('skipped', 'rejected') THEN r.note ELSE '' END
		FROM actions a JOIN action_rows r ON r.action_id = a.id
		WHERE a.run_id = $1 ORDER BY a.created_at, a.id, r.n`, runID)
	for i, c := range calls {
		calls[i].Count, calls[i].Rows = len(rows[c]), rows[c].String()
	}
	return calls
}
