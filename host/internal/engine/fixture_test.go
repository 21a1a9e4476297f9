package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/observe"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A script stands in for Python. It is run again for each replay and each trial.
type script func(g *scriptedGuest)

// A scriptedGuest is one run of a script.
type scriptedGuest struct {
	ctx   context.Context
	world sandbox.World
	meter *sandbox.Meter
	line  int
}

// stopped unwinds a script whose world has returned an error, as the sandbox would.
type stopped struct{ err error }

// call calls one of the fixture's tools.
func (g *scriptedGuest) call(name, arguments string) guest.Answer {
	g.line++
	call := guest.Call{Tool: "go:t:" + name, Arguments: []byte(arguments), Line: g.line}
	answers, err := g.world.Call(g.ctx, sandbox.Progress{Meter: g.meter}, []guest.Call{call})
	if err != nil {
		panic(stopped{err})
	}
	return answers[0]
}

func (g *scriptedGuest) sleep(d time.Duration) {
	if err := g.world.Sleep(g.ctx, g.meter, d); err != nil {
		panic(stopped{err})
	}
}

// A fixture is an engine with a real store and bridge, whose guest is scripted. Its time is synctest's.
type fixture struct {
	*testing.T
	config   config.Config
	store    *store.Store
	settings *settings.Manager
	engine   *Engine

	mu      sync.Mutex
	scripts map[string]script
	// value is what the tool "read" gives, and sent has each call that has reached a tool that writes.
	value string
	sent  []string
	// onWrite, if set, gives the error of a call that has reached such a tool.
	onWrite func() error
	// noInterpreter, if set, is why no script can be run.
	noInterpreter error
}

func inBubble(t *testing.T, cfg config.Config, test func(f *fixture)) {
	home := t.TempDir() // for the mark of the latest claim
	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(variable, home)
	}
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, scripts: map[string]script{}, value: "1"}
		cfg.State = t.TempDir()
		var err error
		f.config, err = cfg.Checked()
		f.must(err)
		f.open()
		test(f)
	})
}

// open starts a host on the fixture's state.
func (f *fixture) open() {
	log := slog.New(slog.DiscardHandler)
	st, err := store.Open(f.Context(), f.config, log)
	f.must(err)
	b := bridge.New(st, log)
	f.store = st
	f.settings = settings.New(f.config, settings.Options{Store: st, Bridge: b, Log: log, Functions: f.tools()})
	e := New(Options{
		Store:       st,
		Bridge:      b,
		Settings:    f.settings,
		Interpreter: func(context.Context) (Interpreter, error) { return f, f.noInterpreter },
		Observer:    observe.Logging{Log: log},
		Log:         log,
	})
	f.engine = e
	f.Cleanup(func() {
		e.Close()
		b.Close()
		f.must(st.Close())
	})
}

func (f *fixture) tools() []settings.Function {
	read := func(context.Context, json.RawMessage) (any, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		return json.RawMessage(f.value), nil
	}
	write := func(_ context.Context, arguments json.RawMessage) (any, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.sent = append(f.sent, string(arguments))
		if f.onWrite != nil {
			return nil, f.onWrite()
		}
		return len(f.sent), nil
	}
	declare := func(rule tool.Rule) config.Declaration { return config.Declaration{Rule: rule} }
	idempotent := tool.Rule{Idempotent: &tool.KeyPlace{Argument: "key"}}
	return []settings.Function{
		{Source: "t", Name: "read", Call: read, Declaration: declare(tool.Rule{Class: tool.ReadOnly})},
		{Source: "t", Name: "write", Call: write},
		{Source: "t", Name: "put", Call: write, Declaration: declare(idempotent)},
	}
}

// Run implements [Interpreter].
func (f *fixture) Run(ctx context.Context, job sandbox.Job) (result sandbox.Result, err error) {
	g := &scriptedGuest{ctx: ctx, world: job.World, meter: new(sandbox.Meter)}
	result.Meter = g.meter
	defer func() {
		if cause := recover(); cause != nil {
			err = cause.(stopped).err
		}
	}()
	f.mu.Lock()
	play := f.scripts[job.Code]
	f.mu.Unlock()
	job.Started(g.meter)
	play(g)
	result.Exit = &guest.Exit{How: guest.Returned}
	return result, nil
}

// Image implements [Interpreter].
func (f *fixture) Image() string { return "scripted" }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Fatalf("(-want +got)\n%s", diff)
	}
}

func (f *fixture) wantSent(want ...string) {
	f.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.equal(f.sent, want)
}

// tryStart starts a script as a caller, and waits until the engine has nothing to do but wait.
func (f *fixture) tryStart(caller string, play script) (runID string, err error) {
	f.mu.Lock()
	code := fmt.Sprint("script ", len(f.scripts))
	f.scripts[code] = play
	f.mu.Unlock()
	r := store.Run{ID: store.NewID("run"), Caller: actions.Caller{Name: caller}, Limits: f.config.Limits}
	runID, err = f.engine.Start(f.Context(), r, code)
	synctest.Wait()
	return runID, err
}

func (f *fixture) start(play script) (runID string) {
	f.Helper()
	runID, err := f.tryStart("agent", play)
	f.must(err)
	return runID
}

func (f *fixture) resume(runID string) {
	f.Helper()
	f.must(f.engine.Resume(runID, "agent"))
	synctest.Wait()
}

func (f *fixture) wantStatus(runID string, want run.Status) store.Snapshot {
	f.Helper()
	snapshot, err := f.store.Snapshot(f.Context(), store.Scope{}, runID, "")
	f.must(err)
	if snapshot.Status != want {
		f.Fatalf("the run is %s (%+v), want %s", snapshot.Status, snapshot.Failure, want)
	}
	return snapshot
}

// action returns a run's latest.
func (f *fixture) action(runID string) *actions.Action {
	f.Helper()
	r, err := f.store.Run(f.Context(), store.Scope{}, runID)
	f.must(err)
	action, err := f.store.Outline(f.Context(), store.Scope{}, r.ActionID, store.Whole)
	f.must(err)
	return action
}

// wantRows takes the status and the arguments of each row of a run's latest action.
func (f *fixture) wantRows(runID string, want ...string) {
	f.Helper()
	action := f.action(runID)
	var got []string
	for i, row := range action.Rows {
		got = append(got, fmt.Sprint(action.States[i].Status, " ", string(row.Arguments)))
	}
	f.equal(got, want)
}

// decide decides every pending row of a run's latest action, as the config's reviewer.
func (f *fixture) decide(runID string, d actions.Decision) {
	f.Helper()
	people := &auth.Service{Store: f.store, Directory: f.settings}
	reviewer, err := people.Owner().Reviewer()
	f.must(err)
	apply := func(action *actions.Action, now time.Time) (store.Change, error) {
		vote, err := reviewer.Vote(action, now)
		if err != nil {
			return store.Change{}, err
		}
		d.Digest = action.Digest
		rows, err := action.Decide(d, vote)
		return store.Change{Rows: rows}, err
	}
	_, err = f.store.Change(f.Context(), store.Scope{}, f.action(runID).ID, apply)
	f.must(err)
}

func (f *fixture) approve(runID string) {
	f.Helper()
	f.decide(runID, actions.Decision{Approve: true})
	f.resume(runID)
}

// pass lets time go by in the bubble, which takes none.
func (f *fixture) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}
