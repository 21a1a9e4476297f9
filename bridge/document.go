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
	"github.com/drawbridge/drawbridge/bridge/internal/redact"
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

// Document returns the document with the given id. It needs no earlier search, and its tool's server need not have
// been listed before.
func (b *Bridge) Document(ctx context.Context, caller tool.Caller, id string) (*Document, error) {
	s := b.setup.Load()
	onTools, standalone := s.overlays(caller)
	overlays := onTools[id]

	d := &Document{ID: id}
	kind, name, _ := strings.Cut(id, ":")
	switch kind {
	case kindDocument:
		d.Kind = kind
		overlays = slices.DeleteFunc(standalone, func(o knowledge.Overlay) bool { return o.ID != name })
		if len(overlays) == 0 {
			return nil, noDocument(id)
		}
	case kindSkill:
		if !d.describeSkill(s.skills(caller), name) {
			return nil, noDocument(id)
		}
	default:
		entry, err := b.visibleEntry(ctx, s, caller, id)
		if err != nil {
			return nil, tool.Errorf(err.Kind, err.Fate, "%s", b.Redact(err.Message))
		}
		b.describeTool(ctx, d, caller, entry)
	}

	d.addOverlays(overlays)
	d.redact(b.redactor.Load().SecretsOnly())
	d.Description = cut(d.Description, maxDescription)
	return d, nil
}

func noDocument(id string) error {
	return refusal(tool.NotFound, "there is no document %q; take an id from a knowledge_search result", cut(id, 200))
}

func (d *Document) addOverlays(overlays []knowledge.Overlay) {
	for _, overlay := range overlays {
		d.Title = strings.TrimSpace(d.Title + " " + overlay.Title)
		d.Notes = strings.TrimSpace(d.Notes + "\n\n" + overlay.Notes)
		d.Snippets = append(d.Snippets, overlay.Snippets...)
	}
}

func (d *Document) redact(secrets *redact.Redactor) {
	for _, text := range []*string{&d.Title, &d.Description, &d.Snippet, &d.ResultShape, &d.Notes, &d.Text} {
		*text = secrets.Text(*text)
	}
	for i, snippet := range d.Snippets {
		d.Snippets[i] = secrets.Text(snippet)
	}
	d.InputSchema = secrets.JSON(d.InputSchema)
	d.OutputSchema = secrets.JSON(d.OutputSchema)
}

// Parameters returns the names of those that a tool takes, or nil if the caller cannot see the tool.
func (b *Bridge) Parameters(ctx context.Context, caller tool.Caller, name string) (names []string) {
	entry, err := b.visibleEntry(ctx, b.setup.Load(), caller, name)
	if err != nil {
		return nil
	}
	for _, parameter := range entry.Parameters() {
		names = append(names, parameter.Name)
	}
	return names
}

// visibleEntry returns a tool, from the lists at hand if it can, or why the caller may not use it.
func (b *Bridge) visibleEntry(
	ctx context.Context, s *setup, caller tool.Caller, name string,
) (*catalog.Entry, *tool.Error) {
	entry, err := s.entryForSearch(ctx, caller, name)
	if err != nil {
		return nil, refusal(kindOfUnlisted(err), "%v", err)
	}
	if entry == nil {
		return nil, b.notFound(ctx, caller, name)
	}
	return entry, cmp.Or(checkAccess(caller, entry), checkVerdict(entry, s.outlook(caller, entry)))
}

// entryForSearch is [setup.entryOf] that makes do with an old list, if that has the tool.
func (s *setup) entryForSearch(ctx context.Context, caller tool.Caller, name string) (*catalog.Entry, error) {
	since := time.Now().Add(-maxAge)
	if source, short, _ := s.sourceOf(ctx, caller, name, since, forSearch); source != nil {
		listing, _ := source.Best(ctx, since, forSearch) // if it has none, entryOf says why
		if entry := listing.Find(short); entry != nil {
			return entry, nil
		}
	}
	return s.entryOf(ctx, caller, name, since)
}

// describeTool fills in the document of a tool.
func (b *Bridge) describeTool(ctx context.Context, d *Document, caller tool.Caller, entry *catalog.Entry) {
	d.Tool = entry.Name
	d.Description = entry.Definition.Description
	d.NeedsApproval = b.setup.Load().needsApproval(caller, entry)
	d.InputSchema = entry.Definition.InputSchema
	d.OutputSchema = entry.Definition.OutputSchema

	keyArgument := entry.Rule.Key().Argument
	if keyArgument != "" {
		d.Description = fmt.Sprintf("Leave out %q, which Drawbridge sets.\n\n%s", keyArgument, d.Description)
	}

	arguments := schema.Python(schema.Example(d.InputSchema, keyArgument))
	if *d.NeedsApproval {
		arguments += `, reason="<why>"`
	}
	d.Snippet = fmt.Sprintf("result = call_tool(%s, %s)", schema.Quote(entry.Name), arguments)

	d.ResultShape = cut(schema.Shape(d.OutputSchema), maxText)
	hasStructure := strings.ContainsAny(d.ResultShape, "{[")
	if !hasStructure {
		d.ResultShape = b.shapes.text(ctx, caller, entry)
	}
}

// describeSkill fills in the document of a skill. The id is "name", or "name/path" for one of the skill's files.
func (d *Document) describeSkill(skills []knowledge.Skill, id string) (found bool) {
	name, path, isFile := strings.Cut(id, "/")
	i := slices.IndexFunc(skills, func(s knowledge.Skill) bool { return s.Name == name })
	if i < 0 {
		return false
	}
	skill := skills[i]
	d.Kind = kindSkill
	d.Version = skill.Version
	d.Digest = skill.Digest
	if isFile {
		d.Text, found = skill.Files[path]
		return found
	}

	d.Description = skill.Description
	d.Text = skill.Body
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
	// AwaitsSignIn says that the row would wait until someone signs in to its source.
	AwaitsSignIn bool
}

// Facts describes a row's tool, from the lists at hand if it can.
func (b *Bridge) Facts(ctx context.Context, caller tool.Caller, row actions.Row) Facts {
	entry, err := b.visibleEntry(ctx, b.setup.Load(), caller, row.Tool)
	switch {
	case err != nil && err.Kind == tool.Failed: // its source may be back in time
		return Facts{}
	case err != nil && err.Kind == tool.SignInRequired, err == nil && awaitsAccount(row, entry.Source):
		return Facts{AwaitsSignIn: true}
	case err != nil:
		return Facts{Refusal: b.Redact(err.Message)}
	case entry.Source.Account.Name != row.Account && entry.Digest != row.ToolDigest:
		return Facts{Refusal: "someone has since signed in to " + entry.Source.Account.Name}
	case entry.Digest != row.ToolDigest:
		return Facts{Refusal: "the definition or destination of " + row.Tool + " has changed since this was asked for"}
	}
	destructiveHint := actions.Lookup(entry.Definition.Annotations, []any{"destructiveHint"})
	return Facts{Description: b.Redact(entry.Definition.Description), Destructive: string(destructiveHint) == "true"}
}
