package bridge

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/schema"
	"github.com/drawbridge/drawbridge/bridge/internal/search"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// The kinds of thing that a search finds besides tools. Each is also how its ids begin.
const (
	kindDocument = "doc"
	kindSkill    = "skill"
)

const (
	defaultResults = 5
	// maxResults is also how far down each ranking counts when two are merged.
	maxResults = 50
	// embeddingPatience is how long searches wait for a new embedding index.
	embeddingPatience = 5 * time.Second
)

// searchRounds are the waits of a search, which goes on to the next only while it has found nothing.
var searchRounds = []catalog.Patience{
	forSearch,
	{Stale: time.Second, Cold: 5 * time.Second},
	{Cold: 15 * time.Second},
}

// A Summary is a tool, a document or a skill in a few words.
type Summary struct {
	// ID is that of its document. A tool's is its name.
	ID string `json:"id"`
	// Kind is "doc", "skill", or empty for a tool. The three fields after it are set only for a tool.
	Kind          string `json:"kind,omitempty"`
	Tool          string `json:"tool_name,omitempty"`
	Signature     string `json:"signature,omitempty"`
	NeedsApproval *bool  `json:"needs_approval,omitempty"`
	Summary       string `json:"summary,omitempty"`
	// Path is where a script can read its document, if that has been saved in a thread.
	Path string `json:"path,omitempty"`
}

// Results are what was found. Their warnings say why something may be missing.
type Results struct {
	Results  []Summary `json:"results"`
	Warnings []string  `json:"warnings,omitempty"`
}

// Tools lists what the caller may use, by source and then name. It asks each source, and falls back on its last list.
func (b *Bridge) Tools(ctx context.Context, caller tool.Caller) Results {
	s := b.setup.Load()
	all := s.survey(ctx, caller, time.Now().Add(-maxAge), forOwner)
	results := Results{Results: []Summary{}, Warnings: b.warnings(ctx, caller, all)}
	for _, entry := range s.offered(all, caller) {
		results.Results = append(results.Results, b.summary(s, caller, item{entry: entry}))
	}
	return results
}

// Search ranks what the caller may use, from the lists at hand. It waits a moment
// for a source that has never been listed, and longer only while it has found nothing.
// A limit of 0 means 5, and at most 50 are returned.
func (b *Bridge) Search(ctx context.Context, caller tool.Caller, query string, limit int) (Results, error) {
	if strings.TrimSpace(query) == "" || len(query) > maxText {
		return Results{}, actions.Errorf(actions.ErrInvalid,
			"the query must say in a few words what the tool should do, in at most %d bytes", maxText)
	}
	if limit < 0 {
		return Results{}, actions.Errorf(actions.ErrInvalid, "the limit must be above zero")
	}
	limit = min(cmp.Or(limit, defaultResults), maxResults)

	s := b.setup.Load()
	all, v, ranked := b.rankByWords(ctx, s, caller, query, limit)
	results := Results{Results: []Summary{}, Warnings: b.warnings(ctx, caller, all)}

	if s.semantic != nil {
		byMeaning, err := s.semantic.Rank(ctx, &v.vectors, b.Redact(query), maxResults, embeddingPatience)
		if err != nil {
			warning := b.Redact("these results match by words alone, because " + err.Error())
			results.Warnings = append(results.Warnings, warning)
		} else {
			ranked = search.Fuse(limit, v.index.Rank(query, maxResults), byMeaning)
		}
	}

	ranked = v.namedFirst(query, ranked)
	for _, i := range ranked[:min(len(ranked), limit)] {
		results.Results = append(results.Results, b.summary(s, caller, v.items[i]))
	}
	return results, nil
}

// rankByWords returns the indexes of the items that match a query, with the survey and the view that they are from.
func (b *Bridge) rankByWords(
	ctx context.Context, s *setup, caller tool.Caller, query string, limit int,
) (all survey, v *view, ranked []int) {
	since := time.Now().Add(-maxAge)
	for _, patience := range searchRounds {
		all = s.survey(ctx, caller, since, patience)
		v = b.viewOf(s, caller, all)
		ranked = v.index.Rank(query, limit)
		if len(ranked) > 0 {
			break
		}
	}
	return all, v, ranked
}

// namedFirst puts the tools whose name is the query at the front, since whoever gives a tool's name means that tool.
func (v *view) namedFirst(query string, ranked []int) []int {
	named := v.named[strings.TrimSpace(query)]
	if named == nil {
		return ranked
	}
	others := slices.DeleteFunc(ranked, func(i int) bool { return slices.Contains(named, i) })
	return slices.Concat(named, others)
}

// oneLine keeps the first paragraph of a text, on one line.
func (b *Bridge) oneLine(text string, limit int) string {
	paragraph, _, _ := strings.Cut(strings.TrimSpace(text), "\n\n")
	paragraph = b.redactor.Load().SecretsOnly().Text(paragraph)
	return cut(strings.Join(strings.Fields(paragraph), " "), limit)
}

func (b *Bridge) summary(s *setup, caller tool.Caller, it item) Summary {
	const maxSummary, maxSignature = 160, 300
	switch {
	case it.skill != nil:
		return Summary{
			ID:      kindSkill + ":" + it.skill.Name,
			Kind:    kindSkill,
			Summary: b.oneLine(it.skill.Description, maxSummary),
		}
	case it.entry != nil:
		return Summary{
			ID:            it.entry.Name,
			Tool:          it.entry.Name,
			Signature:     b.oneLine(schema.Signature(it.entry.Parameters()), maxSignature),
			NeedsApproval: s.needsApproval(caller, it.entry),
			Summary:       b.oneLine(it.entry.Definition.Description, maxSummary),
		}
	default:
		overlay := it.overlays[0]
		return Summary{
			ID:      kindDocument + ":" + overlay.ID,
			Kind:    kindDocument,
			Summary: b.oneLine(cmp.Or(overlay.Title, overlay.Notes), maxSummary),
		}
	}
}
