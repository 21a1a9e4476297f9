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

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
)

// moveState opens no host, since a move refuses a state that any host has open.
func (a *app) moveState(ctx context.Context, args []string) error {
	if a.as != "" {
		return invalidf("this command is the owner's, and covers every tenant; leave out --as")
	}
	cfg, err := config.Load(a.configFile())
	if err != nil {
		return err
	}
	to := args[0]
	if to == "" {
		return invalidf("name a postgres:// URL or a folder")
	}
	if !strings.Contains(to, "://") {
		if to, err = filepath.Abs(to); err != nil {
			return err
		}
	}

	moved, err := host.MoveState(ctx, cfg, to, slog.New(render.Log{Out: os.Stderr}), moveReporter(os.Stderr))
	if err != nil {
		return err
	}
	return a.print(moved, func(w io.Writer) {
		if !moved.WasMade {
			fmt.Fprintf(w, "Copied and checked %s. ", display.Count(int(moved.Rows), "row"))
		}
		fmt.Fprintf(w, "The state is now in %s.\n", display.Line(moved.To))
		fmt.Fprintf(w, "Set state to that in each host's config. %s is retired, and you may delete it.\n",
			display.Line(moved.From))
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
