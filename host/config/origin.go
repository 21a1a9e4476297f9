package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/drawbridge/drawbridge/actions"
)

// An origin is the file that a config came from, so that a fault can name its line. The zero origin is no file.
type origin struct {
	file string
	// lines has the line of each key, by its dotted path.
	lines map[string]int
	// nodes counts the values that have been checked.
	nodes int
}

// noLine is the line of a fault that is in no one place.
const noLine = 0

// errorAt returns an [ErrInvalid] that starts with the file and the line, as far as those are known.
func (o origin) errorAt(line int, format string, args ...any) error {
	place := ""
	switch {
	case o.file != "" && line != noLine:
		place = fmt.Sprintf("%s:%d: ", o.file, line)
	case o.file != "":
		place = o.file + ": "
	}
	return actions.Errorf(ErrInvalid, "%s%w", place, fmt.Errorf(format, args...))
}

// wrap makes an error a fault of the whole file.
func (o origin) wrap(err error) error { return o.errorAt(noLine, "%w", err) }

// errorf returns a fault of the value at a dotted path.
func (o origin) errorf(path, format string, args ...any) error {
	if path != "" {
		format = "%s: " + format
		args = append([]any{path}, args...)
	}
	return o.errorAt(o.lines[path], format, args...)
}

// joinPath returns the path of a key under parent, which is empty at the top of a file.
func joinPath(parent, key string) string { return strings.TrimPrefix(parent+"."+key, ".") }

// itemPath returns the path of a list's item, given its index. Items are numbered from 1.
func itemPath(list string, i int) string { return strings.TrimSpace(fmt.Sprint(list, " item ", i+1)) }

// checkChoice returns a fault unless a word is one of the choices. what is the kind of word, such as "role".
func (o origin) checkChoice(path, what, word string, choices []string) error {
	if slices.Contains(choices, word) {
		return nil
	}
	return o.unknown(path, what, word, choices)
}

// unknown returns the fault of a word that is none of the choices.
func (o origin) unknown(path, what, word string, choices []string) error {
	return o.errorf(path, "%s", describeUnknown(what, word, choices))
}

// describeUnknown names a wrong word, and the nearest right one. If even that is far off, it lists all the choices.
func describeUnknown(what, word string, choices []string) string {
	message := fmt.Sprintf("unknown %s %q", what, word)
	if len(choices) == 0 {
		return message
	}

	start := strings.ToLower(word[:min(len(word), 100)]) // the time to compare grows with the length
	distance := func(choice string) int { return levenshtein.ComputeDistance(start, choice) }
	nearest := slices.MinFunc(choices, func(a, b string) int {
		return cmp.Or(distance(a)-distance(b), len(b)-len(a))
	})

	message += fmt.Sprintf("; did you mean %q?", nearest)
	if distance(nearest) > len(nearest)/2 {
		message += " The choices are " + strings.Join(choices, ", ")
	}
	return message
}
