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

// views keeps the most recently used, last.
type views struct {
	mu   sync.Mutex
	list []*view
}

func (vs *views) get(key string) *view {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	v := &view{key: key}
	if i := slices.IndexFunc(vs.list, func(v *view) bool { return v.key == key }); i >= 0 {
		v = vs.list[i]
		vs.list = slices.Delete(vs.list, i, i+1)
	} else if len(vs.list) == maxViews {
		vs.list = slices.Delete(vs.list, 0, 1)
	}
	vs.list = append(vs.list, v)
	return v
}

func (b *Bridge) viewOf(s *setup, caller tool.Caller, all survey) *view {
	key := fmt.Appendf(nil, "%q %q", caller.Tenant, caller.Roles)
	if s.Policy != nil {
		key = fmt.Appendf(key, "%q %q %q", caller.Name, caller.Namespace, caller.Manager)
	}
	for _, one := range all {
		key = binary.AppendUvarint(key, one.listing.Version)
	}
	v := s.views.get(string(key))
	v.build.Do(func() {
		onTools, alone := s.overlays(caller)
		v.named = map[string][]int{}
		for i, entry := range s.offered(all, caller) {
			v.named[entry.Name], v.named[entry.Definition.Name] = []int{i}, append(v.named[entry.Definition.Name], i)
			v.items = append(v.items, item{entry: entry, overlays: onTools[entry.Name]})
		}
		for _, overlay := range alone {
			v.items = append(v.items, item{overlays: []knowledge.Overlay{overlay}})
		}
		for _, skill := range s.skills(caller) {
			v.items = append(v.items, item{skill: &skill})
		}
		documents, secrets := make([]search.Document, len(v.items)), b.redactor.Load().SecretsOnly()
		for i, it := range v.items {
			d := it.searchable()
			for _, text := range []*string{&d.Name, &d.Description, &d.Details, &d.Examples} {
				*text = secrets.Text(*text) // it may go to an embeddings endpoint
			}
			documents[i] = d
		}
		if v.index = search.NewIndex(documents); s.semantic != nil {
			v.vectors.Documents = documents
		}
	})
	return v
}

// overlays returns those that a caller sees.
func (s *setup) overlays(caller tool.Caller) (onTools map[string][]knowledge.Overlay, alone []knowledge.Overlay) {
	onTools = map[string][]knowledge.Overlay{}
	for _, overlay := range s.Knowledge.Overlays {
		switch {
		case overlay.Tenants != nil && !slices.Contains(overlay.Tenants, caller.Tenant):
		case overlay.Tool == "":
			alone = append(alone, overlay)
		default:
			onTools[overlay.Tool] = append(onTools[overlay.Tool], overlay)
		}
	}
	return onTools, alone
}

func (s *setup) skills(caller tool.Caller) []knowledge.Skill {
	return slices.DeleteFunc(slices.Clone(s.Knowledge.Skills), func(k knowledge.Skill) bool { return k.Tenant != "" && k.Tenant != caller.Tenant })
}

func (it item) searchable() (d search.Document) {
	switch {
	case it.skill != nil:
		return search.Document{Name: it.skill.Name, Description: it.skill.Description, Details: it.skill.Body}
	case it.entry == nil:
		d.Name = it.overlays[0].ID
	default:
		d.Name, d.Description, d.Source = it.entry.Definition.Name, it.entry.Definition.Description, it.entry.Source.Name
		var details []string
		for _, p := range it.entry.Parameters() {
			details = append(append(details, p.Name, p.Description), p.Choices...)
		}
		d.Details = strings.Join(details, " ")
	}
	for _, overlay := range it.overlays {
		d.Name += " " + overlay.Title
		d.Description = overlay.Notes + "\n" + d.Description
		d.Examples += strings.Join(overlay.Queries, "\n") + "\n"
	}
	return d
}
