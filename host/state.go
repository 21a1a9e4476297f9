package host

import "context"

// PruneRuns removes the runs that are older than the config retains, and returns how many. [Host.Serve] does so
// every hour.
func (h *Host) PruneRuns(ctx context.Context) (int, error) { return h.parts.Upkeep.PruneRuns(ctx) }

// BackUp writes a consistent copy of a SQLite state to a file, while hosts go on using the state. The copy sends
// nothing before [Host.AcceptRestored].
func (h *Host) BackUp(ctx context.Context, path string) error { return h.parts.Store.BackUp(ctx, path) }

// AcceptRestored puts a restored state into use, and returns the runs that it cancelled. Those are all that were
// open, unless isComplete says that nothing happened after the copy was made.
func (h *Host) AcceptRestored(ctx context.Context, isComplete bool) ([]string, error) {
	return h.parts.Upkeep.AcceptRestored(ctx, h.parts.Auth.Owner(), isComplete)
}
