package inbox

import (
	"html/template"
	"regexp"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
)

// maxCode bounds the script that a page shows.
const maxCode = 256 << 10

// pythonToken has a group for each class of token, named as in the style sheet. It takes linear time, where a
// highlighting library's patterns can backtrack on a hostile script.
var pythonToken = regexp.MustCompile(strings.Join([]string{
	`(?P<comment>#.*)`,
	`(?P<str>(?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?''')|` +
		`"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\(?s:.)|[^'\\\n])*')`,
	`\b(?P<keyword>and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|if|` +
		`import|in|is|lambda|not|or|pass|raise|return|try|while|with|yield)\b`,
	`\b(?P<num>\d[\w.]*|None|True|False)\b`,
	`\b(?P<call>call_tools?|call_tool_async)\b`,
}, "|"))

type codeLine struct {
	Number int
	HTML   template.HTML
	Marked bool
}

// code returns the lines of a run's script, or nil if it has none.
func (v *visit) code(runID string, marked map[int]bool) ([]codeLine, error) {
	code, err := v.host.Runs.Source(v.ctx, v.actor, runID)
	if code == "" {
		return nil, err
	}
	return highlight(code, marked), nil
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// highlight numbers lines as Python does.
func highlight(code string, marked map[int]bool) (lines []codeLine) {
	code = lineBreaks.Replace(strings.TrimRight(actions.Clip(code, maxCode), "\r\n"))
	var markup strings.Builder
	done := 0
	for _, match := range pythonToken.FindAllStringSubmatchIndex(code, -1) {
		start, end := match[0], match[1]
		markup.WriteString(string(text(code[done:start])))
		// Each line is an element of its own, so a token of several lines needs a span in each.
		open := `<span class="` + classOf(match) + `">`
		token := strings.ReplaceAll(string(text(code[start:end])), "\n", "</span>\n"+open)
		markup.WriteString(open + token + "</span>")
		done = end
	}
	markup.WriteString(string(text(code[done:])))

	for line := range strings.SplitSeq(markup.String(), "\n") {
		number := len(lines) + 1
		lines = append(lines, codeLine{Number: number, HTML: template.HTML(line), Marked: marked[number]})
	}
	return lines
}

// classOf returns the name of the group of pythonToken that has matched.
func classOf(match []int) string {
	for group, name := range pythonToken.SubexpNames() {
		if name != "" && match[2*group] >= 0 {
			return name
		}
	}
	return ""
}

// A diffPart is lines of a diff that are of one kind.
type diffPart struct{ Class, Text string }

// hunkHeader matches the lines of a unified diff, after its first hunk begins, that are no part of the file.
var hunkHeader = regexp.MustCompile(`(?m)^(@@|\\).*\n`)

var diffClasses = map[byte]string{'+': "added", '-': "removed", '@': "comment"}

// diffParts joins like lines, since fewer elements keep a long diff quick.
func diffParts(diff string) (parts []diffPart) {
	const maxPart = 4096
	_, hunks, hasHunks := strings.Cut(diff, "\n@@")
	if hasHunks && display.HasOnlyCRLF(hunkHeader.ReplaceAllString("@@"+hunks, "")) {
		diff = strings.ReplaceAll(diff, "\r\n", "\n") + "@@ Its lines end in CRLF.\n"
	}
	for line := range strings.Lines(diff) {
		class := diffClasses[line[0]]
		last := len(parts) - 1
		if last >= 0 && parts[last].Class == class && len(parts[last].Text) < maxPart {
			parts[last].Text += line
		} else {
			parts = append(parts, diffPart{Class: class, Text: line})
		}
	}
	return parts
}
