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
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
)

var functions = template.FuncMap{
	"text": text, "diff": diffLines, "value": value, "sentence": sentence, "pretty": pretty, "ago": ago,
	"tool": display.Tool, "tools": display.Tools, "count": display.Count, "short": actions.Clip, "line": display.Line,
	"comma": func(n int) string { return humanize.Comma(int64(n)) },
	"bytes": func(n int) string { return humanize.IBytes(uint64(n)) },
	"utc":   func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05") },
	"label": func(status any) string { return strings.ReplaceAll(fmt.Sprint(status), "_", " ") },
	"list":  func(items ...any) []any { return items },
	"root":  func() string { return root }, // each visit has its own
}

const rightToLeftLetters = `[\x{590}-\x{8FF}\x{FB1D}-\x{FDFF}\x{FE70}-\x{FEFF}\x{10800}-\x{10FFF}\x{1E800}-\x{1EFFF}]+`

// rightToLeft finds the words that must be kept from turning their neighbours round, such as two numbers between them.
var rightToLeft = regexp.MustCompile(rightToLeftLetters + `( ` + rightToLeftLetters + `)*`)

func mayBeRightToLeft(r rune) bool { return r >= 0x590 }

func hidden(r rune) bool {
	isPlain := r == '\n' || ' ' <= r && r <= '~'
	return !isPlain && display.Hides(r)
}

// text is the one place where others' words become HTML. It keeps line breaks, and names each character that could not be seen.
func text(s string) template.HTML {
	var out strings.Builder
	for s = strings.ToValidUTF8(s, "\ufffd"); s != ""; {
		rest := strings.TrimLeftFunc(s, func(r rune) bool { return !hidden(r) })
		visible := html.EscapeString(s[:len(s)-len(rest)])
		if strings.ContainsFunc(visible, mayBeRightToLeft) { // which is far quicker than the pattern
			visible = rightToLeft.ReplaceAllString(visible, "<bdi>$0</bdi>")
		}
		out.WriteString(visible)
		s = strings.TrimLeftFunc(rest, hidden)
		switch run := rest[:len(rest)-len(s)]; {
		case run == "":
		case strings.Trim(run, "\t") == "":
			out.WriteString(`<span class="tab">` + run + `</span>`)
		default:
			out.WriteString(`<span class="unseen">`)
			for _, r := range run {
				fmt.Fprintf(&out, "%U ", r)
			}
			out.WriteString(`</span>`)
		}
	}
	return template.HTML(out.String())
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

// value quotes a string that would otherwise pass for another value, or whose ends could not be seen.
func value(l display.Leaf) template.HTML {
	class := string(l.Kind)
	if l.Kind == display.String && (l.Text == "" || l.Text != strings.TrimSpace(l.Text) || json.Valid([]byte(l.Text)) || strings.HasPrefix(l.Text, "←") || l.Text == "not given") {
		class += " quoted"
	}
	if hasLongWord(l.Text) {
		class += " long"
	}
	return `<span class="` + template.HTML(class) + `">` + text(l.Text) + `</span>`
}

// sentence makes one of an error's message, unless that starts with a name.
func sentence(s string) string {
	first, _, _ := strings.Cut(s, " ")
	if r, size := utf8.DecodeRuneInString(s); slices.Contains(strings.Fields("a an the this that there these you your no nothing row rows it its several give choose server"), first) {
		s = string(unicode.ToUpper(r)) + s[size:]
	}
	return strings.TrimSuffix(s, ".") + "."
}

// pretty indents JSON, with its own digits and nothing hidden.
func pretty(data []byte) string {
	var out bytes.Buffer
	if len(data) > 1<<20 || json.Indent(&out, data, "", "  ") != nil { // deep nesting multiplies its size
		out = *bytes.NewBuffer([]byte(display.OneLine(data)))
	}
	return display.Escaped(out.String(), hidden)
}

func ago(t time.Time) template.HTML {
	words := humanize.RelTime(t, time.Now(), "ago", "")
	if time.Since(t).Abs() < 10*time.Second {
		words = "just now"
	} else if t.After(time.Now()) {
		words = "in " + strings.TrimSpace(words)
	}
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, t.UTC().Format(time.RFC3339), t.UTC().Format(time.DateTime+" MST"), words))
}

// maxCode bounds the script that a page shows.
const maxCode = 256 << 10

// pythonToken takes linear time, where a highlighting library's patterns can backtrack on a hostile script.
var pythonToken = regexp.MustCompile(`(#.*)|((?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?''')|"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\(?s:.)|[^'\\\n])*')|` +
	`\b(and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|if|import|in|is|lambda|not|or|pass|raise|return|try|while|with|yield)\b|` +
	`\b(\d[\w.]*|None|True|False)\b|\b(call_tools?|call_tool_async)\b`)

type codeLine struct {
	Number int
	HTML   template.HTML
	Marked bool
}

// highlight numbers lines as Python does.
func highlight(code string, marked map[int]bool) []codeLine {
	code = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(actions.Clip(code, maxCode), "\r\n"))
	var out strings.Builder
	done := 0
	for _, at := range pythonToken.FindAllStringSubmatchIndex(code, -1) {
		for i, class := range []string{"comment", "str", "keyword", "num", "call"} {
			if at[2*i+2] >= 0 {
				open := `<span class="` + class + `">`
				out.WriteString(string(text(code[done:at[0]])) + open + strings.ReplaceAll(string(text(code[at[0]:at[1]])), "\n", "</span>\n"+open) + "</span>")
			}
		}
		done = at[1]
	}
	var lines []codeLine
	for line := range strings.SplitSeq(out.String()+string(text(code[done:])), "\n") {
		lines = append(lines, codeLine{len(lines) + 1, template.HTML(line), marked[len(lines)+1]})
	}
	return lines
}

type diffLine struct{ Class, Text string }

func diffLines(diff string) (lines []diffLine) {
	for line := range strings.Lines(diff) {
		class := map[byte]string{'+': "added", '-': "removed", '@': "comment"}[line[0]]
		if last := len(lines) - 1; last >= 0 && lines[last].Class == class && len(lines[last].Text) < 4096 { // fewer elements keep a long diff quick
			lines[last].Text += line
		} else {
			lines = append(lines, diffLine{class, line})
		}
	}
	return lines
}
