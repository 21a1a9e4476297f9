package knowledge

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// front is what is used of a skill's front matter.
type front struct {
	Name, Description, Version string
	Metadata                   struct{ Version string }
}

var (
	usedKeys = []string{"name", "description", "version", "metadata"}
	topKey   = regexp.MustCompile(`(?m)^([\w-]+):`)
)

// readFront reads front matter, which starts on the file's first line. The agents that skills are written for take
// values that YAML does not, such as `argument-hint: [id] [amount]`. So if the whole is not YAML, each key that is
// used is read by itself.
func readFront(text string) (front, error) {
	var whole front
	err := yaml.Unmarshal([]byte(text), &whole)
	if err == nil || !topKey.MatchString(text) {
		return whole, err
	}

	var f front
	seen := map[string]bool{}
	for _, s := range sectionsOf(text) {
		if !slices.Contains(usedKeys, s.key) {
			continue
		}
		if seen[s.key] {
			return f, fmt.Errorf("line %d: %s is given twice", s.line, s.key)
		}
		seen[s.key] = true
		if err := f.read(s); err != nil {
			return f, err
		}
	}
	return f, nil
}

// A section is a top-level key of front matter, and all that follows it up to the next.
type section struct {
	line       int
	key, value string
	text       string // the key and the value, as they were written
}

func sectionsOf(text string) (sections []section) {
	matches := topKey.FindAllStringSubmatchIndex(text, -1)
	for i, match := range matches {
		start, afterColon := match[0], match[1]
		end := len(text)
		if i+1 < len(matches) {
			end = matches[i+1][0]
		}
		sections = append(sections, section{
			line:  1 + strings.Count(text[:start], "\n"),
			key:   text[match[2]:match[3]],
			value: strings.TrimSpace(text[afterColon:end]),
			text:  text[start:end],
		})
	}
	return sections
}

// read takes in one section. A description that is neither YAML nor quoted is taken as plain text.
func (f *front) read(s section) error {
	if yaml.Unmarshal([]byte(s.text), f) == nil {
		return nil
	}
	isBare := strings.IndexAny(s.value, `"'|>`) != 0
	if s.key == "description" && isBare {
		f.Description = strings.Join(strings.Fields(s.value), " ")
		return nil
	}
	return fmt.Errorf("line %d: the value of %s is not YAML; put quotes around its text", s.line, s.key)
}
