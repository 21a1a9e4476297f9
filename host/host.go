// Package host is Drawbridge as a Go library. A [Host] runs scripts, holds their
// writes for review, and continues them once a person has decided.
//
// Any number of hosts may share one state folder. All work is done through a
// [Session], which acts as one identity.
package host

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/upstream"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/driver"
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
	ErrDenied = errors.New("denied")
	// ErrClosed is a request to a host that has been closed.
	ErrClosed = errors.New("the host is stopping")
)

// Options configure [Open]. The zero value reports nothing.
type Options struct {
	// Logger gets warnings, such as a rule that matches no tool, and the progress of slow first steps.
	Logger *slog.Logger
	// Sandbox, if not nil, is used and not closed, so that several hosts can share an interpreter.
	Sandbox *sandbox.Sandbox
}

// A Host is safe for concurrent use.
type Host struct {
	config config.Config
	people people
	log    *slog.Logger
	store  *store.Store
	bridge *bridge.Bridge
	python *lazySandbox
	queue  *queue
	// unresolved is why the servers cannot be used, if a variable is not set.
	unresolved error
}

// Open opens the state. It starts no server and no interpreter until one is needed.
func Open(ctx context.Context, cfg config.Config, opts Options) (_ *Host, err error) {
	if cfg, err = cfg.Checked(); err != nil {
		return nil, err
	}
	h := &Host{config: cfg, people: peopleOf(cfg), log: opts.Logger}
	if h.log == nil {
		h.log = slog.New(slog.DiscardHandler)
	}
	if h.store, err = store.Open(ctx, cfg.State); err != nil {
		return nil, err
	}
	h.bridge = bridge.New(h.bridgeOptions())
	h.python = newLazySandbox(opts.Sandbox, sandbox.Options{Python: cfg.Python, Progress: func(step string) { h.log.Info(step) }})
	h.queue = newQueue(h.store, cfg.Limits, h.log,
		&driver.Driver{Store: h.store, Bridge: h.bridge, Config: cfg, Sandbox: h.python.get, Caller: h.people.callerOf})
	return h, nil
}

func (h *Host) bridgeOptions() bridge.Options {
	opts := bridge.Options{CallsPerMinute: h.config.Limits.CallsPerMinute, Audit: h.store, Logger: h.log}
	for _, name := range slices.Sorted(maps.Keys(h.config.Servers)) {
		s, err := h.config.Resolve(name)
		if opts.Secrets = append(opts.Secrets, s.Secrets...); err != nil {
			h.unresolved = errors.Join(h.unresolved, err)
			continue
		}
		source := upstream.New(upstream.Config{
			Name: name, Command: s.Command, Args: s.Args, Env: s.Env, Dir: s.Dir, URL: s.URL, Headers: s.Headers,
			// A server may send its result twice: as structured content, and escaped as text.
			MaxReply: 3*int64(h.config.Limits.Result) + 1<<20,
		})
		opts.Mounts = append(opts.Mounts, bridge.Mount{Kind: "mcp", Name: name, Source: source, Destination: s.Destination, Rules: s.Rules, StartTimeout: s.StartTimeout})
	}
	return opts
}

// Usable returns an error if the config's servers need a variable that is not
// set. Such a host can still list, review and decide, so a reviewer needs no secrets.
func (h *Host) Usable() error { return h.unresolved }

// Prepare makes the interpreter ready, which the first script otherwise does.
func (h *Host) Prepare(ctx context.Context) error {
	_, err := h.python.get(ctx)
	return err
}

// Serve continues every run that becomes ready, whichever process decided its
// action, and expires actions. It returns nil when ctx ends.
func (h *Host) Serve(ctx context.Context) error {
	if err := h.Usable(); err != nil {
		return err
	}
	h.python.start()
	h.bridge.Warm(ctx)
	h.queue.serve(ctx)
	return nil
}

// Close stops the runs under way, which another host can continue, and the
// servers. A write that has been sent gets a few seconds for its answer.
func (h *Host) Close() error {
	h.queue.close()
	h.bridge.Close()
	return errors.Join(h.python.close(), h.store.Close())
}
