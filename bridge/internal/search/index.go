// Package search ranks documents against a query: by their words, and by their
// embeddings if there are any.
//
// A ranking depends only on its documents and its query, and equal scores keep the documents' order. An [Index] never
// changes once it is built. It and a [Semantic] are safe for concurrent use.
package search

import (
	"maps"
	"math"
	"slices"
	"unicode/utf8"
)

// A Document is something to find. A word counts most in its name, and least in its details.
type Document struct {
	Name, Source, Description, Details string
	// Examples are queries that should find it.
	Examples string
}

// BM25's usual constants.
const (
	saturation = 1.2
	lengthBias = 0.75
)

const (
	fieldCount = 5
	// nameFields is how many of the fields, from the first, are names, in which words may be run together.
	nameFields = 2
	// maxField is how much of a field is indexed.
	maxField = 8 << 10
	// minPiece is the shortest word that is looked for inside another.
	minPiece = 3
)

// fieldWeights are in the order of [Document.fields].
var fieldWeights = [fieldCount]float64{2, 1, 1, 0.3, 1.5}

func (d Document) fields() [fieldCount]string {
	return [fieldCount]string{d.Name, d.Source, d.Description, d.Details, d.Examples}
}

// A posting says that a document has a term.
type posting struct {
	document int32
	weight   float32 // saturated, and still to be multiplied by the term's rarity
}

// An Index is BM25F over a fixed list of documents. It is safe for concurrent use.
type Index struct {
	size     int
	postings map[string][]posting
	terms    []string          // in order
	stemOf   map[string]string // every word in the documents
}

// NewIndex indexes the documents. Results name them by their place in the list.
func NewIndex(documents []Document) *Index {
	x := &Index{size: len(documents), postings: map[string][]posting{}, stemOf: map[string]string{}}
	texts := make([][fieldCount][]string, len(documents))
	var lengths fieldLengths
	for i, document := range documents {
		for f, text := range document.fields() {
			texts[i][f] = x.learnWords(text)
			lengths.add(f, len(texts[i][f]))
		}
	}

	// Terms are counted only once every word is known, since any word may be a piece of a name.
	counts := map[string]float64{}
	for i, fields := range texts {
		clear(counts)
		for f, text := range fields {
			x.countTerms(counts, text, lengths.weight(f, len(text)), f < nameFields)
		}
		for term, count := range counts {
			p := posting{document: int32(i), weight: float32(count / (count + saturation))}
			x.postings[term] = append(x.postings[term], p)
		}
	}
	x.terms = slices.Sorted(maps.Keys(x.postings))
	return x
}

// fieldLengths has, for each field, how many words all documents have in it, and how many documents have any.
type fieldLengths struct {
	words, documents [fieldCount]float64
}

func (l *fieldLengths) add(field, length int) {
	if length > 0 {
		l.words[field] += float64(length)
		l.documents[field]++
	}
}

// weight is what a word counts for in a field of some length. That is less in a field that is longer than usual.
func (l *fieldLengths) weight(field, length int) float64 {
	return fieldWeights[field] / (1 - lengthBias + lengthBias*float64(length)*l.documents[field]/l.words[field])
}

// learnWords returns the words of a field that are to be indexed, and notes their stems.
func (x *Index) learnWords(text string) []string {
	list := slices.DeleteFunc(words(text[:min(len(text), maxField)]), isFunctionWord)
	for _, word := range list {
		if x.stemOf[word] == "" {
			x.stemOf[word] = stem(word)
		}
	}
	return list
}

// countTerms adds the words of one field to a document's counts. The pieces of a name count for half.
func (x *Index) countTerms(counts map[string]float64, text []string, weight float64, isName bool) {
	for _, word := range text {
		counts[x.stemOf[word]] += weight
		if !isName {
			continue
		}
		for _, piece := range x.pieces(word) {
			counts[piece] += weight / 2
		}
	}
}

// pieces returns the stems of the known words that a name such as "listfiles" runs together.
// They must account for most of it.
func (x *Index) pieces(word string) []string {
	type split struct {
		score, covered int
		stems          []string
	}
	isASCII := utf8.RuneCountInString(word) == len(word)
	if len(word) < 2*minPiece || !isASCII {
		return nil
	}

	// best[n] is the best split of the first n letters. A piece scores its length squared, which favours long ones.
	best := make([]split, len(word)+1)
	for end := 1; end <= len(word); end++ {
		best[end] = best[end-1]
		for start := 0; start <= end-minPiece; start++ {
			length := end - start
			term := x.stemOf[word[start:end]]
			if term == "" || length == len(word) {
				continue
			}
			before := best[start]
			score := before.score + length*length
			if score > best[end].score {
				stems := append(slices.Clip(before.stems), term)
				best[end] = split{score: score, covered: before.covered + length, stems: stems}
			}
		}
	}
	if whole := best[len(word)]; 2*whole.covered > len(word) {
		return whole.stems
	}
	return nil
}

// rarity is BM25's inverse document frequency.
func (x *Index) rarity(term string) float32 {
	n := float64(len(x.postings[term]))
	return float32(math.Log(1 + (float64(x.size)-n+0.5)/(n+0.5)))
}
