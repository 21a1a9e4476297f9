package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/mcpserver"
)

func (a *app) serveCommand() *cobra.Command {
	return a.command("serve", "Serve MCP on stdio, and continue runs as they are approved", func(ctx context.Context, s *host.Session, _ []string) error {
		if err := a.host.Usable(); err != nil {
			return err
		}
		server, err := mcpserver.New(s, version())
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var group errgroup.Group
		group.Go(func() error { return a.host.Serve(ctx) })
		group.Go(func() error {
			defer cancel()
			return mcpserver.ServeStdio(ctx, server, os.Stdin, os.Stdout)
		})
		return group.Wait()
	})
}
