package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/mcpserver"
)

func (a *app) searchCommand() *cobra.Command {
	var limit int
	var thread string
	cmd := a.command("search QUERY", "Find tools, as an agent would", func(ctx context.Context, s *host.Session, args []string) error {
		return a.printTools(s.SearchInto(ctx, thread, strings.Join(args, " "), limit))
	})
	cmd.Args = cobra.MinimumNArgs(1)
	cmd.Flags().IntVar(&limit, "limit", 5, "show at most `N` tools")
	cmd.Flags().StringVar(&thread, "thread", "", "also save their documents in the thread of this `NAME`")
	return cmd
}

func (a *app) toolsCommand() *cobra.Command {
	tools := a.command("tools", "List the tools that scripts can call", func(ctx context.Context, s *host.Session, _ []string) error {
		return a.printTools(s.Tools(ctx))
	})
	show := a.command("show ID", "Print a document, as an agent would read it", func(ctx context.Context, s *host.Session, args []string) error {
		document, err := s.Document(ctx, args[0])
		if err != nil {
			return err
		}
		return render.JSON(os.Stdout, document)
	})

	var digest string
	const summary = "Accept a changed definition, so that its tool needs no review again"
	accept := a.command("accept TOOL", summary, func(ctx context.Context, s *host.Session, args []string) error {
		if err := s.Accept(ctx, args[0], digest); err != nil {
			return err
		}
		return a.print(map[string]string{"accepted": args[0], "digest": digest}, func(w io.Writer) { fmt.Fprintf(w, "Accepted %s.\n", display.Line(args[0])) })
	})
	accept.Flags().StringVar(&digest, "digest", "", "the `DIGEST` that \"check\" printed")

	var format string
	export := a.plain("export", "Print Drawbridge's five tools for a model provider's API", func(context.Context, []string) error {
		exported, err := mcpserver.Export(format)
		if err != nil {
			return actions.Errorf(host.ErrInvalid, "%w", err)
		}
		return render.JSON(os.Stdout, exported)
	})
	export.Flags().StringVar(&format, "format", "", "one `FORMAT` of "+strings.Join(mcpserver.Formats, ", "))

	tools.AddCommand(show, require(accept, "digest"), require(export, "format"))
	return tools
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
