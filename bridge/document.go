package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/schema"
	"github.com/drawbridge/drawbridge/bridge/knowledge"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

const maxDescription = 32 << 10

// A Document is all that an agent needs to call a tool; or an owner's document, a skill, or a skill's file.
type Document struct {
	ID          string `json:"id"`
	Kind        string `json:"kind,omitempty"`
	Tool        string `json:"tool_name,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`

	NeedsApproval *bool           `json:"needs_approval,omitempty"`
	InputSchema   json.RawMessage `json:"input_schema,omitempty"`
	OutputSchema  json.RawMessage `json:"output_schema,omitempty"`
	// ResultShape comes from the output schema, or else from the results that the caller has had.
	ResultShape string `json:"result_shape,omitempty"`
	Snippet     string `json:"snippet,omitempty"`

	// Notes and Snippets are the owner's.
	Notes    string   `json:"owner_notes,omitempty"`
	Snippets []string `json:"owner_snippets,omitempty"`

	// These are a skill's. Files are the ids of its other files.
	Version string   `json:"version,omitempty"`
	Digest  string   `json:"digest,omitempty"`
	Text    string   `json:"text,omitempty"`
	Files   []string `json:"files,omitempty"`
}

// Document returns the document with the given id. It needs no earlier search, and no server that has been listed before.
func (b *Bridge) Document(ctx context.Context, caller tool.Caller, id string) (*Document, error) {
	s, d := b.setup.Load(), &Document{ID: id}
	onTools, alone := s.overlays(caller)
	overlays := onTools[id]
	switch kind, name, _ := strings.Cut(id, ":"); kind {
	case KindDocument:
		d.Kind, overlays = kind, slices.DeleteFunc(alone, func(o knowledge.Overlay) bool { return o.ID != name })
		if len(overlays) == 0 {
			return nil, noDocument(id)
		}
	case KindSkill:
		if !d.fromSkill(s.skills(caller), name) {
			return nil, noDocument(id)
		}
	default:
		entry, err := b.describable(ctx, s, caller, id)
		if err != nil {
			return nil, tool.Errorf(err.Kind, err.Fate, "%s", b.Redact(err.Message))
		}
		b.fromTool(ctx, d, caller, entry)
	}
	for _, overlay := range overlays {
		d.Title, d.Notes = strings.TrimSpace(d.Title+" "+overlay.Title), strings.TrimSpace(d.Notes+"\n\n"+overlay.Notes)
		d.Snippets = append(d.Snippets, overlay.Snippets...)
	}
	secrets := b.redactor.Load().SecretsOnly()
	for _, text := range []*string{&d.Title, &d.Description, &d.Snippet, &d.ResultShape, &d.Notes, &d.Text} {
		*text = secrets.Text(*text)
	}
	for i, snippet := range d.Snippets {
		d.Snippets[i] = secrets.Text(snippet)
	}
	d.Description, d.InputSchema, d.OutputSchema = cut(d.Description, maxDescription), secrets.JSON(d.InputSchema), secrets.JSON(d.OutputSchema)
	return d, nil
}

func noDocument(id string) error {
	return refusal(tool.NotFound, "there is no document %q; take an id from a knowledge_search result", cut(id, 200))
}

func (b *Bridge) describable(ctx context.Context, s *setup, caller tool.Caller, name string) (*catalog.Entry, *tool.Error) {
	since := time.Now().Add(-maxAge)
	var entry *catalog.Entry
	if source, short, _ := s.sourceOf(ctx, caller, name, since, forSearch); source != nil {
		listing, _ := source.Best(ctx, since, forSearch) // if it has none, entryOf says why
		entry = listing.Find(short)
	}
	if entry == nil {
		var err error
		if entry, err = s.entryOf(ctx, caller, name, since); err != nil {
			return nil, refusal(tool.Failed, "%v", err)
		} else if entry == nil {
			return nil, b.notFound(ctx, caller, name)
		}
	}
	return entry, cmp.Or(denial(caller, entry), ruledOut(entry, s.outlook(caller, entry)))
}

func (b *Bridge) fromTool(ctx context.Context, d *Document, caller tool.Caller, e *catalog.Entry) {
	def, key, reason := e.Definition, e.Rule.Key().Argument, ""
	d.Tool, d.Description, d.NeedsApproval, d.InputSchema, d.OutputSchema = e.Name, def.Description, b.setup.Load().needsApproval(caller, e), def.InputSchema, def.OutputSchema
	if *d.NeedsApproval {
		reason = `, reason="<why>"`
	}
	if key != "" {
		d.Description = fmt.Sprintf("Leave out %q, which Drawbridge sets.\n\n%s", key, d.Description)
	}
	d.Snippet = fmt.Sprintf("result = call_tool(%s, %s%s)", schema.Quote(e.Name), schema.Python(schema.Example(def.InputSchema, key)), reason)
	if d.ResultShape = cut(schema.Shape(def.OutputSchema), maxText); !strings.ContainsAny(d.ResultShape, "{[") {
		d.ResultShape = b.shapes.text(ctx, caller, e)
	}
}

// fromSkill takes "name", or "name/path" for one of its files.
func (d *Document) fromSkill(skills []knowledge.Skill, id string) (found bool) {
	name, path, isFile := strings.Cut(id, "/")
	i := slices.IndexFunc(skills, func(s knowledge.Skill) bool { return s.Name == name })
	if i < 0 {
		return false
	}
	skill := skills[i]
	d.Kind, d.Version, d.Digest = KindSkill, skill.Version, skill.Digest
	if isFile {
		d.Text, found = skill.Files[path]
		return found
	}
	d.Description, d.Text = skill.Description, skill.Body
	for _, path := range slices.Sorted(maps.Keys(skill.Files)) {
		d.Files = append(d.Files, d.ID+"/"+path)
	}
	return true
}

// Facts are what a reviewer should know of a row's tool.
type Facts struct {
	// Description is the source's own, and Destructive is set if the source marks the tool so.
	Description string
	Destructive bool
	// Refusal is why the row would not be sent as things stand, if that is known.
	Refusal string
}

// Facts describes a row's tool, from the lists at hand if it can.
func (b *Bridge) Facts(ctx context.Context, caller tool.Caller, row actions.Row) Facts {
	entry, err := b.describable(ctx, b.setup.Load(), caller, row.Tool)
	switch {
	case err != nil && err.Kind == tool.Failed: // its source may be back in time
		return Facts{}
	case err != nil:
		return Facts{Refusal: b.Redact(err.Message)}
	case entry.Digest != row.ToolDigest:
		return Facts{Refusal: "the definition or destination of " + row.Tool + " has changed since this was asked for"}
	}
	return Facts{Description: b.Redact(entry.Definition.Description), Destructive: string(actions.Lookup(entry.Definition.Annotations, []any{"destructiveHint"})) == "true"}
}
