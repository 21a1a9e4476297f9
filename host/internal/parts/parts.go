// Package parts wires a host together. Package host is a facade over these parts, and the pages use them directly.
//
// Each service takes the [auth.Actor] that a request comes from, and checks that actor's rights itself.
package parts

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/auditlog"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/connections"
	"github.com/drawbridge/drawbridge/host/internal/discovery"
	"github.com/drawbridge/drawbridge/host/internal/engine"
	"github.com/drawbridge/drawbridge/host/internal/evidence"
	"github.com/drawbridge/drawbridge/host/internal/observe"
	"github.com/drawbridge/drawbridge/host/internal/review"
	"github.com/drawbridge/drawbridge/host/internal/runner"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/host/internal/threads"
	"github.com/drawbridge/drawbridge/host/internal/upkeep"
	"github.com/drawbridge/drawbridge/sandbox"
)

// Options are those of package host, with a Logger that is not nil.
type Options struct {
	Logger    *slog.Logger
	Observer  observe.Observer
	Sandbox   *sandbox.Sandbox
	Cores     int
	Functions []settings.Function
	Follow    bool
}

// Parts are all that one host is made of. Each uses only those that come before it. All are safe for concurrent use.
type Parts struct {
	Log      *slog.Logger
	Store    *store.Store
	Bridge   *bridge.Bridge
	Settings *settings.Manager
	Auth     *auth.Service
	Python   *engine.Python
	Engine   *engine.Engine

	Threads     *threads.Service
	Runs        *runner.Service
	Reviews     *review.Service
	Discovery   *discovery.Service
	Connections *connections.Service
	Audit       *auditlog.Service
	Limits      *evidence.Service
	Upkeep      *upkeep.Service

	// Packages names what scripts can import besides the standard library.
	Packages []string
}

// Open checks a config, and opens its state.
func Open(ctx context.Context, cfg config.Config, opts Options) (*Parts, error) {
	cfg, err := cfg.Checked()
	if err != nil {
		return nil, err
	}
	if err := settings.CheckFunctions(opts.Functions); err != nil {
		return nil, err
	}
	packages, err := sandbox.Packages(sandbox.Options{Python: cfg.Python, Libraries: cfg.Libraries})
	if err != nil {
		return nil, actions.Errorf(config.ErrInvalid, "libraries.folders: %w", err)
	}
	log := opts.Logger
	st, err := store.Open(ctx, cfg, log)
	if err != nil {
		return nil, err
	}

	observer := observe.Logging{Log: log, Next: opts.Observer}
	st.OnAudit = observer.Audited
	p := &Parts{Log: log, Store: st, Bridge: bridge.New(st, log), Packages: packages}
	p.Settings = settings.New(cfg, settings.Options{
		Store:     st,
		Bridge:    p.Bridge,
		Log:       log,
		Functions: opts.Functions,
		Follow:    opts.Follow,
	})
	p.Auth = &auth.Service{Store: st, Directory: p.Settings, Redact: p.Bridge.Redact}
	p.Python = engine.NewPython(opts.Sandbox, sandbox.Options{
		Python:    cfg.Python,
		Libraries: cfg.Libraries,
		Cores:     opts.Cores,
		Progress:  func(step string) { log.Log(ctx, observe.LevelNotice, step) },
	})
	p.Engine = engine.New(engine.Options{
		Store:       st,
		Bridge:      p.Bridge,
		Settings:    p.Settings,
		Interpreter: p.Python.Get,
		Observer:    observer,
		Log:         log,
	})

	p.Threads = &threads.Service{Store: st, Bridge: p.Bridge, Settings: p.Settings}
	p.Runs = &runner.Service{Store: st, Bridge: p.Bridge, Settings: p.Settings, Engine: p.Engine}
	p.Reviews = &review.Service{Store: st, Bridge: p.Bridge, Settings: p.Settings, Auth: p.Auth, Engine: p.Engine}
	p.Discovery = &discovery.Service{Store: st, Bridge: p.Bridge, Settings: p.Settings, Threads: p.Threads}
	p.Connections = &connections.Service{Bridge: p.Bridge, Settings: p.Settings, Engine: p.Engine}
	p.Audit = &auditlog.Service{Store: st, Settings: p.Settings}
	p.Limits = &evidence.Service{Store: st, Settings: p.Settings}
	p.Upkeep = &upkeep.Service{Store: st, Bridge: p.Bridge, Settings: p.Settings, Audit: p.Audit, Log: log}
	return p, nil
}

// Serve does a host's background work until ctx ends. It fails at once if the config is unusable.
func (p *Parts) Serve(ctx context.Context) error {
	if err := p.Settings.Current().Unusable; err != nil {
		return err
	}
	p.Python.Prepare()
	if caller, err := p.Settings.Caller(p.Auth.Owner()); err == nil {
		p.Bridge.Warm(ctx, caller)
	}

	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() { p.Upkeep.Serve(ctx) })
	p.Engine.Serve(ctx) // which also returns if the host is closed
	cancel()
	working.Wait()
	return nil
}

// Close stops the parts, the last first.
func (p *Parts) Close() error {
	p.Engine.Close()
	p.Settings.Close()
	p.Bridge.Close()
	p.Settings.AwaitRenewals()
	p.signOwnRecords()
	return errors.Join(p.Python.Close(), p.Store.Close())
}

// signOwnRecords signs what a command has added to the audit log, since no host may be serving.
func (p *Parts) signOwnRecords() {
	if !p.Store.TakeAudited() {
		return
	}
	if _, err := p.Audit.Sign(context.Background()); err != nil {
		p.Log.Warn("the newest audit records are not signed", "error", p.Bridge.Redact(err.Error()))
	}
}
