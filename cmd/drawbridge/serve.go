package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/httpserver"
	"github.com/drawbridge/drawbridge/host/mcpserver"
	"github.com/drawbridge/drawbridge/host/telemetry"
)

func (a *app) serveCommand() *cobra.Command {
	var address, level, format string
	var observer *telemetry.Telemetry
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		if err := a.host.Usable(); err != nil {
			return err
		}
		tuneCollector()
		if address == "" {
			return a.serveStdio(ctx, s)
		}
		return a.serveHTTP(ctx, address, observer)
	}
	cmd := a.command("serve", "Serve MCP on stdio or HTTP, and continue runs as they are approved", run)
	cmd.Flags().StringVar(&address, "http", "", "serve HTTP on this `ADDR`, such as 127.0.0.1:8600, and not stdio")
	cmd.Flags().StringVar(&level, "log-level", "lifecycle", "notice, lifecycle, request or trace")
	cmd.Flags().StringVar(&format, "log-format", "text", "text or json")

	// The host's options must be set before it is opened.
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if address != "" && a.as != "" {
			return errors.New("--as is for stdio; over HTTP each caller comes with a token")
		}
		logger, err := structuredLogger(level, format)
		if err != nil {
			return err
		}
		a.options.Logger = logger

		traces, err := a.tracerProvider(cmd.Context())
		if err != nil {
			return err
		}
		observer = telemetry.New(traces)
		a.options.Observer = observer

		if address != "" {
			// Go looks at the network only every 10 ms while all its processors compute, so it is given one
			// more than scripts may use.
			a.options.Cores = runtime.GOMAXPROCS(0)
			runtime.GOMAXPROCS(a.options.Cores + 1)
		}
		return nil
	}
	return cmd
}

// serveStdio serves MCP to one agent. It also serves the review pages, unless they are off or at a public address.
func (a *app) serveStdio(ctx context.Context, s *host.Session) error {
	server, err := mcpserver.New(s, version())
	if err != nil {
		return err
	}
	if a.hasLoopbackPages() {
		pages := a.newLoopbackPages(ctx)
		defer pages.stop()
		var taken []string
		if err := pages.listen(); err != nil {
			// The agent can work without the pages.
			a.options.Logger.Warn("this host will serve the review pages once their address is free", "error", err)
			taken = append(taken, pages.addresses[0])
		}
		pages.keepLinksAlive(taken...)
	}
	return a.serveWithHost(ctx, func(ctx context.Context) error {
		return mcpserver.ServeStdio(ctx, server, os.Stdin, os.Stdout)
	})
}

func (a *app) hasLoopbackPages() bool {
	return a.config.Serve.URL == "" && a.config.Review.Listen != config.Off
}

func (a *app) serveHTTP(ctx context.Context, address string, metrics *telemetry.Telemetry) error {
	listener, err := httpserver.Listen(address, a.config.Serve)
	if err != nil && a.host.Address(ctx) == "http://"+address && a.config.Serve.URL == "" {
		return fmt.Errorf("%w; another process on this state, such as `drawbridge review`, serves the pages there", err)
	}
	if err != nil {
		return err
	}
	if a.hasLoopbackPages() {
		pages := a.newLoopbackPages(ctx)
		defer pages.stop()
		pages.keepLinksAlive()
	}
	if err := a.announce(ctx, listener, a.config.Serve.TLS != nil); err != nil {
		return err
	}
	a.options.Logger.Log(ctx, host.LevelNotice, "listening", "address", listener.Addr().String())

	server := httpserver.New(a.host, httpserver.Options{
		Logger:        a.options.Logger,
		Metrics:       metrics,
		Version:       version(),
		SignInCommand: a.signInCommand(),
	})
	return a.serveWithHost(ctx, func(ctx context.Context) error { return server.Serve(ctx, listener) })
}

// serveWithHost has the host continue runs for as long as serve goes on, and waits for both.
func (a *app) serveWithHost(ctx context.Context, serve func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var group errgroup.Group
	group.Go(func() error { return a.host.Serve(ctx) })
	group.Go(func() error {
		defer cancel()
		return serve(ctx)
	})
	return group.Wait()
}

// tuneCollector lets the heap grow by half between collections, where Go's default lets it double. A host's heap is
// mostly rows and results, which hold no pointers, so a collection is cheap. An owner's own GOGC is left as it is.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
