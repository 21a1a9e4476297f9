package bridge

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/search"
	"github.com/drawbridge/drawbridge/bridge/knowledge"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

const maxViews = 32

// A view is an index of just what one caller may use, so not even a ranking tells of anything else.
// Callers with the same tenant, roles and listings share one.
type view struct {
	key     string
	build   sync.Once
	items   []item
	named   map[string][]int // tools, by their full and their own names
	index   *search.Index
	vectors search.Vectors
}

// An item is a tool with its overlays, a document, or a skill.
type item struct {
	entry    *catalog.Entry
	overlays []knowledge.Overlay
	skill    *knowledge.Skill
}

// views is a cache of the views that were most recently used. The latest is last.
type views struct {
	mu   sync.Mutex
	list []*view
}

// get returns the view with a key, which is not yet built if it is new, and any view that has made room for it.
func (vs *views) get(key string) (v, evicted *view) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	v = &view{key: key}
	if i := slices.IndexFunc(vs.list, func(v *view) bool { return v.key == key }); i >= 0 {
		v = vs.list[i]
		vs.list = slices.Delete(vs.list, i, i+1)
	} else if len(vs.list) == maxViews {
		evicted = vs.list[0]
		vs.list = slices.Delete(vs.list, 0, 1)
	}
	vs.list = append(vs.list, v)
	return v, evicted
}

// viewOf returns a caller's view of a survey. Concurrent callers that share a view build it once.
func (b *Bridge) viewOf(s *setup, caller tool.Caller, all survey) *view {
	v, evicted := s.views.get(s.viewKey(caller, all))
	if evicted != nil && s.semantic != nil {
		s.semantic.Abandon(&evicted.vectors)
	}
	v.build.Do(func() {
		v.addItems(s, caller, all)
		documents := b.searchDocuments(v.items)
		v.index = search.NewIndex(documents)
		if s.semantic != nil {
			v.vectors.Documents = documents
		}
	})
	return v
}

// viewKey covers all that decides what a caller sees. A policy can read more of a caller than the roles.
func (s *setup) viewKey(caller tool.Caller, all survey) string {
	key := fmt.Appendf(nil, "%q %q", caller.Tenant, caller.Roles)
	if s.Policy != nil {
		key = fmt.Appendf(key, "%q %q %q", caller.Name, caller.Namespace, caller.Manager)
	}
	for _, one := range all {
		key = binary.AppendUvarint(key, one.listing.Version)
	}
	return string(key)
}

// addItems adds the tools, documents and skills that a caller sees.
func (v *view) addItems(s *setup, caller tool.Caller, all survey) {
	onTools, standalone := s.overlays(caller)
	v.named = map[string][]int{}
	for i, entry := range s.offered(all, caller) {
		ownName := entry.Definition.Name
		v.named[entry.Name] = []int{i}
		v.named[ownName] = append(v.named[ownName], i)
		v.items = append(v.items, item{entry: entry, overlays: onTools[entry.Name]})
	}
	for _, overlay := range standalone {
		v.items = append(v.items, item{overlays: []knowledge.Overlay{overlay}})
	}
	for _, skill := range s.skills(caller) {
		v.items = append(v.items, item{skill: &skill})
	}
}

// searchDocuments returns the text to index for each item. That has no secrets, since it may go to an embeddings
// endpoint.
func (b *Bridge) searchDocuments(items []item) []search.Document {
	secrets := b.redactor.Load().SecretsOnly()
	documents := make([]search.Document, len(items))
	for i, it := range items {
		d := it.searchable()
		for _, text := range []*string{&d.Name, &d.Description, &d.Details, &d.Examples} {
			*text = secrets.Text(*text)
		}
		documents[i] = d
	}
	return documents
}

// overlays returns the overlays that a caller sees: those for tools, by name, and those that are documents.
func (s *setup) overlays(caller tool.Caller) (onTools map[string][]knowledge.Overlay, standalone []knowledge.Overlay) {
	onTools = map[string][]knowledge.Overlay{}
	for _, overlay := range s.Knowledge.Overlays {
		if overlay.Tenants != nil && !slices.Contains(overlay.Tenants, caller.Tenant) {
			continue
		}
		if overlay.Tool == "" {
			standalone = append(standalone, overlay)
		} else {
			onTools[overlay.Tool] = append(onTools[overlay.Tool], overlay)
		}
	}
	return onTools, standalone
}

// skills returns the skills that a caller sees.
func (s *setup) skills(caller tool.Caller) []knowledge.Skill {
	isAnotherTenants := func(skill knowledge.Skill) bool { return skill.Tenant != "" && skill.Tenant != caller.Tenant }
	return slices.DeleteFunc(slices.Clone(s.Knowledge.Skills), isAnotherTenants)
}

func (it item) searchable() search.Document {
	var d search.Document
	switch {
	case it.skill != nil:
		d = search.Document{Name: it.skill.Name, Description: it.skill.Description, Details: it.skill.Body}
	case it.entry != nil:
		d = searchableTool(it.entry)
	default:
		d = search.Document{Name: it.overlays[0].ID}
	}
	for _, overlay := range it.overlays {
		d.Name += " " + overlay.Title
		d.Description = overlay.Notes + "\n" + d.Description
		d.Examples += strings.Join(overlay.Queries, "\n") + "\n"
	}
	return d
}

func searchableTool(entry *catalog.Entry) search.Document {
	var details []string
	for _, parameter := range entry.Parameters() {
		details = append(details, parameter.Name, parameter.Description)
		details = append(details, parameter.Choices...)
	}
	return search.Document{
		Name:        entry.Definition.Name,
		Description: entry.Definition.Description,
		Source:      entry.Source.Name,
		Details:     strings.Join(details, " "),
	}
}
