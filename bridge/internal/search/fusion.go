package search

import (
	"maps"
	"math"
	"slices"
)

// wordsWeight is what a match of the whole query's words counts for, in standard deviations of the similarities.
// That unit makes it the same for every model, however narrow its range of cosines.
const wordsWeight = 9

// A Floor is the least similarity that a model gives to a query and a document that fits it.
type Floor struct {
	// Similarity is for a short query among many documents.
	Similarity float64
	// LessPerWord lowers it for a longer query, which has particulars that no document does.
	LessPerWord float64
	// MoreForService raises it for a query that names a service which no document does. A tool that does the like for
	// another service is near in meaning, and of no use.
	MoreForService float64
}

// at returns the floor for a query of some words. It is lower among few documents, where a wrong one is seldom near
// by chance.
func (f *Floor) at(words, documents int) float32 {
	const (
		shortQuery, longQuery = 3, 8
		manyDocuments         = 500
		sizeExponent          = 0.15
	)
	if f == nil {
		return float32(math.Inf(-1))
	}
	moreWords := min(max(words, shortQuery), longQuery) - shortQuery
	scale := math.Pow(min(float64(documents)/manyDocuments, 1), sizeExponent)
	return float32((f.Similarity - f.LessPerWord*float64(moreWords)) * scale)
}

// A Meaning has the cosine between a query and each document.
type Meaning struct {
	similarities []float32
	floor        *Floor
}

// RankWith returns the best documents by words and meaning together, best first. If fits is false, even the nearest
// document is too far from the query to be what was asked for.
func (x *Index) RankWith(meaning Meaning, query string, limit int) (ranked []int, fits bool) {
	concepts := x.concepts(query)
	highest := highestScore(concepts)
	shares := make([]float32, x.size)
	x.match(concepts, func(document int, score float32) { shares[document] = score / highest })

	floor := meaning.floor.at(len(concepts), x.size)
	if meaning.floor != nil && x.namesAbsentService(query) {
		floor += float32(meaning.floor.MoreForService)
	}
	weight := wordsWeight * deviation(meaning.similarities)
	best := leaders{limit: limit}
	for document, similarity := range meaning.similarities {
		if similarity > 0 || shares[document] > 0 {
			best.offer(document, similarity+weight*shares[document])
		}
		fits = fits || similarity >= floor
	}
	// A model does not know every language, nor a company's own terms, so words are enough.
	hasEveryWord := func(document int) bool { return x.hasAll(document, concepts) }
	fits = fits || len(concepts) > 0 && slices.ContainsFunc(best.documents, hasEveryWord)
	return best.documents, fits && len(best.documents) > 0
}

// hasAll reports whether a document has a term of each concept.
func (x *Index) hasAll(document int, concepts []concept) bool {
	has := func(term string) bool {
		_, found := slices.BinarySearchFunc(x.postings[term], document, func(p posting, document int) int {
			return int(p.document) - document
		})
		return found
	}
	for _, c := range concepts {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(c)), has) {
			return false
		}
	}
	return true
}

// highestScore is the bound that a document's score nears as it repeats every word of a query.
func highestScore(concepts []concept) (sum float32) {
	for _, c := range concepts {
		var best float32
		for _, weight := range c {
			best = max(best, weight)
		}
		sum += best
	}
	return sum
}

// deviation is the standard deviation of some values. It is above zero, so that words can break a tie.
func deviation(values []float32) float32 {
	const least = 0.001
	var sum, squares float64
	for _, value := range values {
		sum += float64(value)
		squares += float64(value) * float64(value)
	}
	count := float64(max(len(values), 1))
	variance := squares/count - (sum/count)*(sum/count)
	return float32(math.Sqrt(max(variance, least*least)))
}
