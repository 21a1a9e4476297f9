package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/policy"
	"github.com/drawbridge/drawbridge/bridge/internal/schema"
	"github.com/drawbridge/drawbridge/bridge/internal/search"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A Summary is a tool in a few words.
type Summary struct {
	// ID is that of the tool's document.
	ID            string `json:"id"`
	Tool          string `json:"tool_name"`
	Signature     string `json:"signature"`
	Summary       string `json:"summary,omitempty"`
	NeedsApproval bool   `json:"needs_approval"`
}

// Results are tools, and what kept any from being listed.
type Results struct {
	Results  []Summary `json:"results"`
	Warnings []string  `json:"warnings,omitempty"`
}

// A Document is all that an agent needs to call a tool.
type Document struct {
	ID            string          `json:"id"`
	Tool          string          `json:"tool_name"`
	Description   string          `json:"description,omitempty"`
	NeedsApproval bool            `json:"needs_approval"`
	InputSchema   json.RawMessage `json:"input_schema,omitempty"`
	OutputSchema  json.RawMessage `json:"output_schema,omitempty"`
	Snippet       string          `json:"snippet"`
}

// A SourceReport is a source as its owner needs to see it.
type SourceReport struct {
	Name     string       `json:"name"`
	Error    string       `json:"error,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	Tools    []ToolReport `json:"tools"`
}

// A ToolReport says how calls to a tool are treated, and why.
type ToolReport struct {
	Tool  string     `json:"tool_name"`
	Class tool.Class `json:"class"`
	// Path is "direct", "gated" or "denied".
	Path string `json:"path"`
	Why  string `json:"why"`
	// Note is a fault that does not keep the tool from being called.
	Note string `json:"note,omitempty"`
}

// listings asks all of the caller's sources at once. The others' are nil.
func (b *Bridge) listings(caller tool.Caller, list func(*catalog.Source) *catalog.Listing) []*catalog.Listing {
	listings := make([]*catalog.Listing, len(b.sources))
	var asking sync.WaitGroup
	for i, source := range b.sources {
		if policy.MayUse(caller, source.Name) {
			asking.Go(func() { listings[i] = list(source) })
		}
	}
	asking.Wait()
	return listings
}

// offered returns the tools that the caller may use, from the sources that have
// answered once they have had the given time.
func (b *Bridge) offered(ctx context.Context, caller tool.Caller, patience time.Duration) (entries []*catalog.Entry, warnings []string) {
	since := time.Now().Add(-maxAge)
	for _, listing := range b.listings(caller, func(s *catalog.Source) *catalog.Listing { return s.Within(ctx, since, patience) }) {
		if listing == nil {
			continue
		}
		if listing.Err != nil {
			warnings = append(warnings, b.Redact(listing.Err.Error()))
		}
		for _, entry := range listing.Entries {
			if denial(caller, entry) == nil {
				entries = append(entries, entry)
			}
		}
	}
	return entries, warnings
}

// Warm starts connecting to every source, and does not wait.
func (b *Bridge) Warm(ctx context.Context) { b.offered(ctx, tool.Caller{}, 0) }

// Tools lists what the caller may use, by source and then name.
func (b *Bridge) Tools(ctx context.Context, caller tool.Caller) Results {
	entries, warnings := b.offered(ctx, caller, time.Hour)
	results := Results{Results: []Summary{}, Warnings: warnings}
	for _, entry := range entries {
		results.Results = append(results.Results, b.summary(entry))
	}
	return results
}

// Search ranks what the caller may use. It waits a moment for sources that are
// starting, and longer only while it has found nothing.
func (b *Bridge) Search(ctx context.Context, caller tool.Caller, query string, limit int) (results Results, err error) {
	for _, patience := range []time.Duration{2 * time.Second, 5 * time.Second, 15 * time.Second} {
		entries, warnings := b.offered(ctx, caller, patience)
		documents := make([]search.Document, len(entries))
		for i, entry := range entries {
			body := entry.Definition.Description
			for _, p := range entry.Parameters() {
				body += " " + p.Name + " " + p.Description
			}
			documents[i] = search.Document{Title: entry.Source.Name + " " + entry.Definition.Name, Body: body}
		}
		ranked, err := b.index.Rank(ctx, documents, query)
		if err != nil {
			return Results{}, err
		}
		results = Results{Results: []Summary{}, Warnings: warnings}
		for _, i := range ranked[:min(len(ranked), limit)] {
			results.Results = append(results.Results, b.summary(entries[i]))
		}
		if len(ranked) > 0 || len(warnings) == 0 {
			break
		}
	}
	return results, nil
}

func (b *Bridge) summary(e *catalog.Entry) Summary {
	firstLine, _, _ := strings.Cut(strings.TrimSpace(b.redactor.Text(e.Definition.Description)), "\n")
	return Summary{ID: e.Name, Tool: e.Name, Signature: cut(schema.Signature(e.Parameters()), 400), Summary: cut(firstLine, 160), NeedsApproval: e.Class.Gated()}
}

// Document returns the document with the given id.
func (b *Bridge) Document(ctx context.Context, caller tool.Caller, id string) (*Document, error) {
	e, err := b.find(ctx, caller, id, time.Now().Add(-maxAge))
	if err == nil {
		err = denial(caller, e)
	}
	if err != nil {
		return nil, tool.Errorf(err.Kind, err.Fate, "%s", b.Redact(err.Message))
	}
	var arguments []string
	for _, p := range e.Parameters() {
		if p.Required {
			arguments = append(arguments, schema.Quote(p.Name)+": "+p.Example)
		}
	}
	reason, description := "", e.Definition.Description
	if e.Class.Gated() {
		reason = `, reason="why this is needed"`
	}
	if name := e.Rule.Key().Argument; name != "" {
		description += fmt.Sprintf("\n\nLeave out %q, which Drawbridge sets.", name)
	}
	secrets := b.redactor.SecretsOnly()
	return &Document{
		ID: e.Name, Tool: e.Name, Description: secrets.Text(description), NeedsApproval: e.Class.Gated(),
		InputSchema: secrets.JSON(e.Definition.InputSchema), OutputSchema: secrets.JSON(e.Definition.OutputSchema),
		Snippet: secrets.Text(fmt.Sprintf("result = call_tool(%s, {%s}%s)", schema.Quote(e.Name), strings.Join(arguments, ", "), reason)),
	}, nil
}

// Inspect connects to the caller's sources, and reports on every tool, hidden ones too.
func (b *Bridge) Inspect(ctx context.Context, caller tool.Caller) []SourceReport {
	now, reports := time.Now(), []SourceReport{}
	for i, listing := range b.listings(caller, func(s *catalog.Source) *catalog.Listing { return s.Since(ctx, now) }) {
		if listing == nil {
			continue
		}
		report := SourceReport{Name: b.sources[i].Name, Tools: []ToolReport{}}
		if listing.Err != nil {
			report.Error = b.Redact(listing.Err.Error())
		}
		for _, warning := range listing.Warnings {
			report.Warnings = append(report.Warnings, b.Redact(warning))
		}
		for _, e := range listing.Entries {
			report.Tools = append(report.Tools, b.inspect(caller, e))
			if query := e.Rule.Queryable; query != nil && listing.Find(query.Tool) != nil && listing.Find(query.Tool).Class.Gated() {
				report.Warnings = append(report.Warnings, fmt.Sprintf("%s cannot be settled by %s, which is gated; class it read_only", e.Name, query.Tool))
			}
		}
		reports = append(reports, report)
	}
	return reports
}

func (b *Bridge) inspect(caller tool.Caller, e *catalog.Entry) ToolReport {
	report := ToolReport{Tool: e.Name, Class: e.Class, Path: "direct", Why: e.Why}
	switch {
	case e.Hidden != "":
		report.Path, report.Why = "denied", e.Hidden
	case !policy.MayCall(caller, e.Class):
		report.Path, report.Why = "denied", fmt.Sprintf("%s; %s has no role for this class", e.Why, caller.Name)
	case e.Class.Gated():
		report.Path = "gated"
	}
	if _, err := e.Schema(); err != nil {
		report.Note = cut(b.Redact("arguments are not checked, because the schema cannot be used: "+err.Error()), 300)
	}
	return report
}
