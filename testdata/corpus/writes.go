package corpus

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"strings"
)

var (
	// readOnly matches the names of just those tools that the three servers mark with readOnlyHint.
	readOnly = regexp.MustCompile(`^(directory|get|list|open|read|search)_`)

	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?`)
	uuid      = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

	// The seeds and the tasks are set in 2024 and 2025, so a date in those years is data and not a clock's reading.
	seedYear = regexp.MustCompile(`^202[45]-`)
)

// Writes returns the calls that reached each server, in order, apart from those to read-only tools. Each is the tool's
// name, a space, and the arguments as JSON with sorted keys. UUIDs are masked, and so are dates and times outside the
// seeds' years. A server that got no writes has no entry.
func (s *Servers) Writes() map[string][]string {
	s.t.Helper()
	writes := map[string][]string{}
	for _, server := range serverNames {
		ledger, err := os.ReadFile(s.ledger(server))
		s.check(err)
		for line := range bytes.Lines(ledger) {
			complete := bytes.HasSuffix(line, []byte("\n"))
			if !complete {
				break
			}
			var request struct {
				Method string
				Params struct {
					Name      string
					Arguments map[string]any
				}
			}
			s.check(json.Unmarshal(line, &request))
			isWrite := request.Method == "tools/call" && !readOnly.MatchString(request.Params.Name)
			if isWrite {
				arguments := mask(s.canonical(request.Params.Arguments))
				writes[server] = append(writes[server], request.Params.Name+" "+arguments)
			}
		}
	}
	return writes
}

func (s *Servers) canonical(arguments map[string]any) string {
	s.t.Helper()
	if arguments == nil {
		return "{}"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	s.check(encoder.Encode(arguments))
	return strings.TrimSpace(text.String())
}

func mask(text string) string {
	text = uuid.ReplaceAllString(text, "<uuid>")
	return timestamp.ReplaceAllStringFunc(text, func(stamp string) string {
		if seedYear.MatchString(stamp) {
			return stamp
		}
		return "<time>"
	})
}
