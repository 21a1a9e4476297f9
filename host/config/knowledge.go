package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/knowledge"
)

// Knowledge names what agents can find besides tools.
type Knowledge struct {
	// Overlays are YAML files, or folders of them.
	Overlays []string `yaml:"overlays,omitempty"`
	// Skills are folders with a SKILL.md, or folders of those.
	Skills []string `yaml:"skills,omitempty"`
}

var (
	toolName   = regexp.MustCompile(`^[a-z]+:[^:]+:.+$`)
	documentID = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)
)

// overlayFiles returns the YAML files that the config names, or that are directly in the folders that it names.
func (c Config) overlayFiles() (files []string) {
	for _, path := range c.Knowledge.Overlays {
		path = c.path(path)
		entries, err := os.ReadDir(path)
		if err != nil {
			files = append(files, path) // it may be a file, and otherwise reading it says what is wrong
		}
		for _, entry := range entries {
			if isVisibleYAML(entry.Name()) {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	return slices.Compact(files)
}

func isVisibleYAML(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return !strings.HasPrefix(name, ".") && (extension == ".yaml" || extension == ".yml")
}

// ReadKnowledge reads the overlays and skills that the config names.
func (c Config) ReadKnowledge() (base knowledge.Base, err error) {
	takenIDs := map[string]bool{}
	for _, path := range c.overlayFiles() {
		overlays, err := readOverlays(path, takenIDs)
		if err != nil {
			return base, err
		}
		base.Overlays = append(base.Overlays, overlays...)
	}

	for _, path := range c.Knowledge.Skills {
		base.AddSkills(c.path(path), "")
	}
	for _, tenant := range sortedKeys(c.Tenants) {
		for _, path := range c.Tenants[tenant].Skills {
			base.AddSkills(c.path(path), tenant)
		}
	}
	return base, nil
}

// readOverlays reads and checks one file, and adds the ids of its documents to takenIDs.
func readOverlays(path string, takenIDs map[string]bool) ([]knowledge.Overlay, error) {
	data, err := readFile(path, maxFileSize)
	if err != nil {
		return nil, actions.Errorf(ErrInvalid, "knowledge.overlays: %v", err)
	}
	var overlays []knowledge.Overlay
	o := origin{file: path}
	if err := o.decode(data, &overlays); err != nil {
		return nil, err
	}
	for i, overlay := range overlays {
		if err := checkOverlay(overlay, takenIDs); err != nil {
			return nil, o.errorAt(o.lines[itemPath("", i)], "%v", err)
		}
		takenIDs[overlay.ID] = true
	}
	return overlays, nil
}

func checkOverlay(o knowledge.Overlay, takenIDs map[string]bool) error {
	hasTool := o.Tool != ""
	hasID := o.ID != ""
	switch {
	case hasTool == hasID:
		return errors.New("give either tool, to add to a tool's document, or id, for a document of its own")
	case hasTool && !toolName.MatchString(o.Tool):
		return fmt.Errorf("%q is not a tool's full name, such as mcp:files:read_text_file", o.Tool)
	case hasTool:
		return nil
	case !documentID.MatchString(o.ID) || len(o.ID) > 300:
		return fmt.Errorf("the id %.100q must be a short run of letters, digits, hyphens, dots and underscores", o.ID)
	case takenIDs[o.ID]:
		return fmt.Errorf("an earlier document also has the id %q", o.ID)
	}
	return nil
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
