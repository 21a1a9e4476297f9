package store

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/words"
)

// A span is the index's entries whose keys lie between after and before, and the end that a search starts from.
type span struct {
	after, before int64
	newestFirst   bool
}

// order is the direction of the search, for ORDER BY.
func (s span) order() string {
	if s.newestFirst {
		return "DESC"
	}
	return "ASC"
}

// beyond returns what is left of the span once the search has passed a record.
func (s span) beyond(seq int64) span {
	if s.newestFirst {
		s.before = keyOf(seq-1) + 1
	} else {
		s.after = keyOf(seq)
	}
	return s
}

const (
	// candidateBatch is how many of the records that the index has found are read at once.
	candidateBatch = 64
	// maxSeq is the highest number whose key does not overflow.
	maxSeq = math.MaxInt64 / maxParts
)

// searchLinks is [Store.Links] for a filter that needs the index.
func (s *Store) searchLinks(ctx context.Context, scope Scope, filter Filter, visit func(Link) error) error {
	terms, err := requiredTerms(scope, filter)
	if err != nil {
		return err
	}
	if err := s.Index(ctx); err != nil {
		return err
	}

	within := span{before: math.MaxInt64, newestFirst: filter.keepsNewest()}
	if filter.After != nil {
		within.after = keyOf(min(max(*filter.After, 0), maxSeq))
	}
	if filter.Before != "" {
		within.before = keyOf(min(max(filter.beforeSeq(), 0), maxSeq)-1) + 1
	}
	return s.queryUntimed(ctx, func(t *tx) {
		var newest []Link
		room := filter.limit()
		for link := range t.matches(ctx, terms, within, linksQuery(scope, filter)) {
			if within.newestFirst {
				newest = append(newest, link)
			} else {
				t.fail(visit(link))
			}
			if room--; room == 0 {
				break
			}
		}
		for _, link := range slices.Backward(newest) {
			if !t.failed() {
				t.fail(visit(link))
			}
		}
	})
}

// requiredTerms returns the terms that a record must have. Those of the fields only spare the search from reading
// records that the query's conditions would refuse.
func requiredTerms(scope Scope, filter Filter) ([]string, error) {
	terms := words.OfQuery(filter.Text)
	if filter.Text != "" && terms == nil {
		return nil, actions.Errorf(actions.ErrInvalid, "a search needs a word or a number")
	}
	if filter.Tool != "" {
		terms = append(terms, fieldTerm("tool", filter.Tool))
	}
	if filter.Event != "" {
		terms = append(terms, fieldTerm("event", filter.Event))
	}
	if scope.OneTenant {
		terms = append(terms, fieldTerm("tenant", scope.Tenant))
	}
	for _, name := range []string{scope.Caller, filter.Actor, filter.RunID, filter.ActionID} {
		terms = append(terms, words.OfQuery(name)...)
	}
	return terms, nil
}

// matches yields the records of a span that have all the terms and meet a query's conditions, in the span's order.
func (t *tx) matches(ctx context.Context, terms []string, within span, q *listQuery) iter.Seq[Link] {
	return func(yield func(Link) bool) {
		for hasMore := true; hasMore && !t.failed(); {
			var keys, seqs []int64
			keys, hasMore = t.db.findTerms(t, terms, within)
			for _, key := range keys {
				seqs = append(seqs, seqOf(key))
			}
			for batch := range slices.Chunk(slices.Compact(seqs), candidateBatch) {
				for _, link := range t.linksAmong(q, batch, within.order()) {
					if t.failed() || !yield(link) {
						return
					}
				}
				within = within.beyond(batch[len(batch)-1])
				t.fail(context.Cause(ctx))
			}
		}
	}
}

// linksAmong returns those of some records that meet a query's conditions. The list of numbers is padded, so that
// there is only one statement to compile.
func (t *tx) linksAmong(q *listQuery, seqs []int64, order string) (links []Link) {
	args := slices.Clone(q.args)
	for i := range candidateBatch {
		args = append(args, seqs[min(i, len(seqs)-1)])
	}
	text := q.text + ` AND seq IN (` + placeholders(len(q.args)+1, candidateBatch) + `) ORDER BY seq ` + order

	var link Link
	t.query(text, args...).each(link.columns(), func() { links = append(links, link) })
	return links
}
