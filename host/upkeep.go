package host

import (
	"context"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

const (
	followInterval = 500 * time.Millisecond
	sealInterval   = 250 * time.Millisecond
	checkInterval  = 2 * time.Second
	vaultInterval  = 5 * time.Minute
	pruneInterval  = time.Hour
)

// A chore is what a serving host does at intervals. Any number of hosts may do it at once.
type chore struct {
	interval time.Duration
	failure  string
	do       func(context.Context) error
}

func (h *Host) chores() []chore {
	return []chore{
		{followInterval, "", func(context.Context) error { h.reloadIfChanged(everything); return nil }},
		{sealInterval, "new audit records are stored, but not yet chained", func(ctx context.Context) error { return h.store.Seal(ctx, false) }},
		{checkInterval, "no run can go on", h.store.Check},
		{vaultInterval, "the last secrets from Vault stay in use", h.refreshVault},
		{pruneInterval, "old audit records could not be removed", h.PruneAudit},
		{pruneInterval, "old threads could not be removed", func(ctx context.Context) error { return h.store.ExpireThreads(ctx, h.now().Threads) }},
		{pruneInterval, "old runs could not be removed", func(ctx context.Context) error {
			_, err := h.PruneRuns(ctx)
			return err
		}},
	}
}

// repeat warns once of a failure that goes on.
func (h *Host) repeat(ctx context.Context, c chore) {
	for failing, tick := false, time.Tick(c.interval); ; {
		err := c.do(ctx)
		if err != nil && ctx.Err() == nil && (!failing || c.interval > time.Minute) {
			h.log.Warn(c.failure, "error", h.Redact(err.Error()))
		}
		failing = err != nil
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

func (h *Host) refreshVault(ctx context.Context) (err error) {
	if cfg := h.now().Config; cfg.Secrets.Vault != nil {
		_, err = h.vault.fetch(ctx, cfg)
	}
	return err
}

// PruneRuns removes the runs that are older than the config retains, and returns how many. [Host.Serve] does so every hour.
func (h *Host) PruneRuns(ctx context.Context) (int, error) {
	if age := h.now().Runs.Retain; age > 0 {
		return h.store.PruneRuns(ctx, age)
	}
	return 0, nil
}

// BackUp writes a consistent copy of a SQLite state to a file, while hosts go on using it. The copy sends nothing before [Host.AcceptRestored].
func (h *Host) BackUp(ctx context.Context, path string) error { return h.store.BackUp(ctx, path) }

// AcceptRestored puts a restored state into use, and returns the runs that it cancelled: all that were open, unless
// complete says that nothing happened after the copy was made.
func (h *Host) AcceptRestored(ctx context.Context, complete bool) ([]string, error) {
	record := audit.Record{Event: audit.Restoration, Outcome: "restored"}
	if complete {
		record.Outcome = "moved"
	}
	return h.store.AcceptRestored(ctx, complete, (&Session{host: h}).signed(record))
}
