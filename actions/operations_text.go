package actions

import (
	"slices"
	"strings"
	"unicode"
)

// These are the operations that stand for methods of Python's str.

func lower(text string, _ stepArgs) any { return strings.ToLower(text) }
func upper(text string, _ stepArgs) any { return strings.ToUpper(text) }

func removePrefix(text string, args stepArgs) any { return strings.TrimPrefix(text, args.text(0)) }
func removeSuffix(text string, args stepArgs) any { return strings.TrimSuffix(text, args.text(0)) }

func strip(text string, args stepArgs) any      { return strings.TrimFunc(text, stripped(args)) }
func leftStrip(text string, args stepArgs) any  { return strings.TrimLeftFunc(text, stripped(args)) }
func rightStrip(text string, args stepArgs) any { return strings.TrimRightFunc(text, stripped(args)) }

// stripped returns a test for the characters to strip: the given ones, or else white space.
func stripped(args stepArgs) func(rune) bool {
	if args[0] == nil {
		return unicode.IsSpace
	}
	set := map[rune]bool{}
	for _, r := range args.text(0) {
		set[r] = true
	}
	return func(r rune) bool { return set[r] }
}

func split(text string, args stepArgs) any {
	maxSplits := args.integer(1, -1) // negative for no limit
	if args[0] == nil {
		return splitWords(text, maxSplits)
	}
	if maxSplits < 0 {
		return strings.Split(text, args.text(0))
	}
	return strings.SplitN(text, args.text(0), maxSplits+1)
}

// splitWords splits at runs of white space.
func splitWords(text string, maxSplits int) []string {
	words := []string{}
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		end := strings.IndexFunc(text, unicode.IsSpace)
		switch {
		case text == "":
			return words
		case end < 0 || len(words) == maxSplits:
			return append(words, text)
		}
		words = append(words, text[:end])
		text = text[end:]
	}
}

func reversed(text string) string {
	characters := []rune(text)
	slices.Reverse(characters)
	return string(characters)
}

// rightSplit is a split of the reversed text, reversed again.
func rightSplit(text string, args stepArgs) any {
	mirrored := slices.Clone(args)
	if args[0] != nil {
		mirrored[0] = reversed(args.text(0))
	}
	pieces, _ := split(reversed(text), mirrored).([]string)
	slices.Reverse(pieces)
	for i, piece := range pieces {
		pieces[i] = reversed(piece)
	}
	return pieces
}

func splitLines(text string, _ stepArgs) any {
	lines := []string{}
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return lines
}

func partition(text string, args stepArgs) any {
	before, after, found := strings.Cut(text, args.text(0))
	if !found {
		return []string{text, "", ""}
	}
	return []string{before, args.text(0), after}
}

func rightPartition(text string, args stepArgs) any {
	separator := args.text(0)
	at := strings.LastIndex(text, separator)
	if at < 0 {
		return []string{"", "", text}
	}
	return []string{text[:at], separator, text[at+len(separator):]}
}

func replace(text string, args stepArgs) (any, error) {
	old := args.text(0)
	replacement := args.text(1)
	if strings.Count(text, old)*len(replacement) > maxStepText {
		return nil, errTooLong
	}
	return strings.ReplaceAll(text, old, replacement), nil
}
