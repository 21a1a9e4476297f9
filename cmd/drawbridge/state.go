package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/host/display"
)

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Back up, restore, move and prune the database",
		a.ownerCommand("backup FILE", "Copy a SQLite state to a new file, while hosts go on using it", a.backUp),
		a.restoredCommand(),
		a.stateCommandOnConfig("move URL|FOLDER", "Move the state from SQLite to an empty PostgreSQL database, or back",
			a.moveState),
		a.stateCommandOnConfig("reclaim", "End an unfinished move whose other database is lost for good", a.reclaimState),
		a.ownerCommand("prune", "Remove the runs that are older than runs.retain, and free their room", a.pruneRuns),
	)
}

func (a *app) backUp(ctx context.Context, args []string) error {
	path := args[0]
	if _, err := os.Lstat(path); err == nil {
		return invalidf("%s exists; name a new file", path)
	}
	if err := a.host.BackUp(ctx, path); err != nil {
		return err
	}
	return a.print(map[string]string{"backup": path}, func(w io.Writer) {
		fmt.Fprintf(w, "Wrote %s. The key of the secrets is not in it.\n", display.Line(path))
	})
}

func (a *app) restoredCommand() *cobra.Command {
	var complete bool
	run := func(ctx context.Context, _ []string) error {
		cancelled, err := a.host.AcceptRestored(ctx, complete)
		if err != nil {
			return err
		}
		return a.print(map[string][]string{"cancelled": nonNil(cancelled)}, func(w io.Writer) {
			for _, id := range cancelled {
				fmt.Fprintln(w, id)
			}
			fmt.Fprintf(w, "The state is in use, with %s cancelled. ", display.Count(len(cancelled), "open run"))
			fmt.Fprintln(w, "Revoke again any token that was revoked after the copy was made.")
		})
	}
	cmd := a.ownerCommand("restored", "Put a restored state into use, and cancel the runs that it has open", run)
	cmd.Flags().BoolVar(&complete, "complete", false,
		"keep the open runs, since every host had stopped before the copy was made")
	return cmd
}

func (a *app) pruneRuns(ctx context.Context, _ []string) error {
	removed, err := a.host.PruneRuns(ctx)
	if err != nil {
		return err
	}
	return a.print(map[string]int{"removed": removed}, func(w io.Writer) {
		fmt.Fprintf(w, "Removed %s.\n", display.Count(removed, "run"))
	})
}
