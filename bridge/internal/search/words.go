package search

import (
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// maxWord is the length, in characters, above which a word is left out.
const maxWord = 40

// unspaced reports whether a character's script leaves no space between words.
func unspaced(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return false
	}
	return r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// words splits text at punctuation and inside identifiers, and folds case, width
// and Latin accents. A run of Chinese or Japanese gives each pair of characters,
// and each Han character alone, which needs no dictionary.
func words(text string) (all []string) {
	runes := []rune(norm.NFKC.String(text))
	at := func(i int) rune {
		if i < 0 || i >= len(runes) {
			return ' '
		}
		return runes[i]
	}
	start := 0 // of the present word
	endWord := func(end int) {
		if end > start && end-start <= maxWord {
			all = append(all, fold(string(runes[start:end])))
		}
	}

	for i, r := range runes {
		before := at(i - 1)
		switch {
		case unspaced(r):
			endWord(i)
			start = i + 1
			standsAlone := !unspaced(before) && !unspaced(at(i+1))
			if standsAlone || unicode.Is(unicode.Han, r) {
				all = append(all, string(r))
			}
			if unspaced(before) {
				all = append(all, string(runes[i-1:i+1]))
			}
		case !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r):
			endWord(i)
			start = i + 1
		case unicode.IsUpper(r) && capitalStartsWord(before, at(i+1), at(i+2)):
			endWord(i)
			start = i
		}
	}
	endWord(len(runes))
	return all
}

// capitalStartsWord reports whether a capital with these neighbours starts a word inside an identifier. It does in
// "readFile" and "HTTPServer", but not in "URLs".
func capitalStartsWord(before, next, afterNext rune) bool {
	if unicode.IsLower(before) || unicode.IsDigit(before) {
		return true
	}
	return unicode.IsUpper(before) && unicode.IsLower(next) && unicode.IsLower(afterNext)
}

// spaced writes an identifier as words, so that "readText_file" is "read Text file".
func spaced(name string) string {
	runes := []rune(" " + name + "  ")
	var text strings.Builder
	for i := 1; i < len(runes)-2; i++ {
		r := runes[i]
		if strings.ContainsRune("_-./", r) {
			r = ' '
		}
		if unicode.IsUpper(r) && capitalStartsWord(runes[i-1], runes[i+1], runes[i+2]) {
			text.WriteByte(' ')
		}
		text.WriteRune(r)
	}
	return text.String()
}

func isAccentedLatin(r rune) bool { return r > unicode.MaxASCII && unicode.Is(unicode.Latin, r) }

// fold returns a word in lower case and, if it is in Latin script, without accents.
func fold(word string) string {
	word = strings.ToLower(word)
	if !strings.ContainsFunc(word, isAccentedLatin) {
		return word
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsMark(r) {
			return -1
		}
		return r
	}, norm.NFD.String(word))
}

func stem(word string) string {
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}
