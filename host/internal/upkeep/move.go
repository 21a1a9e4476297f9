package upkeep

import (
	"context"
	"log/slog"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/checkpoint"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// Move moves a config's state to another place, and the checkpoint that this account keeps of it too.
func Move(
	ctx context.Context, cfg config.Config, to string, log *slog.Logger, progress func(store.MoveProgress),
) (store.Moved, error) {
	source, err := cfg.Checked()
	if err != nil {
		return store.Moved{}, err
	}
	cfg.State = to
	destination, err := cfg.Checked()
	if err != nil {
		return store.Moved{}, err
	}

	owner := auth.OSUser()
	return store.Move(ctx, source, destination, store.MoveOptions{
		Log:      log,
		Progress: progress,
		By:       audit.Record{Actor: owner, OSUser: owner},
		BeforeDecision: func(from, to string) error {
			return checkpoint.FileOf(from).CopyTo(checkpoint.FileOf(to))
		},
	})
}
