package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/drawbridge/drawbridge/host"
)

var levelNames = map[slog.Level]string{
	host.LevelNotice:    "notice",
	host.LevelLifecycle: "lifecycle",
	host.LevelRequest:   "request",
	host.LevelTrace:     "trace",
}

// structuredLogger returns the logger that --log-level and --log-format ask for.
func structuredLogger(levelName, format string) (*slog.Logger, error) {
	options := &slog.HandlerOptions{ReplaceAttr: tidyAttr}
	for level, name := range levelNames {
		if name == levelName {
			options.Level = level
		}
	}
	if options.Level == nil {
		return nil, errors.New("--log-level must be notice, lifecycle, request or trace")
	}

	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, errors.New("--log-format must be text or json")
}

// tidyAttr gives the host's own levels their names, and drops an attribute that is an empty string.
func tidyAttr(_ []string, attr slog.Attr) slog.Attr {
	if level, isLevel := attr.Value.Any().(slog.Level); isLevel && levelNames[level] != "" {
		return slog.String(attr.Key, levelNames[level])
	}
	if attr.Value.Any() == "" {
		return slog.Attr{}
	}
	return attr
}

// tracerProvider returns nil unless OpenTelemetry's own variables name a collector. Otherwise it sets a.flushTraces.
func (a *app) tracerProvider(ctx context.Context) (trace.TracerProvider, error) {
	if cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) == "" {
		return nil, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	name := attribute.String("service.name", "drawbridge")
	service, err := resource.New(ctx, resource.WithAttributes(name), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}

	warn := func(err error) { a.options.Logger.Warn("spans could not be sent", "error", err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	a.flushTraces = func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			warn(err)
		}
	}
	return provider, nil
}
