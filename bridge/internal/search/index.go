// Package search ranks documents against a query: by their words, and by their
// embeddings if there are any.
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
	// maxField is how much of a field is indexed.
	maxField = 8 << 10
	// minPiece is the shortest word that is looked for inside another.
	minPiece = 3
)

var fieldWeights = [fieldCount]float64{2, 1, 1, 0.3, 1.5}

func (d Document) fields() [fieldCount]string {
	return [fieldCount]string{d.Name, d.Source, d.Description, d.Details, d.Examples}
}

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
	var total, present [fieldCount]float64
	for i, document := range documents {
		for f, text := range document.fields() {
			texts[i][f] = slices.DeleteFunc(words(text[:min(len(text), maxField)]), func(word string) bool { return functionWords[word] })
			for _, word := range texts[i][f] {
				if x.stemOf[word] == "" {
					x.stemOf[word] = stem(word)
				}
			}
			total[f], present[f] = total[f]+float64(len(texts[i][f])), present[f]+min(float64(len(texts[i][f])), 1)
		}
	}
	counts := map[string]float64{}
	for i, fields := range texts {
		clear(counts)
		for f, text := range fields {
			weight := fieldWeights[f] / (1 - lengthBias + lengthBias*float64(len(text))*present[f]/total[f])
			for _, word := range text {
				counts[x.stemOf[word]] += weight
				if f <= 1 { // the two names
					for _, piece := range x.pieces(word) {
						counts[piece] += weight / 2
					}
				}
			}
		}
		for term, count := range counts {
			x.postings[term] = append(x.postings[term], posting{int32(i), float32(count / (count + saturation))})
		}
	}
	x.terms = slices.Sorted(maps.Keys(x.postings))
	return x
}

// pieces returns the stems of the known words that a name such as "listfiles" runs together.
// They must account for most of it.
func (x *Index) pieces(word string) []string {
	type split struct {
		score, covered int
		stems          []string
	}
	if len(word) < 2*minPiece || utf8.RuneCountInString(word) != len(word) {
		return nil
	}
	best := make([]split, len(word)+1)
	for end := 1; end <= len(word); end++ {
		best[end] = best[end-1]
		for start := 0; start <= end-minPiece; start++ {
			length, before := end-start, best[start]
			if term := x.stemOf[word[start:end]]; term != "" && length < len(word) && before.score+length*length > best[end].score {
				best[end] = split{before.score + length*length, before.covered + length, append(slices.Clip(before.stems), term)}
			}
		}
	}
	if whole := best[len(word)]; 2*whole.covered > len(word) {
		return whole.stems
	}
	return nil
}

func (x *Index) rarity(term string) float32 {
	n := float64(len(x.postings[term]))
	return float32(math.Log(1 + (float64(x.size)-n+0.5)/(n+0.5)))
}
