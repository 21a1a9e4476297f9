package host

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/host/internal/upkeep"
)

// PruneRuns removes the runs that are older than the config retains, and returns how many. It gives their room back to
// the disk. [Host.Serve] does so every hour.
func (h *Host) PruneRuns(ctx context.Context) (int, error) { return h.parts.Upkeep.PruneRuns(ctx) }

// BackUp writes a consistent copy of a SQLite state to a file, while hosts go on using the state. The copy sends
// nothing before [Host.AcceptRestored].
func (h *Host) BackUp(ctx context.Context, path string) error { return h.parts.Store.BackUp(ctx, path) }

// AcceptRestored puts a restored state into use, and returns the runs that it cancelled. Those are all that were
// open, unless isComplete says that nothing happened after the copy was made.
func (h *Host) AcceptRestored(ctx context.Context, isComplete bool) ([]string, error) {
	return h.parts.Upkeep.AcceptRestored(ctx, h.parts.Auth.Owner(), isComplete)
}

// MoveState copies a config's state from SQLite to an empty PostgreSQL database, or back, checks the copy and retires
// the original. to is written like the config's state. No host may have either open. Wherever the move is interrupted,
// exactly one of the two can be opened afterwards. log and progress may be nil.
func MoveState(
	ctx context.Context, cfg config.Config, to string, log *slog.Logger, progress func(MoveProgress),
) (Moved, error) {
	if progress == nil {
		progress = func(MoveProgress) {}
	}
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	moved, err := upkeep.Move(ctx, cfg, to, log, progress)
	if err != nil {
		return moved, err
	}
	cfg.State = to
	if err := signLog(ctx, cfg); err != nil {
		log.Warn("the record of the move is not signed yet", "error", err)
	}
	return moved, nil
}

func signLog(ctx context.Context, cfg config.Config) error {
	h, err := Open(ctx, cfg, Options{})
	if err != nil {
		return err
	}
	_, err = h.parts.Audit.Sign(ctx)
	return errors.Join(err, h.Close())
}

// ReclaimState ends an unfinished move whose other database is lost for good. The config's state can then be opened,
// and sends nothing before [Host.AcceptRestored].
func ReclaimState(ctx context.Context, cfg config.Config) error {
	cfg, err := cfg.Checked()
	if err != nil {
		return err
	}
	return store.Reclaim(ctx, cfg, slog.New(slog.DiscardHandler))
}
