// Package host is Drawbridge as a Go library. A [Host] runs scripts, holds their writes for review, and continues
// them once a person has decided. All work is done through a [Session], which acts as one identity.
//
// No gated call runs unless a person has approved exactly that call, and none runs twice. That holds for any number
// of hosts on one state. Hosts and sessions are safe for concurrent use.
//
// This package is a facade: each method hands its work to one of the packages under internal.
package host

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/parts"
	"github.com/drawbridge/drawbridge/sandbox"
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
	// Follow reloads the config when the file that it was loaded from changes: before each run, each decision and each
	// approved row, and all the time under [Host.Serve].
	Follow bool
}

// A Host is one open state, with its sources and its interpreter.
type Host struct {
	parts *parts.Parts
}

// Open opens the state. It starts no server and no interpreter until one is needed.
func Open(ctx context.Context, cfg config.Config, opts Options) (*Host, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opened, err := parts.Open(ctx, cfg, parts.Options(opts))
	if err != nil {
		return nil, err
	}
	return &Host{parts: opened}, nil
}

// Serve continues every run that becomes ready, whichever process decided its action. It also announces and expires
// actions, removes what is too old, and follows the config. It returns nil when ctx ends.
func (h *Host) Serve(ctx context.Context) error { return h.parts.Serve(ctx) }

// Close stops the runs under way, which another host can continue, and the servers. A write that has been sent gets a
// few seconds for its answer.
func (h *Host) Close() error { return h.parts.Close() }

// Parts is for this module's own servers. What it returns may change in any release.
func (h *Host) Parts() *parts.Parts { return h.parts }

// Config returns the config in force.
func (h *Host) Config() config.Config { return h.parts.Settings.Current().Config }

// Reload puts another config in force, from the next call on. Sources that have not changed keep their connections.
// After an error, the last config stays.
func (h *Host) Reload(cfg config.Config) error { return h.parts.Settings.Reload(cfg) }

// Usable returns an error if the config's sources need a variable or secret that is not set, or an overlay is faulty.
// Such a host can still list, review and decide, so a reviewer needs no secrets.
func (h *Host) Usable() error { return h.parts.Settings.Current().Unusable }

// Ready returns why the host cannot run a script now, or nil. It does not wait.
func (h *Host) Ready(ctx context.Context) error {
	p := h.parts
	return cmp.Or(p.Engine.Err(), h.Usable(), p.Store.Check(ctx), p.Store.Probe(ctx), p.Python.Ready())
}

// Prepare makes the interpreter ready, which the first script otherwise does.
func (h *Host) Prepare(ctx context.Context) error {
	_, err := h.parts.Python.Get(ctx)
	return err
}

// SetAddress says where this host serves the pages, such as http://127.0.0.1:8601, to every host on its state.
func (h *Host) SetAddress(ctx context.Context, address string) error {
	return h.parts.Store.SetInbox(ctx, address)
}

// Address returns where people reach the pages: the config's serve.url, or else where a host on this state serves
// them. It may be "".
func (h *Host) Address(ctx context.Context) string { return h.parts.Settings.Address(ctx) }

// ReviewURL returns the page of an action, or "". The link gives no right to see it.
func (h *Host) ReviewURL(ctx context.Context, actionID string) string {
	return api.ReviewURL(h.Address(ctx), actionID)
}
