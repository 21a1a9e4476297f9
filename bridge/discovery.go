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
	KindDocument = "doc"
	KindSkill    = "skill"
)

const (
	defaultResults = 5
	// maxResults is also how far down each ranking counts when two are merged.
	maxResults = 50
	// embeddingPatience is how long searches wait for a new embedding index.
	embeddingPatience = 5 * time.Second
)

// A Summary is a tool, a document or a skill in a few words.
type Summary struct {
	// ID is that of its document. A tool's is its name.
	ID string `json:"id"`
	// Kind is empty for a tool, and the three fields after it are empty for anything else.
	Kind          string `json:"kind,omitempty"`
	Tool          string `json:"tool_name,omitempty"`
	Signature     string `json:"signature,omitempty"`
	NeedsApproval *bool  `json:"needs_approval,omitempty"`
	Summary       string `json:"summary,omitempty"`
	// Path is where a script can read its document, if that has been saved in a thread.
	Path string `json:"path,omitempty"`
}

// Results are what was found, and what kept anything from being so.
type Results struct {
	Results  []Summary `json:"results"`
	Warnings []string  `json:"warnings,omitempty"`
}

// Tools lists what the caller may use, by source and then name. It asks each source, and falls back on its last list.
func (b *Bridge) Tools(ctx context.Context, caller tool.Caller) Results {
	s := b.setup.Load()
	all := s.survey(ctx, caller, time.Now().Add(-maxAge), forOwner)
	results := Results{Results: []Summary{}, Warnings: b.warnings(all)}
	for _, entry := range s.offered(all, caller) {
		results.Results = append(results.Results, b.summary(s, caller, item{entry: entry}))
	}
	return results
}

// Search ranks what the caller may use, from the lists at hand. It waits a moment
// for a source that has never been listed, and longer only while it has found nothing.
// A limit of 0 means 5, and at most 50 are returned.
func (b *Bridge) Search(ctx context.Context, caller tool.Caller, query string, limit int) (Results, error) {
	switch {
	case strings.TrimSpace(query) == "" || len(query) > maxText:
		return Results{}, actions.Errorf(actions.ErrInvalid, "the query must say in a few words what the tool should do, in at most %d bytes", maxText)
	case limit < 0:
		return Results{}, actions.Errorf(actions.ErrInvalid, "the limit must be above zero")
	}
	limit = min(cmp.Or(limit, defaultResults), maxResults)
	s, since := b.setup.Load(), time.Now().Add(-maxAge)
	var all survey
	var v *view
	var ranked []int
	for _, patience := range []catalog.Patience{forSearch, {Stale: time.Second, Cold: 5 * time.Second}, {Cold: 15 * time.Second}} {
		all = s.survey(ctx, caller, since, patience)
		v = b.viewOf(s, caller, all)
		if ranked = v.index.Rank(query, limit); len(ranked) > 0 {
			break
		}
	}
	results := Results{Results: []Summary{}, Warnings: b.warnings(all)}
	if s.semantic != nil {
		if near, err := s.semantic.Rank(ctx, &v.vectors, b.Redact(query), maxResults, embeddingPatience); err != nil {
			results.Warnings = append(results.Warnings, b.Redact("these results match by words alone, because "+err.Error()))
		} else {
			ranked = search.Fuse(limit, v.index.Rank(query, maxResults), near)
		}
	}
	// Whoever gives a tool's own name means that tool.
	if named := v.named[strings.TrimSpace(query)]; named != nil {
		ranked = slices.Concat(named, slices.DeleteFunc(ranked, func(i int) bool { return slices.Contains(named, i) }))
	}
	for _, i := range ranked[:min(len(ranked), limit)] {
		results.Results = append(results.Results, b.summary(s, caller, v.items[i]))
	}
	return results, nil
}

// oneLine keeps the first paragraph of a text, on one line.
func (b *Bridge) oneLine(text string, limit int) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n\n")
	return cut(strings.Join(strings.Fields(b.redactor.Load().SecretsOnly().Text(text)), " "), limit)
}

func (b *Bridge) summary(s *setup, caller tool.Caller, it item) Summary {
	const maxSummary, maxSignature = 160, 300
	switch e := it.entry; {
	case it.skill != nil:
		return Summary{ID: KindSkill + ":" + it.skill.Name, Kind: KindSkill, Summary: b.oneLine(it.skill.Description, maxSummary)}
	case e == nil:
		overlay := it.overlays[0]
		return Summary{ID: KindDocument + ":" + overlay.ID, Kind: KindDocument, Summary: b.oneLine(cmp.Or(overlay.Title, overlay.Notes), maxSummary)}
	default:
		return Summary{ID: e.Name, Tool: e.Name, Signature: b.oneLine(schema.Signature(e.Parameters()), maxSignature),
			Summary: b.oneLine(e.Definition.Description, maxSummary), NeedsApproval: s.needsApproval(caller, e)}
	}
}
