package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

func (a *app) stateCommand() *cobra.Command {
	backup := a.owners("backup FILE", "Copy a SQLite state to a new file, while hosts go on using it", func(ctx context.Context, args []string) error {
		if _, err := os.Lstat(args[0]); err == nil {
			return actions.Errorf(host.ErrInvalid, "%s exists; name a new file", args[0])
		} else if err := a.host.BackUp(ctx, args[0]); err != nil {
			return err
		}
		return a.print(map[string]string{"backup": args[0]}, func(w io.Writer) {
			fmt.Fprintf(w, "Wrote %s. The key of the secrets is not in it.\n", display.Line(args[0]))
		})
	})
	var complete bool
	restored := a.owners("restored", "Put a restored state into use, and cancel the runs that it has open", func(ctx context.Context, _ []string) error {
		cancelled, err := a.host.AcceptRestored(ctx, complete)
		if err != nil {
			return err
		}
		return a.print(map[string][]string{"cancelled": append([]string{}, cancelled...)}, func(w io.Writer) {
			for _, id := range cancelled {
				fmt.Fprintln(w, id)
			}
			fmt.Fprintf(w, "The state is in use, with %s cancelled. Revoke again any token that was revoked after the copy was made.\n", display.Count(len(cancelled), "open run"))
		})
	})
	restored.Flags().BoolVar(&complete, "complete", false, "keep the open runs, since every host had stopped before the copy was made")
	prune := a.owners("prune", "Remove the runs that are older than runs.retain", func(ctx context.Context, _ []string) error {
		removed, err := a.host.PruneRuns(ctx)
		if err != nil {
			return err
		}
		return a.print(map[string]int{"removed": removed}, func(w io.Writer) { fmt.Fprintf(w, "Removed %s.\n", display.Count(removed, "run")) })
	})
	return group("state", "Back up, restore and prune the database", backup, restored, prune)
}
