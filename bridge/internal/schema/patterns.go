package schema

import (
	"regexp"
	"regexp/syntax"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// anyText stands for a pattern that is too large, or that Go cannot compile, such as one with lookahead.
type anyText string

func (anyText) MatchString(string) bool { return true }
func (p anyText) String() string        { return string(p) }

// A patternBudget counts the instructions of one schema's patterns. A few bytes such as (…){1000} can make millions.
type patternBudget int

const maxInstructions = 50_000

// compile returns nil for a pattern that is wrong, or that would go over the budget.
func (b *patternBudget) compile(pattern string) *regexp.Regexp {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil
	}
	spent := *b + patternBudget(instructions(parsed))
	if spent > maxInstructions {
		return nil
	}
	*b = spent
	compiled, _ := regexp.Compile(pattern) // it has parsed
	return compiled
}

// instructions returns about how many a pattern compiles to.
func instructions(re *syntax.Regexp) int {
	n := 1
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, part := range re.Sub {
		n += instructions(part)
	}
	return n * max(re.Min, re.Max, 1)
}

// engine is the validator's compiler of patterns. It never fails.
func (b *patternBudget) engine(pattern string) (jsonschema.Regexp, error) {
	if compiled := b.compile(pattern); compiled != nil {
		return compiled, nil
	}
	return anyText(pattern), nil
}
