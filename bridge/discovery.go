package bridge

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/schema"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// The kinds of thing that a search finds besides tools. Each is also how its ids begin.
const (
	kindDocument = "doc"
	kindSkill    = "skill"
)

const (
	defaultResults = 5
	maxResults     = 50
	// maxNearest is how many names are given when nothing fits.
	maxNearest = 3
)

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
	Results []Summary `json:"results"`
	// Note is set when a search has found nothing, and says what to do.
	Note     string   `json:"note,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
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
	all, r := b.rankPatiently(ctx, s, caller, query, limit)
	results := Results{Results: []Summary{}, Warnings: b.warnings(ctx, caller, all)}
	if r.noMeaning != nil {
		warning := b.Redact("these results match by words alone, because " + r.noMeaning.Error())
		results.Warnings = append(results.Warnings, warning)
	}
	for _, i := range r.items {
		results.Results = append(results.Results, b.summary(s, caller, r.view.items[i]))
	}
	if !r.fits {
		results.Note = nothingFits(results)
		results.Results = []Summary{}
	}
	return results, nil
}

// nothingFits names the nearest results, so that an agent can still look at one that was judged wrongly.
func nothingFits(found Results) string {
	note := "Nothing fits this query."
	if len(found.Warnings) > 0 {
		note += " The warnings say why a tool may be missing."
	}
	var ids []string
	for _, summary := range found.Results[:min(len(found.Results), maxNearest)] {
		ids = append(ids, summary.ID)
	}
	if ids != nil {
		note += " The nearest are " + strings.Join(ids, ", ") + ", in case one serves."
	}
	return note + " Try other words, or tell the user that you found no tool for it."
}

// oneLine keeps the first paragraph of a text, on one line.
func (b *Bridge) oneLine(text string, limit int) string {
	paragraph, _, _ := strings.Cut(strings.TrimSpace(text), "\n\n")
	paragraph = b.redactor.Load().SecretsOnly().Text(paragraph)
	return cut(strings.Join(strings.Fields(paragraph), " "), limit)
}

func (b *Bridge) summary(s *setup, caller tool.Caller, it item) Summary {
	const maxSummary = 160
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
			Signature:     b.oneLine(it.entry.Signature(), schema.MaxSignature),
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
