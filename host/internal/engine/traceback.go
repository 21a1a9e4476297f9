package engine

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// maxQuotedLine bounds the line of a script that a traceback of the host's quotes.
const maxQuotedLine = 200

// lineBreak ends a line as Python counts them.
var lineBreak = regexp.MustCompile(`\r\n?|\n`)

// failureAt is [failureOf] with a traceback, if a limit was reached at a line that is known. Once the run has paused,
// that is the line of the calls that wait.
func (a *attempt) failureAt(err error, line int) *store.Failure {
	failure := failureOf(err)
	if a.paused != nil {
		line = a.paused.calls[0].Line
	}
	if failure.Limit != "" {
		failure.Traceback = tracebackAt(failure, a.code, line)
	}
	return failure
}

// tracebackAt returns a traceback in Python's form for a failure that Python never saw, such as a limit. It is "" if
// the code has no such line.
func tracebackAt(failure *store.Failure, code string, line int) string {
	lines := lineBreak.Split(code, -1)
	if line < 1 || line > len(lines) {
		return ""
	}
	quoted := actions.Clip(strings.TrimSpace(lines[line-1]), maxQuotedLine)
	return fmt.Sprintf("Traceback (most recent call last):\n  File \"<script>\", line %d\n    %s\n%s: %s\n",
		line, quoted, failure.Kind, failure.Message)
}
