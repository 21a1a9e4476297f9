package actions

import (
	"errors"
	"regexp"
	"regexp/syntax"
)

// A script chooses its patterns, so these bound what it can make the host do with them.
const (
	maxPatternText = 500
	// maxPatternSize is in instructions, once repeats have been written out.
	maxPatternSize = 2000
	// maxPatterns is how many different ones a call may have.
	maxPatterns = 16
	// maxPatternWork bounds the size of a pattern times the length of its text, which is what a search costs.
	maxPatternWork = 1 << 22
	maxMatches     = 32
)

// pattern returns the regular expression that a step searches with, if it does.
func (s Step) pattern() (pattern string, searches bool) {
	isSearch := s.Op == "search" || s.Op == "findall"
	if !isSearch || len(s.Args) == 0 {
		return "", false
	}
	return stepArgs(s.Args).text(0), true
}

// patternSize accepts a pattern that is valid and small, and returns about how many instructions it compiles to.
func patternSize(pattern string) (int, error) {
	if len(pattern) > maxPatternText {
		return 0, errors.New("the pattern is too long")
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	size := sizeOf(parsed)
	if size > maxPatternSize {
		return 0, errors.New("the pattern repeats too much")
	}
	return size, nil
}

func sizeOf(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += sizeOf(sub)
	}
	if re.Op == syntax.OpRepeat { // the parser limits the product of nested counts to 1,000
		size *= max(re.Min+1, re.Max)
	}
	return size
}

// searchCost is what a search of some text takes from the room that a row's values have.
func searchCost(pattern string, textSize int) int64 {
	size, _ := patternSize(pattern) // the search itself refuses one that is not valid
	return int64(size) * int64(textSize) / 4
}

// matches returns the groups of at most n matches. Group 0 is the whole match.
func matches(pattern, text string, n int) ([][]string, error) {
	size, err := patternSize(pattern)
	if err != nil {
		return nil, err
	}
	if size*len(text) > maxPatternWork {
		return nil, errTooLong
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return compiled.FindAllStringSubmatch(text, n), nil
}

func search(text string, args stepArgs) (any, error) {
	found, err := matches(args.text(0), text, 1)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errors.New("the pattern does not match")
	}
	return found[0], nil
}

// findAll gives what re.findall does for each match: the whole of it, its one group, or a list of its groups.
func findAll(text string, args stepArgs) (any, error) {
	found, err := matches(args.text(0), text, maxMatches+1)
	if err != nil {
		return nil, err
	}
	if len(found) > maxMatches {
		return nil, errTooLong
	}
	items := make([]any, len(found))
	for i, groups := range found {
		if len(groups) <= 2 {
			items[i] = groups[len(groups)-1]
		} else {
			items[i] = groups[1:]
		}
	}
	return items, nil
}
