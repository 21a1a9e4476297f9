package config

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/knowledge"
)

var (
	toolName   = regexp.MustCompile(`^[a-z]+:[^:]+:.+$`)
	documentID = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)
)

// overlayFiles returns the YAML files that the config names, or that are directly in the folders that it names.
func (c Config) overlayFiles() (files []string) {
	for _, path := range c.Knowledge.Overlays {
		entries, err := os.ReadDir(c.path(path))
		if err != nil {
			files = append(files, c.path(path)) // reading it says what is wrong, if anything
		}
		for _, entry := range entries {
			if name := strings.ToLower(entry.Name()); name[0] != '.' && (filepath.Ext(name) == ".yaml" || filepath.Ext(name) == ".yml") {
				files = append(files, filepath.Join(c.path(path), entry.Name()))
			}
		}
	}
	return slices.Compact(files)
}

// ReadKnowledge reads the overlays and skills that the config names.
func (c Config) ReadKnowledge() (base knowledge.Base, err error) {
	ids := map[string]bool{}
	for _, path := range c.overlayFiles() {
		data, err := readFile(path)
		if err != nil {
			return base, actions.Errorf(ErrInvalid, "knowledge.overlays: %v", err)
		}
		var overlays []knowledge.Overlay
		o := origin{file: path}
		if err := o.decode(data, &overlays); err != nil {
			return base, err
		}
		for i, overlay := range overlays {
			if fault := overlayFault(overlay, ids); fault != "" {
				return base, o.errorAt(o.lines[itemPath("", i)], "%s", fault)
			}
			ids[overlay.ID] = true
		}
		base.Overlays = append(base.Overlays, overlays...)
	}
	for _, path := range c.Knowledge.Skills {
		base.AddSkills(c.path(path), "")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tenants)) {
		for _, path := range c.Tenants[name].Skills {
			base.AddSkills(c.path(path), name)
		}
	}
	return base, nil
}

func overlayFault(o knowledge.Overlay, ids map[string]bool) string {
	switch {
	case (o.Tool == "") == (o.ID == ""):
		return "give either tool, to add to a tool's document, or id, for a document of its own"
	case o.Tool != "" && !toolName.MatchString(o.Tool):
		return fmt.Sprintf("%q is not a tool's full name, such as mcp:files:read_text_file", o.Tool)
	case o.Tool != "":
	case !documentID.MatchString(o.ID) || len(o.ID) > 300:
		return fmt.Sprintf("the id %.100q must be a short run of letters, digits, hyphens, dots and underscores", o.ID)
	case ids[o.ID]:
		return fmt.Sprintf("an earlier document also has the id %q", o.ID)
	}
	return ""
}

// KnowledgeStamp returns a text that changes when any file that [Config.ReadKnowledge] reads does.
func (c Config) KnowledgeStamp() string {
	var stamp []byte
	add := func(path string, info fs.FileInfo) error {
		stamp = fmt.Appendln(stamp, path, info.Size(), info.ModTime().UnixNano())
		return nil
	}
	// A file that cannot be read is left out, which is a change too.
	for _, path := range c.overlayFiles() {
		if info, err := os.Stat(path); err == nil {
			_ = add(path, info)
		}
	}
	skills := slices.Clone(c.Knowledge.Skills)
	for _, tenant := range c.Tenants {
		skills = append(skills, tenant.Skills...)
	}
	for _, path := range slices.Sorted(slices.Values(skills)) {
		folders, _ := knowledge.SkillFolders(c.path(path))
		for _, folder := range folders {
			stamp = fmt.Appendln(stamp, folder)
			_ = knowledge.WalkSkill(os.DirFS(folder), add)
		}
	}
	return actions.Digest(stamp)
}
