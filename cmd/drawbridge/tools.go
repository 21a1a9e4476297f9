package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
)

func (a *app) searchCommand() *cobra.Command {
	var limit int
	cmd := a.command("search QUERY", "Find tools, as an agent would", func(ctx context.Context, s *host.Session, args []string) error {
		return a.printTools(s.Search(ctx, strings.Join(args, " "), limit))
	})
	cmd.Args = cobra.MinimumNArgs(1)
	cmd.Flags().IntVar(&limit, "limit", 5, "show at most `N` tools")
	return cmd
}

func (a *app) toolsCommand() *cobra.Command {
	return a.command("tools", "List the tools that scripts can call", func(ctx context.Context, s *host.Session, _ []string) error {
		return a.printTools(s.Tools(ctx))
	})
}

func (a *app) printTools(tools bridge.Results, err error) error {
	if err != nil {
		return err
	}
	return a.print(tools, func(w io.Writer) {
		for _, warning := range tools.Warnings {
			fmt.Fprintln(os.Stderr, "warning:", render.Output(warning))
		}
		render.Tools(w, tools.Results)
	})
}
