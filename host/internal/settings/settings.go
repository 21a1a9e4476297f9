// Package settings keeps the config in force. It resolves a config's secrets, mounts its sources on the bridge, and
// replaces it when its files change.
//
// A [Settings] never changes, so whoever holds one sees one config whole. A config that cannot be used never replaces
// one that can. A [Manager] is safe for concurrent use, and reloads take turns.
package settings

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/accounts"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/effect"
	"github.com/drawbridge/drawbridge/host/internal/notify"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// Settings are one config, and what has been worked out from it.
type Settings struct {
	config.Config
	People     auth.People
	Recipients []notify.Recipient
	// SignIns are the sources at which people's own accounts can be used, by name.
	SignIns []*accounts.Server
	// HasSeveralAgents says that identities compete for the host's places.
	HasSeveralAgents bool

	// Unusable is why no script can run, such as a variable that is not set. It is nil for a sound config.
	Unusable error
	// Mounted says that the bridge has the sources, with those closed that lack a secret or a variable.
	Mounted bool
	// MissingElsewhere says what the config lacks that no source reports, such as a recipient's secret, or enough
	// reviewers for a quorum.
	MissingElsewhere []string
	// missing names all the secrets and variables that could not be had.
	missing error
}

// Request returns the bridge's request for a row that comes from no script.
func (s *Settings) Request(caller tool.Caller, row actions.Row) bridge.Request {
	limits := s.People.LimitsOf(caller)
	return bridge.Request{
		Call:      row.Call,
		Caller:    caller,
		Reason:    row.Reason,
		Timeout:   limits.CallTimeout,
		MaxResult: int64(limits.Result),
	}
}

// Options configure [New].
type Options struct {
	Store  *store.Store
	Bridge *bridge.Bridge
	Log    *slog.Logger
	// Functions have passed [CheckFunctions].
	Functions []Function
	// Follow reloads the config when the file that it was loaded from changes.
	Follow bool
}

// A Manager has the settings in force.
type Manager struct {
	// OnReload, if set before use, is called after each reload.
	OnReload func()

	store     *store.Store
	bridge    *bridge.Bridge
	log       *slog.Logger
	functions []Function
	follower  *follower // nil unless the config's file is followed
	vault     vaultCache
	keeper    *accounts.Keeper
	current   atomic.Pointer[Settings]
	status    atomic.Pointer[Status]

	reloading sync.Mutex
	closed    bool // under reloading
}

// New puts a checked config in force, even one that is not usable: a reviewer needs none of its secrets.
func New(cfg config.Config, opts Options) *Manager {
	m := &Manager{store: opts.Store, bridge: opts.Bridge, log: opts.Log, functions: slices.Clone(opts.Functions)}
	m.keeper = &accounts.Keeper{
		Store:   m.store,
		KeyFile: func() string { return m.Current().Secrets.KeyFile },
		Address: m.Address,
	}
	if opts.Follow && cfg.File() != "" {
		m.follower = newFollower(m, cfg)
	}
	settings, sources := m.build(cfg)
	if settings.Mounted {
		// At the start, a missing secret is most likely a mistake. At a reload, it closes only its source.
		settings.Unusable = settings.missing
	}
	m.bridge.Configure(sources)
	m.current.Store(settings)
	m.noteLoaded()
	return m
}

// Current returns the settings in force.
func (m *Manager) Current() *Settings { return m.current.Load() }

// People implements [auth.Directory].
func (m *Manager) People() auth.People { return m.Current().People }

// Caller returns who an actor calls tools as. It fails while the settings are unusable.
func (m *Manager) Caller(actor auth.Actor) (tool.Caller, error) {
	caller, err := actor.Caller()
	if err != nil {
		return tool.Caller{}, err
	}
	return caller, m.Current().Unusable
}

// Reader returns what makes the declared reads of a run's rows, from outside its script.
func (m *Manager) Reader(caller tool.Caller, runID string) effect.Reader {
	current := m.Current()
	limits := current.People.LimitsOf(caller)
	request := current.Request(caller, actions.Row{})
	request.RunID = runID
	return effect.Reader{
		Bridge:   m.bridge,
		Request:  request,
		Parallel: limits.ParallelCalls,
		Room:     int64(limits.Journal),
		Time:     current.LookAhead.Time,
	}
}

// Address returns where people reach the pages: the config's serve.url, or else where a host on this state serves
// them. It may be "".
func (m *Manager) Address(ctx context.Context) string {
	if public := m.Current().Serve.URL; public != "" {
		return public
	}
	address, _ := m.store.Inbox(ctx) // a report is of use without its link
	return address
}

// Reload puts another config in force. After an error, the last one stays.
func (m *Manager) Reload(cfg config.Config) error {
	cfg, err := cfg.Checked()
	if err != nil {
		return err
	}
	m.reloading.Lock()
	defer m.reloading.Unlock()
	if m.closed {
		return api.ErrClosed
	}
	if needsRestart(m.Current().Config, cfg) {
		return actions.Errorf(config.ErrInvalid, "a change of state, runs.lease, python or libraries takes a restart")
	}

	settings, sources := m.build(cfg)
	if settings.Unusable != nil {
		return settings.Unusable
	}
	if settings.missing != nil {
		m.log.Warn("a source is closed until it has its secret", "error", m.bridge.Redact(settings.missing.Error()))
	}
	m.bridge.Configure(sources)
	m.current.Store(settings)
	m.noteLoaded()
	if m.OnReload != nil {
		m.OnReload()
	}
	return nil
}

func needsRestart(before, after config.Config) bool {
	return after.State != before.State ||
		after.Runs.Lease != before.Runs.Lease ||
		after.Python != before.Python ||
		!reflect.DeepEqual(after.Libraries, before.Libraries)
}

// Close waits for any reload that is under way, and refuses later ones. The bridge can then be closed.
func (m *Manager) Close() {
	m.reloading.Lock()
	defer m.reloading.Unlock()
	m.closed = true
}
