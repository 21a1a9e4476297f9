// Package runner is what an agent does with runs: it starts them, waits for them, lists them and cancels them.
// It checks a request, leaves the work to the engine, and answers with a report.
//
// A run never depends on the request that started it: if the request's context ends, the run goes on. An actor
// reaches only the runs in its scope. A [Service] is safe for concurrent use.
package runner

import (
	"context"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/engine"
	"github.com/drawbridge/drawbridge/host/internal/report"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/host/internal/threads"
	"github.com/drawbridge/drawbridge/sandbox"
)

// maxKey bounds an idempotency key, in bytes.
const maxKey = 256

// A Service starts and follows runs.
type Service struct {
	Store    *store.Store
	Bridge   *bridge.Bridge
	Settings *settings.Manager
	Engine   *engine.Engine
}

// Run runs a script until it ends or waits for a person, or until ctx ends.
func (s *Service) Run(ctx context.Context, actor auth.Actor, script api.Script) (*report.Report, error) {
	caller, err := s.Settings.Caller(actor)
	if err != nil {
		return nil, err
	}
	r, err := s.newScriptRun(caller, script)
	if err != nil {
		return nil, err
	}
	runID, err := s.Store.Original(ctx, r)
	if err != nil {
		return nil, err
	}
	if isRepeat := runID != ""; !isRepeat {
		if runID, err = s.Engine.Start(ctx, r, script.Code); err != nil {
			return nil, err
		}
	}

	outcome, err := s.wait(ctx, actor, runID, waitOptions{until: hasStopped})
	if store.IsUnavailable(err) { // the run is stored, so the agent must not be led to send it again
		return report.Of(store.Snapshot{Run: store.Run{ID: runID, State: run.New}, Damage: err}, ""), nil
	}
	return outcome, err
}

// newScriptRun checks a script, and returns its run as it is to be stored.
func (s *Service) newScriptRun(caller tool.Caller, script api.Script) (store.Run, error) {
	request := "code " + script.Code
	if script.Thread != "" {
		if err := threads.CheckName(script.Thread); err != nil {
			return store.Run{}, err
		}
		request = "thread " + script.Thread + " " + request
	}
	r, err := s.newRun(caller, script.IdempotencyKey, []byte(request))
	if err != nil {
		return store.Run{}, err
	}
	r.Reason = s.Bridge.Redact(script.Reason)
	r.Thread = script.Thread

	r.Limits, err = r.Limits.Lowered(script.Limits)
	switch {
	case err != nil:
		return store.Run{}, actions.Errorf(actions.ErrInvalid, "%v", err)
	case len(script.Code) > int(r.Limits.Script):
		const advice = "fetch data with a tool, and do not paste it into the code"
		return store.Run{}, sandbox.SizeLimit("script", int64(r.Limits.Script), advice)
	case !utf8.ValidString(script.Code):
		return store.Run{}, actions.Errorf(actions.ErrInvalid, "the script is not valid UTF-8; save it in that encoding")
	}
	return r, nil
}

// newRun returns a run that is not yet stored. request is all that a repeat of its idempotency key must have the same.
func (s *Service) newRun(caller tool.Caller, key string, request []byte) (store.Run, error) {
	isPrintable := utf8.ValidString(key) && !strings.ContainsFunc(key, unicode.IsControl)
	if len(key) > maxKey || !isPrintable {
		return store.Run{}, actions.Errorf(actions.ErrInvalid,
			"an idempotency_key is printable text of at most %d bytes", maxKey)
	}
	current := s.Settings.Current()
	profile := current.People.ProfileOf(caller)
	return store.Run{
		ID:             store.NewID("run"),
		Caller:         actions.Caller{Name: caller.Name, Tenant: caller.Tenant},
		OSUser:         caller.OSUser,
		Credential:     caller.Credential,
		IdempotencyKey: key,
		RequestDigest:  actions.Digest(request),
		Profile:        profile,
		Limits:         current.LimitsOf(profile),
	}, nil
}

// Source returns a run's code, or "" if it has none.
func (s *Service) Source(ctx context.Context, actor auth.Actor, runID string) (string, error) {
	if _, err := s.Store.Run(ctx, actor.Scope(), runID); err != nil {
		return "", err
	}
	script, err := s.Store.Script(ctx, runID)
	if script == nil {
		return "", err
	}
	return script.Code, err
}

// A Summary is a run in a list.
type Summary struct {
	RunID     string     `json:"run_id"`
	Status    run.Status `json:"status"`
	Caller    string     `json:"caller"`
	Reason    string     `json:"reason,omitempty"`
	ActionID  string     `json:"action_id,omitempty"`
	CreatedAt time.Time  `json:"created_at"`
}

// List returns runs, newest first.
func (s *Service) List(ctx context.Context, actor auth.Actor, filter store.Filter) ([]Summary, error) {
	runs, err := s.Store.Runs(ctx, actor.Scope(), filter)
	list := make([]Summary, len(runs))
	for i, r := range runs {
		list[i] = Summary{
			RunID:     r.ID,
			Status:    r.Status,
			Caller:    r.Caller.Name,
			Reason:    r.Reason,
			ActionID:  r.ActionID,
			CreatedAt: r.CreatedAt,
		}
	}
	return list, err
}
