package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/mcpserver"
)

func (a *app) searchCommand() *cobra.Command {
	var limit int
	var thread string
	run := func(ctx context.Context, s *host.Session, args []string) error {
		return a.printTools(s.SearchInto(ctx, thread, strings.Join(args, " "), limit))
	}
	cmd := a.command("search QUERY", "Find tools, as an agent would", run)
	cmd.Args = cobra.MinimumNArgs(1)
	cmd.Flags().IntVar(&limit, "limit", 5, "show at most `N` tools")
	cmd.Flags().StringVar(&thread, "thread", "", "also save their documents in the thread of this `NAME`")
	return cmd
}

func (a *app) toolsCommand() *cobra.Command {
	tools := a.command("tools", "List the tools that scripts can call", a.listTools)
	tools.AddCommand(
		a.command("show ID", "Print a document, as an agent would read it", showDocument),
		a.acceptToolCommand(),
		a.exportToolsCommand(),
	)
	return tools
}

func (a *app) listTools(ctx context.Context, s *host.Session, _ []string) error {
	return a.printTools(s.Tools(ctx))
}

func showDocument(ctx context.Context, s *host.Session, args []string) error {
	document, err := s.Document(ctx, args[0])
	if err != nil {
		return err
	}
	return render.JSON(os.Stdout, document)
}

func (a *app) acceptToolCommand() *cobra.Command {
	var digest string
	run := func(ctx context.Context, s *host.Session, args []string) error {
		name := args[0]
		outcome := "Accepted %s.\n"
		err := s.Accept(ctx, name, digest)
		switch {
		case errors.Is(err, bridge.ErrAlreadyAccepted):
			outcome = "That definition of %s was already accepted.\n"
		case err != nil:
			return err
		}
		return a.print(map[string]string{"accepted": name, "digest": digest}, func(w io.Writer) {
			fmt.Fprintf(w, outcome, display.Line(name))
		})
	}
	cmd := a.command("accept TOOL", "Accept a changed definition, so that its tool needs no review again", run)
	cmd.Flags().StringVar(&digest, "digest", "", "the `DIGEST` that \"check\" printed")
	return requireFlags(cmd, "digest")
}

func (a *app) exportToolsCommand() *cobra.Command {
	var format string
	run := func(context.Context, []string) error {
		exported, err := mcpserver.Export(format)
		if err != nil {
			return invalidf("%w", err)
		}
		return render.JSON(os.Stdout, exported)
	}
	cmd := a.plainCommand("export", "Print Drawbridge's five tools for a model provider's API", run)
	cmd.Flags().StringVar(&format, "format", "", "one `FORMAT` of "+strings.Join(mcpserver.Formats, ", "))
	return requireFlags(cmd, "format")
}

func (a *app) printTools(tools bridge.Results, err error) error {
	if err != nil {
		return err
	}
	return a.print(tools, func(w io.Writer) {
		for _, warning := range tools.Warnings {
			fmt.Fprintln(os.Stderr, "warning:", render.Output(warning))
		}
		if tools.Note != "" {
			fmt.Fprintln(w, render.Output(tools.Note))
			return
		}
		render.Tools(w, tools.Results)
	})
}
