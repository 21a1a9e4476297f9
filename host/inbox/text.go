package inbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"html/template"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// functions are those that templates can call.
var functions = template.FuncMap{
	"text":        text,
	"value":       value,
	"sentence":    sentence,
	"capitalised": capitalised,
	"edited":      edited,
	"origin":      display.Origin,
	"verb":        display.Verb,
	"statuses":    host.Statuses,
	"pretty":      pretty,
	"ago":         ago,
	"clock":       clock,
	"diff":        diffParts,
	"tool":        display.Tool,
	"tools":       display.Tools,
	"count":       display.Count,
	"line":        display.Line,
	"short":       actions.Clip,
	"comma":       func(n int) string { return humanize.Comma(int64(n)) },
	"bytes":       func(n int) string { return humanize.IBytes(uint64(n)) },
	"utc":         func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	"label":       func(status any) string { return strings.ReplaceAll(fmt.Sprint(status), "_", " ") },
	"list":        func(items ...any) []any { return items },
	"root":        func() string { return root }, // each visit replaces it with its own
}

const rightToLeftLetters = `[\x{590}-\x{8FF}\x{FB1D}-\x{FDFF}\x{FE70}-\x{FEFF}\x{10800}-\x{10FFF}\x{1E800}-\x{1EFFF}]+`

// rightToLeft finds the words that must be kept from turning their neighbours round, such as two numbers between them.
var rightToLeft = regexp.MustCompile(rightToLeftLetters + `( ` + rightToLeftLetters + `)*`)

func mayBeRightToLeft(r rune) bool { return r >= 0x590 }

func hidden(r rune) bool {
	isPlain := r == '\n' || ' ' <= r && r <= '~'
	return !isPlain && display.Hides(r)
}

// text is the one place where others' words become HTML. It keeps line breaks, and names each character that could
// not be seen.
func text(s string) template.HTML {
	var out strings.Builder
	rest := strings.ToValidUTF8(s, "\ufffd")
	for rest != "" {
		var visible, unseen string
		visible, rest = cutWhile(rest, func(r rune) bool { return !hidden(r) })
		unseen, rest = cutWhile(rest, hidden)
		writeVisible(&out, visible)
		writeUnseen(&out, unseen)
	}
	return template.HTML(out.String())
}

// cutWhile cuts a text before its first character that does not belong.
func cutWhile(s string, belongs func(rune) bool) (start, rest string) {
	rest = strings.TrimLeftFunc(s, belongs)
	return s[:len(s)-len(rest)], rest
}

func writeVisible(out *strings.Builder, visible string) {
	escaped := html.EscapeString(visible)
	if strings.ContainsFunc(escaped, mayBeRightToLeft) { // which is far quicker than the pattern
		escaped = rightToLeft.ReplaceAllString(escaped, "<bdi>$0</bdi>")
	}
	out.WriteString(escaped)
}

func writeUnseen(out *strings.Builder, unseen string) {
	switch {
	case unseen == "":
	case strings.Trim(unseen, "\t") == "":
		out.WriteString(`<span class="tab">` + unseen + `</span>`)
	default:
		out.WriteString(`<span class="unseen">`)
		for _, r := range unseen {
			fmt.Fprintf(out, "%U ", r)
		}
		out.WriteString(`</span>`)
	}
}

// hasLongWord reports whether a text has a word that a table must break.
func hasLongWord(s string) bool {
	for word := range strings.FieldsSeq(s) {
		if utf8.RuneCountInString(word) > 32 {
			return true
		}
	}
	return false
}

// needsQuotes reports whether a string would pass for something else, or has ends that could not be seen.
func needsQuotes(s string) bool {
	hasUnseenEnds := s == "" || s != strings.TrimSpace(s)
	looksLikeOurs := strings.HasPrefix(s, "←") || s == "not given"
	return hasUnseenEnds || looksLikeOurs || json.Valid([]byte(s))
}

func value(leaf display.Leaf) template.HTML {
	class := string(leaf.Kind)
	if leaf.Kind == display.String && needsQuotes(leaf.Text) {
		class += " quoted"
	}
	if hasLongWord(leaf.Text) {
		class += " long"
	}
	shown, note := leaf.Text, template.HTML("")
	if display.HasOnlyCRLF(shown) {
		shown = strings.ReplaceAll(shown, "\r\n", "\n")
		note = `<small class="absent"> Its lines end in CRLF.</small>`
	}
	return `<span class="` + template.HTML(class) + `">` + text(shown) + `</span>` + note
}

// edited is [text] for the words of an edit. If those are only white space, it shows each character of them.
func edited(words string) template.HTML {
	if strings.Trim(words, " \n") != "" {
		return text(words)
	}
	return text(strings.NewReplacer(" ", "·", "\n", "↵").Replace(words))
}

// plainOpeners are the first words of messages that are known to be no name.
var plainOpeners = strings.Fields(
	"a an as the this that there these you your no nothing row rows it its several give choose server")

// capitalised gives a clause a capital, unless it may start with a name.
func capitalised(clause string) string {
	if first, _, _ := strings.Cut(clause, " "); slices.Contains(plainOpeners, first) {
		return strings.ToUpper(clause[:1]) + clause[1:]
	}
	return clause
}

func sentence(clause string) string { return strings.TrimSuffix(capitalised(clause), ".") + "." }

// maxIndented bounds the JSON that is indented, since deep nesting multiplies its size.
const maxIndented = 1 << 20

// pretty indents JSON, with its own digits and nothing hidden.
func pretty(data []byte) string {
	var indented bytes.Buffer
	if len(data) > maxIndented || json.Indent(&indented, data, "", "  ") != nil {
		return display.Escaped(display.OneLine(data), hidden)
	}
	return display.Escaped(indented.String(), hidden)
}

// clock writes a time in full. Unlike [ago], it stays true on a page that is left open.
func clock(t time.Time) string { return t.UTC().Format(time.DateTime + " MST") }

func ago(t time.Time) template.HTML {
	words := humanize.RelTime(t, time.Now(), "ago", "")
	if time.Since(t).Abs() < 10*time.Second {
		words = "just now"
	} else if t.After(time.Now()) {
		words = "in " + strings.TrimSpace(words)
	}
	exact, title := t.UTC().Format(time.RFC3339), clock(t)
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, exact, title, words))
}
