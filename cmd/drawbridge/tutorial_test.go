//go:build unix

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// codeBlock matches a fenced block, with the name of its file if the sentence before it says to save it.
var codeBlock = regexp.MustCompile("(?s)(?:Save this as `([^`]+)`:\n\n)?```(\\w+)\n(.*?)```")

// tutorialIDs are the words that the tutorial has in place of what differs each time.
var tutorialIDs = map[string]*regexp.Regexp{
	"RUN":    regexp.MustCompile(`(run_\w{16}): awaiting_approval`),
	"ACTION": regexp.MustCompile(`(act_\w{16})`),
	"DIGEST": regexp.MustCompile(`Digest: (\w{64})`),
}

// A reader follows the tutorial in a folder of their own.
type reader struct {
	*site
	ids map[string]string
}

func (r *reader) withIDs(text string) string {
	for word, id := range r.ids {
		text = strings.ReplaceAll(text, word, id)
	}
	return text
}

// enter runs a command. Each line that the tutorial shows must be a line of its output, where … stands for any text.
func (r *reader) enter(command, shown string) {
	cmd := exec.Command("sh", "-c", r.withIDs(command))
	cmd.Dir = r.dir
	output, err := cmd.CombinedOutput()
	if err != nil && statusOf(err) != int(exitWaiting) {
		r.Fatalf("%s: %v\n%s", command, err, output)
	}
	for word, pattern := range tutorialIDs {
		if match := pattern.FindSubmatch(output); match != nil {
			r.ids[word] = string(match[1])
		}
	}
	for line := range strings.Lines(r.withIDs(shown)) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "…", ".*")
		if !regexp.MustCompile("(?m)^" + pattern + "$").Match(output) {
			r.Fatalf("%s did not print %q:\n%s", command, line, output)
		}
	}
}

func TestTheTutorialGoesAsWritten(t *testing.T) {
	r := &reader{site: newSite(t, ""), ids: map[string]string{}}
	tutorial, err := os.ReadFile("../../docs/tutorial.md")
	r.check(err)
	for _, block := range codeBlock.FindAllStringSubmatch(string(tutorial), -1) {
		file, language, text := block[1], block[2], block[3]
		if language != "console" {
			r.write(file, text)
			continue
		}
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(text, -1)[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			r.enter(command, shown)
		}
	}
	contains(t, r.read("notes/tuesday.txt"), "DONE")
}
