package bert

import (
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// ideographs are the characters that BERT takes as words by themselves.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4DBF, Stride: 1},
		{Lo: 0x4E00, Hi: 0x9FFF, Stride: 1},
		{Lo: 0xF900, Hi: 0xFAFF, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1},
		{Lo: 0x2A700, Hi: 0x2CEAF, Stride: 1},
		{Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1},
	},
}

const (
	// continuation starts each piece of a word but the first.
	continuation = "##"
	// maxWord is the length, in characters, above which a word is unknown.
	maxWord = 100
)

// A tokenizer is BERT's WordPiece. Text such as "[SEP]" is only text to it.
type tokenizer struct {
	vocabulary          map[string]int
	start, end, unknown int

	lowers, stripsAccents, splitsIdeographs bool
}

func readTokenizer(folder string, size int) (*tokenizer, error) {
	var file struct {
		Normalizer struct {
			Type             string
			Lowercase        bool
			StripsAccents    *bool `json:"strip_accents"`
			SplitsIdeographs bool  `json:"handle_chinese_chars"`
		}
		Model struct {
			Prefix string `json:"continuing_subword_prefix"`
			Vocab  map[string]int
		}
	}
	if err := readJSON(folder, tokenizerFile, &file); err != nil {
		return nil, err
	}
	if file.Normalizer.Type != "BertNormalizer" || file.Model.Prefix != continuation {
		return nil, fmt.Errorf("%s: only BERT's WordPiece can run in the host", tokenizerFile)
	}

	t := &tokenizer{
		vocabulary:       file.Model.Vocab,
		lowers:           file.Normalizer.Lowercase,
		stripsAccents:    file.Normalizer.Lowercase,
		splitsIdeographs: file.Normalizer.SplitsIdeographs,
	}
	if file.Normalizer.StripsAccents != nil {
		t.stripsAccents = *file.Normalizer.StripsAccents
	}
	for name, token := range map[string]*int{"[CLS]": &t.start, "[SEP]": &t.end, "[UNK]": &t.unknown} {
		var isThere bool
		if *token, isThere = t.vocabulary[name]; !isThere {
			return nil, fmt.Errorf("%s: it lacks %s", tokenizerFile, name)
		}
	}
	for _, token := range t.vocabulary {
		if token < 0 || token >= size {
			return nil, fmt.Errorf("%s: it has tokens that the model lacks", tokenizerFile)
		}
	}
	return t, nil
}

// encode returns at most limit tokens, of which the first and the last mark the text's ends.
func (t *tokenizer) encode(text string, limit int) []int {
	tokens := []int{t.start}
	for word := range t.words(text) {
		tokens = append(tokens, t.pieces(word)...)
		if len(tokens) >= limit {
			break
		}
	}
	return append(tokens[:min(len(tokens), limit-1)], t.end)
}

// words yields a text's words and punctuation marks, in the form that the vocabulary has.
func (t *tokenizer) words(text string) iter.Seq[string] {
	if t.stripsAccents {
		text = norm.NFD.String(text)
	}
	var spaced strings.Builder
	for _, r := range text {
		if t.lowers {
			r = unicode.ToLower(r)
		}
		switch {
		case isInvisible(r), t.stripsAccents && unicode.Is(unicode.Mn, r):
		case isPunctuation(r), t.splitsIdeographs && unicode.Is(ideographs, r):
			spaced.WriteString(" " + string(r) + " ")
		default:
			spaced.WriteRune(r)
		}
	}
	return strings.FieldsSeq(spaced.String())
}

func isInvisible(r rune) bool {
	separates := r == '\t' || r == '\n' || r == '\r'
	return !separates && (r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co))
}

func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r <= unicode.MaxASCII && unicode.IsSymbol(r)
}

// pieces splits a word into the longest known pieces, from its start.
func (t *tokenizer) pieces(word string) (tokens []int) {
	if utf8.RuneCountInString(word) > maxWord {
		return []int{t.unknown}
	}
	for prefix := ""; word != ""; prefix = continuation {
		token, length := t.longestPiece(prefix, word)
		if length == 0 {
			return []int{t.unknown}
		}
		tokens = append(tokens, token)
		word = word[length:]
	}
	return tokens
}

func (t *tokenizer) longestPiece(prefix, rest string) (token, length int) {
	candidate := prefix + rest
	for length = len(rest); length > 0; length-- {
		if token, isKnown := t.vocabulary[candidate[:len(prefix)+length]]; isKnown {
			return token, length
		}
	}
	return 0, 0
}
