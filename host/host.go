// Package host is Drawbridge as a Go library. A [Host] runs scripts, holds their
// writes for review, and continues them once a person has decided.
//
// Any number of hosts may share one state. All work is done through a
// [Session], which acts as one identity.
package host

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/engine"
	"github.com/drawbridge/drawbridge/host/internal/notify"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// Errors that callers tell apart. Each is wrapped with the details.
var (
	// ErrInvalid is a request that is wrong in itself.
	ErrInvalid = actions.ErrInvalid
	// ErrConflict is a request that the present state does not allow.
	ErrConflict = actions.ErrConflict
	// ErrNotFound is a run or action that does not exist, or that the session may not see.
	ErrNotFound = store.ErrNotFound
	// ErrDenied is a request that the session's identity may not make.
	ErrDenied = actions.ErrDenied
	// ErrUnavailable is a request that needs the database or a server while that is away or full. It may be repeated.
	ErrUnavailable = store.ErrUnavailable
	// ErrClosed is a request to a host that has been closed.
	ErrClosed = errors.New("the host is stopping")
)

// Options configure [Open]. The zero value reports nothing.
type Options struct {
	// Logger gets warnings, such as a rule that matches no tool, and more at [LevelNotice] and below.
	Logger *slog.Logger
	// Observer may be nil.
	Observer Observer
	// Sandbox, if not nil, is used and not closed, so that several hosts can share an interpreter.
	Sandbox *sandbox.Sandbox
	// Cores is as in [sandbox.Options].
	Cores int
	// Functions are tools written in Go.
	Functions []Function
	// Follow reloads the config when the file that it was loaded from changes: before
	// each run and each approved row, and all the time under [Host.Serve].
	Follow bool
}

// A Host is safe for concurrent use.
type Host struct {
	settings     atomic.Pointer[settings]
	reloading    sync.Mutex
	follower     *follower // nil unless the config's file is followed
	functions    []Function
	packages     []string
	vault        vaultCache
	secretsStamp atomic.Value
	prompts      prompts

	log    *slog.Logger
	store  *store.Store
	bridge *bridge.Bridge
	python *lazySandbox
	queue  *queue
}

// Open opens the state. It starts no server and no interpreter until one is needed.
func Open(ctx context.Context, cfg config.Config, opts Options) (_ *Host, err error) {
	if cfg, err = cfg.Checked(); err != nil {
		return nil, err
	}
	if err := checkFunctions(opts.Functions); err != nil {
		return nil, err
	}
	h := &Host{log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), functions: slices.Clone(opts.Functions)}
	if h.packages, err = cfg.Libraries.Names(); err != nil {
		return nil, actions.Errorf(config.ErrInvalid, "libraries.folders: %w", err)
	}
	if h.store, err = store.Open(ctx, cfg, h.log); err != nil {
		return nil, err
	}
	h.bridge = bridge.New(h.store, h.log)
	observer := logging{h.log, opts.Observer}
	h.store.OnAudit = observer.Audited
	if opts.Follow && cfg.File() != "" {
		h.follower = &follower{latest: cfg, file: cfg.Stamp(), rest: h.stamp(cfg)}
	}
	settings, sources := h.settingsOf(cfg)
	if settings.mounted {
		settings.unusable = settings.missing // which has the unset variables too
	}
	h.bridge.Configure(sources)
	h.settings.Store(settings)
	h.python = newLazySandbox(opts.Sandbox, sandbox.Options{Python: cfg.Python, Libraries: cfg.Libraries, Cores: opts.Cores, Progress: func(step string) { h.log.Log(ctx, LevelNotice, step) }})
	h.queue = newQueue(h.log, &engine.Driver{Store: h.store, Bridge: h.bridge, Sandbox: h.python.get, Follow: h.reloadIfEdited,
		Config: func() *config.Config { return &h.now().Config },
		Rights: func(run store.Run, votes []actions.Vote) (engine.Rights, error) {
			return h.now().people.rights(run, votes)
		},
		Began: observer.Began, Ended: observer.Ended,
	}, h.now)
	return h, nil
}

func (h *Host) now() *settings { return h.settings.Load() }

// Usable returns an error if the config's sources need a variable or secret that is not set,
// or an overlay is faulty. Such a host can still list, review and decide, so a reviewer needs no secrets.
func (h *Host) Usable() error { return h.now().unusable }

// Config returns the config in force.
func (h *Host) Config() config.Config { return h.now().Config }

// Ready returns why the host cannot run a script now, or nil. It does not wait.
func (h *Host) Ready(ctx context.Context) error {
	return cmp.Or(context.Cause(h.queue.ctx), h.Usable(), h.store.Check(ctx), h.store.Probe(ctx), h.python.ready())
}

// Redact takes secrets out of a message.
func (h *Host) Redact(text string) string { return h.bridge.Redact(text) }

// Prepare makes the interpreter ready, which the first script otherwise does.
func (h *Host) Prepare(ctx context.Context) error {
	_, err := h.python.get(ctx)
	return err
}

// Serve continues every run that becomes ready, whichever process decided its
// action, announces and expires actions, removes what is too old, and follows the config.
// It returns nil when ctx ends.
func (h *Host) Serve(ctx context.Context) error {
	if err := h.Usable(); err != nil {
		return err
	}
	h.python.start()
	if caller, err := (&Session{host: h}).caller(); err == nil {
		h.bridge.Warm(ctx, caller)
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	for _, c := range h.chores() {
		watching.Go(func() { h.repeat(ctx, c) })
	}
	watching.Go(func() { notify.Serve(ctx, h.store, h.log, h.notices) })
	h.queue.serve(ctx)
	return nil
}

// Close stops the runs under way, which another host can continue, and the
// servers. A write that has been sent gets a few seconds for its answer.
func (h *Host) Close() error {
	h.queue.close()
	h.reloading.Lock()
	defer h.reloading.Unlock()
	h.bridge.Close()
	return errors.Join(h.python.close(), h.store.Close())
}
