package search

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxQueryWords = 128
	// akinWeight is what a term counts for that is only akin to a word of the query, and maxAkin is how many such
	// terms each word may have.
	akinWeight = 0.5
	maxAkin    = 16
	// framingWeight is what a word counts for that only frames a request.
	framingWeight = 0.2
	// minShared is how many letters two forms of a word, such as "finance" and "financial", have in common.
	minShared = 5
)

// A concept is one word of a query: the terms that can match it, and what each counts for.
type concept map[string]float32

// concepts returns one for each different word of a query, and for the known words that those split or join into.
func (x *Index) concepts(query string) (all []concept) {
	seen := map[string]bool{}
	add := func(term string, weight float32) {
		if !seen[term] {
			seen[term] = true
			all = append(all, x.concept(term, weight))
		}
	}

	list := words(query)
	list = list[:min(len(list), maxQueryWords)]
	for _, word := range list {
		if isFunctionWord(word) {
			continue
		}
		term := stem(word)
		if framingWords[term] {
			add(term, framingWeight)
			continue
		}
		add(term, 1)
		if !x.has(term) {
			for _, piece := range x.pieces(word) {
				add(piece, akinWeight)
			}
		}
	}

	// Two words may be one in the documents, as "check out" is "checkout".
	for i := 1; i < len(list); i++ {
		first, second := list[i-1], list[i]
		if term := x.stemOf[first+second]; term != "" && len(first) > 1 && len(second) > 1 {
			add(term, akinWeight)
		}
	}
	return all
}

// concept returns a term with those that are akin to it: its synonyms, its other forms and, if it may be a typo, the
// terms that are one letter away.
func (x *Index) concept(term string, weight float32) concept {
	rarity := x.rarity(term)
	c := concept{term: weight * rarity}
	addAkin := func(other string) {
		if other != term && len(c) <= maxAkin {
			// A rare relative must not outweigh the word itself.
			c[other] = akinWeight * weight * min(rarity, x.rarity(other))
		}
	}

	for _, other := range slices.Sorted(slices.Values(synonyms[term])) {
		addAkin(other)
	}
	if len(term) < minShared || unspaced([]rune(term)[0]) {
		return c
	}
	for _, other := range x.startingWith(term[:minShared]) {
		if commonPrefix(term, other) >= min(len(term), len(other))-1 {
			addAkin(other)
		}
	}
	if x.has(term) {
		return c
	}
	for _, other := range x.startingWith(term[:2]) {
		if len(other) >= minShared && levenshtein.ComputeDistance(term, other) == 1 {
			addAkin(other)
		}
	}
	return c
}

func (x *Index) has(term string) bool { return x.postings[term] != nil }

func (x *Index) startingWith(prefix string) []string {
	from, _ := slices.BinarySearch(x.terms, prefix)
	to := from
	for to < len(x.terms) && strings.HasPrefix(x.terms[to], prefix) {
		to++
	}
	return x.terms[from:to]
}

func commonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
