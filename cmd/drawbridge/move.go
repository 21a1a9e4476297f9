package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
)

// stateCommandOnConfig returns an owner's command that opens no host, since it needs the state to itself.
func (a *app) stateCommandOnConfig(use, summary string, run runFunc) *cobra.Command {
	return a.plainCommand(use, summary, func(ctx context.Context, args []string) (err error) {
		if err := a.requireOwner(); err != nil {
			return err
		}
		if a.config, err = config.Load(a.configFile()); err != nil {
			return err
		}
		return run(ctx, args)
	})
}

func (a *app) moveState(ctx context.Context, args []string) error {
	to, err := destinationIn(args[0])
	if err != nil {
		return err
	}
	moved, err := host.MoveState(ctx, a.config, to, slog.New(render.Log{Out: os.Stderr}), moveReporter(os.Stderr))
	if err != nil {
		return err
	}

	setting := "that folder"
	if !a.config.OnPostgres() {
		setting = "the whole URL that you gave"
	}
	return a.print(moved, func(w io.Writer) {
		if !moved.WasMade {
			fmt.Fprintf(w, "Copied and checked %s. ", display.Count(int(moved.Rows), "row"))
		}
		fmt.Fprintf(w, "The state is now in %s.\n", display.Line(moved.To))
		fmt.Fprintf(w, "Set state in each host's config to %s. %s is retired, and you may delete it.\n",
			setting, display.Line(moved.From))
	})
}

// destinationIn returns a URL as it is, and a folder's absolute path. Its error does not quote the argument, which
// may have a password.
func destinationIn(arg string) (string, error) {
	if (config.Config{State: arg}).OnPostgres() {
		return arg, nil
	}
	isOtherAddress := strings.Contains(arg, "://") || strings.ContainsAny(arg, "=@")
	if arg == "" || isOtherAddress {
		return "", invalidf("name a URL like postgres://user@host:5432/database, or a folder with no = or @ in its path")
	}
	return filepath.Abs(arg)
}

func (a *app) reclaimState(ctx context.Context, _ []string) error {
	if err := host.ReclaimState(ctx, a.config); err != nil {
		return err
	}
	return a.print(map[string]bool{"reclaimed": true}, func(w io.Writer) {
		fmt.Fprintf(w, "The move is ended. To put the state into use, run `%s state restored`.\n", a.invocation())
		fmt.Fprintln(w, "Add --complete only if no host has used the lost database since the move began.")
	})
}

// moveReporter writes a line as each table is copied, and one a second for a large table.
func moveReporter(w io.Writer) func(host.MoveProgress) {
	reportedAt := time.Now()
	return func(p host.MoveProgress) {
		isCopied := p.Rows == p.Of && !p.IsChecking
		if !isCopied && time.Since(reportedAt) < time.Second {
			return
		}
		reportedAt = time.Now()
		verb := "copied"
		if p.IsChecking {
			verb = "checked"
		}
		fmt.Fprintf(w, "%s: %s %s of %s\n", p.Table, verb, humanize.Comma(p.Rows), humanize.Comma(p.Of))
	}
}
