package render

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/drawbridge/drawbridge/host"
)

// Log is a [slog.Handler] that writes one plain line for each record.
type Log struct {
	Out   io.Writer
	attrs string
}

// Enabled implements [slog.Handler].
func (Log) Enabled(_ context.Context, level slog.Level) bool { return level >= host.LevelNotice }

// Handle implements [slog.Handler].
func (l Log) Handle(_ context.Context, r slog.Record) error {
	line := "drawbridge: "
	if r.Level >= slog.LevelWarn {
		line += "warning: "
	}
	line += r.Message + l.attrs
	for attr := range r.Attrs {
		line += ": " + attr.Value.String()
	}
	_, err := fmt.Fprintln(l.Out, Output(line))
	return err
}

// WithAttrs implements [slog.Handler].
func (l Log) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		l.attrs += ": " + attr.Value.String()
	}
	return l
}

// WithGroup implements [slog.Handler].
func (l Log) WithGroup(string) slog.Handler { return l }
