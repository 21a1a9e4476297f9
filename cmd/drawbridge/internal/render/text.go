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
	"unicode"
	"unicode/utf16"

	"github.com/drawbridge/drawbridge/host"
)

func acts(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r)
}

func hides(r rune) bool {
	const brailleBlank = '\u2800'
	return !unicode.IsPrint(r) || r == brailleBlank || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func replace(text string, unsafe func(rune) bool, with func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if unsafe(r) {
			out.WriteString(with(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func codePoint(r rune) string { return fmt.Sprintf("<%U>", r) }

func escaped(r rune) (text string) {
	for _, unit := range utf16.AppendRune(nil, r) {
		text += fmt.Sprintf(`\u%04x`, unit)
	}
	return text
}

// Output makes control codes visible and inert, and keeps line breaks.
func Output(text string) string {
	return replace(strings.ReplaceAll(text, "\r\n", "\n"), acts, codePoint)
}

// Line also shows line breaks and every invisible character.
func Line(text string) string { return replace(text, hides, codePoint) }

// block writes text behind a margin, so that no line of it can pass for ours.
func block(w io.Writer, indent, text string, clean func(string) string) {
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintf(w, "%s│ %s\n", indent, clean(line))
	}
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
	_, err := io.WriteString(w, replace(out.String(), acts, escaped))
	return err
}

// Link writes an audit record as one line of JSON. Its text stays a string, since that is what is hashed.
func Link(w io.Writer, link host.Link) error {
	line, err := json.Marshal(link)
	if err == nil {
		_, err = fmt.Fprintln(w, replace(string(line), acts, escaped))
	}
	return err
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command quotes words for a POSIX shell.
func Command(words ...string) string {
	var quoted []string
	for _, word := range words {
		if word = Line(word); !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted = append(quoted, word)
	}
	return strings.Join(quoted, " ")
}

// Count gives "1 row" or "2 rows".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func stamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func short(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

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
