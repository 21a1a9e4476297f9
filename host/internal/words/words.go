// Package words splits text into the terms by which audit records are found.
//
// A term has no letter case, accent or English ending, so "Refunds" finds "refund". Terms are stored in the audit
// log's index. Whoever changes how they are made must also empty that index in a migration.
package words

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxTerm is how many characters of a word count.
const maxTerm = 64

// A Set holds terms.
type Set map[string]bool

// Add adds the terms of texts. A word such as orderId or INV5047 also gives its parts.
func (s Set) Add(texts ...string) {
	for _, text := range texts {
		for _, word := range split(text) {
			s[term(word)] = true
			for _, part := range partsOf(word) {
				s[term(part)] = true
			}
		}
	}
}

var escapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+`)

// AddJSON adds the terms of JSON text, which may have been cut short.
func (s Set) AddJSON(text string) {
	if strings.Contains(text, `\`) {
		text = escapes.ReplaceAllStringFunc(text, unescape)
	}
	s.Add(text)
}

func unescape(escaped string) (plain string) {
	_ = json.Unmarshal([]byte(`"`+escaped+`"`), &plain) // the pattern admits only valid escapes
	return plain
}

// questionWords are those that a question has and its answer need not.
var questionWords = strings.Fields(`
	a all an and any are at by did do does find for from has have how in is it me of on or show that the to
	was were what when where which who whom whose why with`)

var possessive = regexp.MustCompile(`['’]s$`)

// InQuery returns the words that a record must have to match a query. It leaves out those of a question, where they
// stand by themselves and there are others.
func InQuery(query string) (kept []string) {
	for field := range strings.FieldsSeq(query) {
		bare := possessive.ReplaceAllString(strings.TrimFunc(field, unicode.IsPunct), "")
		if !slices.Contains(questionWords, strings.ToLower(bare)) {
			kept = append(kept, split(bare)...)
		}
	}
	if kept == nil {
		return split(query)
	}
	return kept
}

// OfQuery returns the terms of the words [InQuery].
func OfQuery(query string) (terms []string) {
	for _, word := range InQuery(query) {
		terms = append(terms, term(word))
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

// split returns a text's runs of letters and digits, without their accents. In a script that is written with no
// spaces, each letter is a word.
func split(text string) (words []string) {
	var word strings.Builder
	endWord := func() {
		if word.Len() > 0 {
			words = append(words, word.String())
			word.Reset()
		}
	}
	for _, r := range norm.NFKD.String(text) {
		isASCII := r < utf8.RuneSelf
		switch {
		case !isASCII && unicode.IsMark(r):
		case !isASCII && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai):
			endWord()
			words = append(words, string(r))
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			word.WriteRune(r)
		default:
			endWord()
		}
	}
	endWord()
	return words
}

// maxParts keeps random text, such as a digest, from giving parts that would match by chance.
const maxParts = 4

// partsOf splits a word before each capital that follows a small letter, and between letters and digits. It returns
// nil for a word that has only one part, or too many.
func partsOf(word string) (parts []string) {
	start := 0
	var previous rune
	for i, r := range word {
		isCapitalInside := unicode.IsLower(previous) && unicode.IsUpper(r)
		changesKind := i > 0 && unicode.IsDigit(previous) != unicode.IsDigit(r)
		if isCapitalInside || changesKind {
			parts = append(parts, word[start:i])
			start = i
		}
		previous = r
	}
	if parts == nil || len(parts) >= maxParts {
		return nil
	}
	return append(parts, word[start:])
}

var folder = cases.Fold()

func term(word string) string {
	folded := folder.String(word)
	if utf8.RuneCountInString(folded) > maxTerm {
		return string([]rune(folded)[:maxTerm])
	}
	if strings.ContainsFunc(folded, unicode.IsDigit) {
		return folded
	}
	stemmer := snowballstem.NewEnv(folded)
	english.Stem(stemmer)
	return stemmer.Current()
}
