package search

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

const (
	maxQueryWords = 128
	// A term that is only akin to a word of the query counts for half. There may be so many for each word.
	akin    = 0.5
	maxAkin = 16
	// framing is what a word counts for that only frames a request.
	framing = 0.2
	// minShared is how many letters two forms of a word, such as "finance" and "financial", have in common.
	minShared = 5
)

// A concept is one word of a query: the terms that can match it, and what each counts for.
type concept map[string]float32

func (x *Index) concepts(query string) (all []concept) {
	list := words(query)
	list = list[:min(len(list), maxQueryWords)]
	content := slices.DeleteFunc(slices.Clone(list), func(word string) bool { return functionWords[word] })
	seen := map[string]bool{}
	add := func(term string, weight float32) {
		if !seen[term] {
			seen[term], all = true, append(all, x.concept(term, weight))
		}
	}
	for _, word := range content {
		term := stem(word)
		if framingWords[term] {
			add(term, framing)
		} else if add(term, 1); x.postings[term] == nil {
			for _, piece := range x.pieces(word) {
				add(piece, akin)
			}
		}
	}
	for i := 1; i < len(list); i++ { // "check out" for "checkout"
		if term := x.stemOf[list[i-1]+list[i]]; term != "" && min(len(list[i-1]), len(list[i])) > 1 {
			add(term, akin)
		}
	}
	return all
}

func (x *Index) concept(term string, weight float32) concept {
	rarity := x.rarity(term)
	c := concept{term: weight * rarity}
	add := func(other string) {
		if other != term && len(c) <= maxAkin { // a rare relative must not outweigh the word itself
			c[other] = akin * weight * min(rarity, x.rarity(other))
		}
	}
	for _, other := range slices.Sorted(slices.Values(synonyms[term])) {
		add(other)
	}
	if len(term) < minShared || unspaced([]rune(term)[0]) {
		return c
	}
	for _, other := range x.startingWith(term[:minShared]) {
		if shared := commonPrefix(term, other); shared >= min(len(term), len(other))-1 {
			add(other)
		}
	}
	if x.postings[term] == nil { // perhaps a typo
		for _, other := range x.startingWith(term[:2]) {
			if len(other) >= minShared && levenshtein.ComputeDistance(term, other) == 1 {
				add(other)
			}
		}
	}
	return c
}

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

// A tally is a document's score, and the part of it that the latest concept gave.
type tally struct {
	total, part float32
	concept     int32
}

var tallies = sync.Pool{New: func() any { return new([]tally) }}

// Rank returns the best documents that match, best first. Its work grows with the matches, not with the index.
func (x *Index) Rank(query string, limit int) []int {
	scores := tallies.Get().(*[]tally)
	defer tallies.Put(scores)
	if len(*scores) < x.size {
		*scores = make([]tally, x.size)
	}
	var matched []int32
	for n, c := range x.concepts(query) {
		for _, term := range slices.Sorted(maps.Keys(c)) {
			weight := c[term]
			for _, p := range x.postings[term] {
				t := &(*scores)[p.document]
				if t.concept == 0 {
					matched = append(matched, p.document)
				}
				if t.concept != int32(n+1) {
					t.concept, t.part = int32(n+1), 0
				}
				if score := weight * p.weight; score > t.part { // only a concept's best term counts
					t.total, t.part = t.total-t.part+score, score
				}
			}
		}
	}
	best := leaders{limit: limit}
	for _, document := range matched {
		best.offer(int(document), (*scores)[document].total)
		(*scores)[document] = tally{}
	}
	return best.documents
}

// leaders keeps the highest scores in order. Of two that are equal, the earlier document wins.
type leaders struct {
	limit     int
	documents []int
	scores    []float32
}

func (l *leaders) offer(document int, score float32) {
	at := len(l.scores)
	for at > 0 && (score > l.scores[at-1] || score == l.scores[at-1] && document < l.documents[at-1]) {
		at--
	}
	if at < l.limit {
		n := min(len(l.scores)+1, l.limit)
		l.documents, l.scores = slices.Insert(l.documents, at, document)[:n], slices.Insert(l.scores, at, score)[:n]
	}
}
