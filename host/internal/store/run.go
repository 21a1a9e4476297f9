package store

import (
	"context"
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

const runColumns = `
	id, caller, tenant, os_user, credential,
	COALESCE(idempotency_key, ''), request_digest, reason, thread, profile, limits, created_at,
	status, holder <> '', deaths, action_id, failure`

func (r *Run) columns() []any {
	return []any{
		&r.ID, &r.Caller.Name, &r.Caller.Tenant, &r.OSUser, &r.Credential,
		&r.IdempotencyKey, &r.RequestDigest, &r.Reason, &r.Thread, &r.Profile, asJSON{&r.Limits}, millis{&r.CreatedAt},
		&r.Status, &r.HasHost, &r.Deaths, &r.ActionID, asJSON{&r.Failure},
	}
}

func noSuchRun(id string) error { return actions.Errorf(ErrNotFound, "there is no run %.100q", id) }

func (t *tx) run(scope Scope, id string) (r Run) {
	found := t.query(`
		SELECT `+runColumns+`
		FROM runs
		WHERE id = $4 AND `+inScope,
		scope.args(id)...,
	).scan(r.columns()...)
	if !found {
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

// Script returns a run's script, or nil if it has none.
func (s *Store) Script(ctx context.Context, runID string) (script *Script, err error) {
	err = s.query(ctx, func(t *tx) {
		var code, seed []byte
		if t.query(`SELECT code, seed FROM scripts WHERE run_id = $1`, runID).scan(&code, &seed) {
			script = &Script{Code: string(code)}
			copy(script.Seed[:], seed)
		}
	})
	return script, err
}

// Original returns the id of the run that already has r's idempotency key, or "".
// It is an error if that run was for another request.
func (s *Store) Original(ctx context.Context, r Run) (id string, err error) {
	if r.IdempotencyKey == "" {
		return "", nil
	}
	err = s.read(ctx, func(t *tx) { id = t.original(r) })
	return id, err
}

func (t *tx) original(r Run) (id string) {
	if r.IdempotencyKey == "" {
		return ""
	}
	var digest, tenant string
	found := t.query(`
		SELECT id, request_digest, tenant
		FROM runs
		WHERE caller = $1 AND idempotency_key = $2`,
		r.Caller.Name, r.IdempotencyKey,
	).scan(&id, &digest, &tenant)

	isSameRequest := digest == r.RequestDigest && tenant == r.Caller.Tenant
	if found && !isSameRequest {
		t.fail(actions.Errorf(actions.ErrConflict, "the idempotency_key %q was used for %s, "+
			"which has other code or rows; use a new key for new work", r.IdempotencyKey, id))
	}
	return id
}

// Start stores a new run, and leases it to this host. If r's idempotency key is
// taken, it returns the original run's id and no lease.
func (s *Store) Start(
	ctx context.Context, r Run, script Script, quota config.Threads,
) (id string, lease *Lease, err error) {
	err = s.write(ctx, relaxed, func(t *tx) {
		dependsOnOtherRuns := r.IdempotencyKey != "" || r.Limits.RunsPerIdentity > 0
		if dependsOnOtherRuns {
			t.lock("caller", r.Caller.Name)
		}
		if id = t.original(r); id != "" {
			return
		}
		t.checkRunsPerIdentity(r)

		if r.Thread != "" {
			thread := t.claimThread(r.Caller, r.Thread, quota)
			t.exec(`UPDATE threads SET run_id = $2 WHERE id = $1`, thread.id, r.ID)
		}
		t.insertRun(&r)
		t.exec(`
			INSERT INTO scripts (run_id, code, seed)
			VALUES ($1, $2, $3)`,
			r.ID, []byte(script.Code), script.Seed[:])
		id = r.ID
		lease = t.takeLease(r)
	})
	return id, lease, err
}

// checkRunsPerIdentity fails if r's caller may not have another run under way. It needs the lock on that caller.
func (t *tx) checkRunsPerIdentity(r Run) {
	limit := r.Limits.RunsPerIdentity
	if limit <= 0 {
		return
	}
	// The concatenation keeps the database from using the index of callers, which would go through all the runs
	// that this one has ever had. Few runs are held.
	var held int
	t.query(`
		SELECT count(*)
		FROM runs
		WHERE holder <> '' AND caller || '' = $1`,
		r.Caller.Name,
	).scan(&held)
	if held >= limit {
		t.fail(&sandbox.LimitError{
			Limit:  "runs_per_identity",
			Value:  strconv.Itoa(limit),
			Advice: "nothing was started; wait for one of your runs to end, or cancel it",
		})
	}
}

// insertRun stores a run in the state [run.New], which it also gives to r.
func (t *tx) insertRun(r *Run) {
	r.State = run.New
	t.exec(`
		INSERT INTO runs (
			id, caller, tenant, os_user, credential,
			idempotency_key, request_digest, reason, thread, profile,
			limits, created_at, status)
		VALUES ($1, $2, $3, $4, $5, NULLIF($6, ''), $7, $8, $9, $10, $11, $12, $13)`,
		r.ID, r.Caller.Name, r.Caller.Tenant, r.OSUser, r.Credential,
		r.IdempotencyKey, r.RequestDigest, r.Reason, r.Thread, r.Profile,
		asJSON{r.Limits}, millis{&t.now}, r.Status)
}
