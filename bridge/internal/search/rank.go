package search

import (
	"maps"
	"slices"
	"sync"
)

// A tally is a document's score, and the part of it that the latest concept gave.
type tally struct {
	total, part float32
	// concept is the number of that concept, from 1. It is 0 until the document matches.
	concept int32
}

// add counts a term's score. Of the terms of one concept, only the best counts.
func (t *tally) add(concept int32, score float32) {
	if t.concept != concept {
		t.concept = concept
		t.part = 0
	}
	if score > t.part {
		t.total = t.total - t.part + score
		t.part = score
	}
}

// tallies has lists with a tally for each document. All are zero while a list is in the pool.
var tallies = sync.Pool{New: func() any { return new([]tally) }}

// Rank returns the best documents that match, best first. Its work grows with the matches, not with the index.
func (x *Index) Rank(query string, limit int) []int {
	best := leaders{limit: limit}
	x.match(x.concepts(query), best.offer)
	return best.documents
}

// match gives the score of each document that has any of the concepts.
func (x *Index) match(concepts []concept, visit func(document int, score float32)) {
	scores := tallies.Get().(*[]tally)
	defer tallies.Put(scores)
	if len(*scores) < x.size {
		*scores = make([]tally, x.size)
	}

	var matched []int32
	for n, c := range concepts {
		for _, term := range slices.Sorted(maps.Keys(c)) {
			weight := c[term]
			for _, p := range x.postings[term] {
				t := &(*scores)[p.document]
				if t.concept == 0 {
					matched = append(matched, p.document)
				}
				t.add(int32(n+1), weight*p.weight)
			}
		}
	}

	for _, document := range matched {
		visit(int(document), (*scores)[document].total)
		(*scores)[document] = tally{}
	}
}

// leaders keeps the highest scores in order. Of two that are equal, the earlier document wins.
type leaders struct {
	limit     int
	documents []int
	scores    []float32
}

func (l *leaders) offer(document int, score float32) {
	at := len(l.scores)
	for at > 0 && l.beats(at-1, document, score) {
		at--
	}
	if at < l.limit {
		n := min(len(l.scores)+1, l.limit)
		l.documents = slices.Insert(l.documents, at, document)[:n]
		l.scores = slices.Insert(l.scores, at, score)[:n]
	}
}

// beats reports whether a document with a score comes before the leader at index i.
func (l *leaders) beats(i, document int, score float32) bool {
	return score > l.scores[i] || score == l.scores[i] && document < l.documents[i]
}
