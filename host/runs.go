package host

import (
	"context"
	"crypto/rand"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

const maxKey = 256

// MaxWait is how long a front door lets a request take, since clients give up at 60 seconds.
const MaxWait = 44 * time.Second

// Wait turns a request's wait_seconds into a time of at most [MaxWait].
func Wait(seconds float64) time.Duration {
	return time.Duration(min(max(seconds, 0), MaxWait.Seconds()) * float64(time.Second))
}

// A Script is Python to run.
type Script struct {
	Code string
	// Reason is shown to the reviewer for each write that gives none of its own.
	Reason string
	// Thread, if set, names the variables and files that the script shares with the identity's others.
	Thread string
	// IdempotencyKey, if set, makes a repeat of the request return the original run.
	IdempotencyKey string
	// Limits lower the config's. A zero field leaves that limit as it is.
	Limits config.Limits
}

func (h *Host) newRun(caller tool.Caller, key string, request []byte) (store.Run, error) {
	if len(key) > maxKey || !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl) {
		return store.Run{}, actions.Errorf(ErrInvalid, "an idempotency_key is printable text of at most %d bytes", maxKey)
	}
	people := h.now().people.holding(caller.Name, caller.Credential)
	profile := people.identity(caller.Name).Profile
	return store.Run{ID: store.NewID("run"), Caller: actions.Caller{Name: caller.Name, Tenant: caller.Tenant}, OSUser: caller.OSUser, Credential: caller.Credential,
		IdempotencyKey: key, RequestDigest: actions.Digest(request), Profile: profile, Limits: people.LimitsOf(profile)}, nil
}

// Run runs a script until it ends or waits for a person. If ctx ends first, the
// run goes on and the report says so. A script that fails is a report, not an
// error: an error means that no run was started, or that the state cannot be read.
func (s *Session) Run(ctx context.Context, script Script) (*Report, error) {
	h := s.host
	caller, err := s.caller()
	if err != nil {
		return nil, err
	}
	request := "code " + script.Code
	if script.Thread != "" {
		if err := checkThread(script.Thread); err != nil {
			return nil, err
		}
		request = "thread " + script.Thread + " " + request
	}
	r, err := h.newRun(caller, script.IdempotencyKey, []byte(request))
	if err != nil {
		return nil, err
	}
	r.Reason, r.Thread = h.bridge.Redact(script.Reason), script.Thread
	switch r.Limits, err = r.Limits.Lowered(script.Limits); {
	case err != nil:
		return nil, actions.Errorf(ErrInvalid, "%v", err)
	case len(script.Code) > int(r.Limits.Script):
		return nil, sandbox.SizeLimit("script", int64(r.Limits.Script), "fetch data with a tool, and do not paste it into the code")
	case !utf8.ValidString(script.Code):
		return nil, actions.Errorf(ErrInvalid, "the script is not valid UTF-8; save it in that encoding")
	}
	id, err := h.store.Original(ctx, r)
	if id == "" && err == nil {
		err = h.queue.add(&h.queue.started, caller.Name, func() (lease *store.Lease, err error) {
			stored := store.Script{Code: script.Code}
			rand.Read(stored.Seed[:])
			id, lease, err = h.store.Start(ctx, r, stored, h.now().Threads)
			return lease, err
		})
	}
	if err != nil {
		return nil, err
	}
	report, err := s.await(ctx, id, waiting{until: stopped})
	if store.IsUnavailable(err) { // the run is stored, and must not be sent again
		return reportOf(store.Snapshot{Run: store.Run{ID: id, State: run.New}, Damage: err}, ""), nil
	}
	return report, err
}

// Report returns a run as it stands.
func (s *Session) Report(ctx context.Context, runID string) (*Report, error) {
	return s.await(ctx, runID, waiting{until: func(store.Run) bool { return true }})
}

// Await waits until a run ends or needs a person for something new, or until ctx ends.
func (s *Session) Await(ctx context.Context, runID string) (*Report, error) {
	var first *store.Run
	return s.await(ctx, runID, waiting{patient: true, until: func(run store.Run) bool {
		if first == nil {
			first = &run
		} else if run.Status == Running {
			first.Status = Running
		}
		return stopped(run) && (run.Status.Ended() || run.Status != first.Status || run.ActionID != first.ActionID)
	}})
}

// Resume continues a run whose action is decided, until it ends or waits for a
// person again. If another host has the run, it waits for that one.
func (s *Session) Resume(ctx context.Context, runID string) (*Report, error) {
	if err := s.host.Usable(); err != nil {
		return nil, err
	}
	return s.await(ctx, runID, waiting{until: stopped, evenIfStalled: true})
}

// Cancel ends a run. Rows that have not been sent never will be.
func (s *Session) Cancel(ctx context.Context, runID string) (*Report, error) {
	return s.cancel(ctx, s.scope(), runID)
}

// Withdraw is [Session.Cancel] for the session's own runs alone, whatever its roles. It is the one to offer an agent.
func (s *Session) Withdraw(ctx context.Context, runID string) (*Report, error) {
	scope := s.scope()
	scope.Caller = s.name
	return s.cancel(ctx, scope, runID)
}

func (s *Session) cancel(ctx context.Context, scope store.Scope, runID string) (*Report, error) {
	if err := s.host.store.Cancel(ctx, scope, runID, s.signed(audit.Record{})); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // for a write that is under way
	defer cancel()
	return s.await(ctx, runID, waiting{until: stopped})
}

func stopped(run store.Run) bool { return run.Status != Running && !run.Held }

// waiting says how to wait for a run.
type waiting struct {
	until         func(store.Run) bool
	evenIfStalled bool   // continue it even if hosts have died with it
	patient       bool   // go on waiting if the run cannot be continued for now
	actionID      string // the action to report, if not the latest
}

// await continues the run whenever it is ready, so that a host needs no [Host.Serve] to make progress.
func (s *Session) await(ctx context.Context, runID string, w waiting) (*Report, error) {
	h := s.host
	var stalled error
	for {
		changed := h.store.Changes(runID)
		r, err := h.store.Run(ctx, s.scope(), runID)
		if err != nil {
			return nil, err
		}
		if w.until(r) {
			break
		}
		shouldResume := r.Phase() == run.Ready || r.Phase() == run.Stalled && w.evenIfStalled
		if shouldResume && h.Usable() == nil {
			if stalled = h.queue.resume(runID, r.Caller.Name); stalled != nil && !w.patient {
				break
			}
		}
		if full := h.store.Full(); full != nil && !w.patient {
			stalled = full
			break
		}
		if !h.queue.pause(ctx, changed) {
			break
		}
	}
	address := h.Address(ctx) // before the snapshot, which is not to be held while the database is waited for
	snapshot, err := h.store.Snapshot(ctx, s.scope(), runID, w.actionID)
	if err != nil {
		return nil, err
	}
	report := reportOf(snapshot, address)
	if stalled != nil && report.Status == Running {
		report.Warning = "The run cannot go on for now, and a serving host will try again: " + h.bridge.Redact(stalled.Error())
	}
	return report, nil
}

// Source returns a run's code, or "" if it has none.
func (s *Session) Source(ctx context.Context, runID string) (string, error) {
	if _, err := s.host.store.Run(ctx, s.scope(), runID); err != nil {
		return "", err
	}
	script, err := s.host.store.Script(ctx, runID)
	if script == nil {
		return "", err
	}
	return script.Code, err
}

// A Filter narrows a list. Its zero value lists everything.
type Filter = store.Filter

// A RunSummary is a run in a list.
type RunSummary struct {
	RunID     string    `json:"run_id"`
	Status    Status    `json:"status"`
	Caller    string    `json:"caller"`
	Reason    string    `json:"reason,omitempty"`
	ActionID  string    `json:"action_id,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// Runs lists runs, newest first.
func (s *Session) Runs(ctx context.Context, filter Filter) ([]RunSummary, error) {
	runs, err := s.host.store.Runs(ctx, s.scope(), filter)
	list := make([]RunSummary, len(runs))
	for i, r := range runs {
		list[i] = RunSummary{r.ID, r.Status, r.Caller.Name, r.Reason, r.ActionID, r.CreatedAt}
	}
	return list, err
}
