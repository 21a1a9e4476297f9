// Package render writes reports for a terminal. Whatever came from a script, an agent or a server is shown as text,
// and can neither act on the terminal nor hide.
//
// The package keeps no state, so calls may run concurrently. A function that returns no error leaves the errors of
// writing to its writer, which should keep them as a [bufio.Writer] does.
package render

import (
	"bytes"
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"time"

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

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command quotes words for a POSIX shell.
func Command(words ...string) string {
	var quoted []string
	for _, word := range words {
		word = display.Line(word)
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted = append(quoted, word)
	}
	return strings.Join(quoted, " ")
}

func timestamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
