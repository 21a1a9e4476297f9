// Package render writes reports for a terminal. Whatever came from a script, an
// agent or a server is shown as text, and can neither act on the terminal nor hide.
package render

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// Output makes control codes visible and inert, and keeps line breaks.
func Output(text string) string {
	return display.Named(strings.ReplaceAll(text, "\r\n", "\n"), display.Acts)
}

// JSON writes a value with an escape for each character that a terminal would act on.
func JSON(w io.Writer, value any) error {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, display.Escaped(out.String(), display.Acts))
	return err
}

// Link writes an audit record as one line of JSON. Its text stays a string, since that is what is hashed.
func Link(w io.Writer, link host.Link) error {
	line, err := json.Marshal(link)
	if err == nil {
		_, err = fmt.Fprintln(w, display.Escaped(string(line), display.Acts))
	}
	return err
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command quotes words for a POSIX shell.
func Command(words ...string) string {
	var quoted []string
	for _, word := range words {
		if word = display.Line(word); !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted = append(quoted, word)
	}
	return strings.Join(quoted, " ")
}

func stamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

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
