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
	var whole, f front
	wholeErr := yaml.Unmarshal([]byte(text), &whole)
	keys := topKey.FindAllStringSubmatchIndex(text, -1)
	if wholeErr == nil || keys == nil {
		return whole, wholeErr
	}
	seen := map[string]bool{}
	for i, at := range keys {
		end := len(text)
		if i+1 < len(keys) {
			end = keys[i+1][0]
		}
		key, value := text[at[2]:at[3]], strings.TrimSpace(text[at[1]:end])
		line := 1 + strings.Count(text[:at[0]], "\n")
		switch {
		case !slices.Contains(usedKeys, key):
			continue
		case seen[key]:
			return f, fmt.Errorf("line %d: %s is given twice", line, key)
		}
		seen[key] = true
		err := yaml.Unmarshal([]byte(text[at[0]:end]), &f)
		isBareDescription := key == "description" && strings.IndexAny(value, `"'|>`) != 0
		switch {
		case err == nil:
		case isBareDescription:
			f.Description = strings.Join(strings.Fields(value), " ")
		default:
			return f, fmt.Errorf("line %d: the value of %s is not YAML; put quotes around its text", line, key)
		}
	}
	return f, nil
}
