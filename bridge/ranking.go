package bridge

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/search"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// searchRounds are the waits of a search, which goes on to the next only while nothing fits.
var searchRounds = []catalog.Patience{
	forSearch,
	{Stale: time.Second, Cold: 5 * time.Second},
	{Cold: 15 * time.Second},
}

// A ranking is the items of a view that are nearest to a query, best first.
type ranking struct {
	view  *view
	items []int
	// fits is false if even the first item is not what was asked for.
	fits bool
	// noMeaning says why the ranking is by words alone, although the config has a model.
	noMeaning error
}

// rankPatiently returns a ranking, with the survey that it is from.
func (b *Bridge) rankPatiently(
	ctx context.Context, s *setup, caller tool.Caller, query string, limit int,
) (all survey, r ranking) {
	since := time.Now().Add(-maxAge)
	for _, patience := range searchRounds {
		all = s.survey(ctx, caller, since, patience)
		if v := b.viewOf(s, caller, all); v != r.view {
			r = b.rank(ctx, s, v, query, limit)
		}
		if r.fits {
			break
		}
	}
	return all, r
}

func (b *Bridge) rank(ctx context.Context, s *setup, v *view, query string, limit int) ranking {
	r := ranking{view: v}
	var meaning search.Meaning
	if s.semantic != nil {
		meaning, r.noMeaning = s.semantic.Compare(ctx, &v.vectors, b.Redact(query))
	}
	if s.semantic != nil && r.noMeaning == nil {
		r.items, r.fits = v.index.RankWith(meaning, query, limit)
	} else {
		r.items = v.index.Rank(query, limit)
		r.fits = len(r.items) > 0
	}

	// Whoever gives a tool's name means that tool.
	if named := v.named[strings.TrimSpace(query)]; named != nil {
		others := slices.DeleteFunc(r.items, func(i int) bool { return slices.Contains(named, i) })
		r.items = slices.Concat(named, others)
		r.items = r.items[:min(len(r.items), limit)]
		r.fits = true
	}
	return r
}
