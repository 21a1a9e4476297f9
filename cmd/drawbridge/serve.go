package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/httpserver"
	"github.com/drawbridge/drawbridge/host/mcpserver"
	"github.com/drawbridge/drawbridge/host/telemetry"
)

var levelNames = map[slog.Level]string{host.LevelNotice: "notice", host.LevelLifecycle: "lifecycle", host.LevelRequest: "request", host.LevelTrace: "trace"}

func (a *app) serveCommand() *cobra.Command {
	var address, level, format string
	var observer *telemetry.Telemetry
	cmd := a.command("serve", "Serve MCP on stdio or HTTP, and continue runs as they are approved", func(ctx context.Context, s *host.Session, _ []string) error {
		if err := a.host.Usable(); err != nil {
			return err
		}
		tuneCollector()
		var serve func(context.Context) error
		if address == "" {
			server, err := mcpserver.New(s, version())
			if err != nil {
				return err
			}
			if a.config.Serve.URL == "" && a.config.Review.Listen != config.Off {
				stop, err := a.servePages(ctx)
				if err != nil { // the agent can work without them
					a.options.Logger.Warn("the review pages are not served", "error", err)
				} else {
					defer stop()
				}
			}
			serve = func(ctx context.Context) error { return mcpserver.ServeStdio(ctx, server, os.Stdin, os.Stdout) }
		} else {
			listener, err := httpserver.Listen(address, a.config.Serve)
			if err != nil {
				return err
			}
			if err := a.announce(ctx, listener, a.config.Serve.TLS != nil); err != nil {
				return err
			}
			a.options.Logger.Log(ctx, host.LevelNotice, "listening", "address", listener.Addr().String())
			server := httpserver.New(a.host, httpserver.Options{Logger: a.options.Logger, Metrics: observer, Version: version(), SignInCommand: a.signInCommand()})
			serve = func(ctx context.Context) error { return server.Serve(ctx, listener) }
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var group errgroup.Group
		group.Go(func() error { return a.host.Serve(ctx) })
		group.Go(func() error {
			defer cancel()
			return serve(ctx)
		})
		return group.Wait()
	})
	cmd.Flags().StringVar(&address, "http", "", "serve HTTP on this `ADDR`, such as 127.0.0.1:8600, and not stdio")
	cmd.Flags().StringVar(&level, "log-level", "lifecycle", "notice, lifecycle, request or trace")
	cmd.Flags().StringVar(&format, "log-format", "text", "text or json")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if address != "" && a.as != "" {
			return errors.New("--as is for stdio; over HTTP each caller comes with a token")
		}
		if a.options.Logger, err = structuredLogger(level, format); err != nil {
			return err
		}
		traces, err := a.traces(cmd.Context())
		observer = telemetry.New(traces)
		a.options.Observer = observer
		if address != "" { // Go looks at the network only every 10 ms while all its processors compute
			a.options.Cores = runtime.GOMAXPROCS(0)
			runtime.GOMAXPROCS(a.options.Cores + 1)
		}
		return err
	}
	return cmd
}

// tuneCollector lets the heap grow by half between collections, where Go's default lets it double. A host's heap is
// mostly rows and results, which hold no pointers, so a collection is cheap. An owner's own GOGC is left as it is.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}

func structuredLogger(level, format string) (*slog.Logger, error) {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if l, isLevel := attr.Value.Any().(slog.Level); isLevel && levelNames[l] != "" {
			return slog.String(attr.Key, levelNames[l])
		} else if attr.Value.Any() == "" {
			return slog.Attr{}
		}
		return attr
	}}
	for l, name := range levelNames {
		if name == level {
			options.Level = l
		}
	}
	switch {
	case options.Level == nil:
		return nil, errors.New("--log-level must be notice, lifecycle, request or trace")
	case format == "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case format == "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, errors.New("--log-format must be text or json")
}

// traces returns nil unless OpenTelemetry's own variables name a collector.
func (a *app) traces(ctx context.Context) (trace.TracerProvider, error) {
	if cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) == "" {
		return nil, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "drawbridge")), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	warn := func(err error) { a.options.Logger.Warn("spans could not be sent", "error", err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	a.flush = func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			warn(err)
		}
	}
	return provider, nil
}
