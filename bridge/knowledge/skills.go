package knowledge

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	skillFile     = "SKILL.md"
	maxSkillFiles = 1000
	maxSkillBytes = 32 << 20
	// maxText is the size of the largest file that an agent can read.
	maxText = 256 << 10
	maxName = 64 // characters
)

// SkillFolders returns dir if it is a skill, and otherwise the skills directly inside it.
func SkillFolders(dir string) (folders []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() == skillFile {
			return []string{dir}, nil
		}
		if _, err := os.Stat(filepath.Join(dir, entry.Name(), skillFile)); err == nil {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	if err == nil && folders == nil {
		return nil, fmt.Errorf("neither %s nor any folder directly in it has a %s", dir, skillFile)
	}
	return folders, err
}

// AddSkills reads the skills at dir, for one tenant or for all.
// One that cannot be read becomes a warning, since skills are often other people's.
func (b *Base) AddSkills(dir, tenant string) {
	folders, err := SkillFolders(dir)
	if err != nil {
		b.Warnings = append(b.Warnings, "no skills were read: "+err.Error())
	}
	for _, folder := range folders {
		if err := b.addSkill(folder, tenant); err != nil {
			b.Warnings = append(b.Warnings, fmt.Sprintf("the skill in %s is left out: %v", folder, err))
		}
	}
}

func (b *Base) addSkill(folder, tenant string) error {
	skill, undecoded, err := readSkill(folder)
	if err != nil {
		return err
	}
	clashes := func(other Skill) bool {
		return other.Name == skill.Name && (other.Tenant == tenant || other.Tenant == "")
	}
	if slices.ContainsFunc(b.Skills, clashes) {
		return fmt.Errorf("an earlier skill is also named %s", skill.Name)
	}

	skill.Tenant = tenant
	b.Skills = append(b.Skills, skill)
	for _, path := range undecoded {
		warning := fmt.Sprintf("%s is left out of the skill in %s; save it as UTF-8", path, folder)
		b.Warnings = append(b.Warnings, warning)
	}
	return nil
}

// WalkSkill visits a skill's regular files in order. It follows no link, and skips what is hidden.
func WalkSkill(files fs.FS, visit func(path string, info fs.FileInfo) error) error {
	var count, size int64
	return fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := path != "." && strings.HasPrefix(filepath.Base(path), ".")
		if isHidden && entry.IsDir() {
			return fs.SkipDir
		}
		if isHidden || !entry.Type().IsRegular() {
			return nil
		}

		info, err := entry.Info()
		if err != nil {
			return err
		}
		count++
		size += info.Size()
		if count > maxSkillFiles || size > maxSkillBytes {
			return fmt.Errorf("it has more than %d files or %d MiB", maxSkillFiles, maxSkillBytes>>20)
		}
		return visit(path, info)
	})
}

// textTypes are those of files that their author meant as text.
var textTypes = []string{".md", ".txt", ".csv"}

// readSkill reads the skill in a folder. It also returns the text files that it left out because they are not UTF-8.
func readSkill(folder string) (_ Skill, undecoded []string, _ error) {
	skill := Skill{Files: map[string]string{}}
	hash := sha256.New()
	files := os.DirFS(folder)
	err := WalkSkill(files, func(path string, _ fs.FileInfo) error {
		data, err := fs.ReadFile(files, path)
		if err != nil {
			return err
		}
		fmt.Fprintf(hash, "%x  %s\n", sha256.Sum256(data), path)
		text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what fails is not text
		isText := utf8.Valid(text) && !slices.Contains(text, 0)
		switch {
		case isText && len(text) <= maxText:
			skill.Files[path] = string(text)
		case !isText && slices.Contains(textTypes, strings.ToLower(filepath.Ext(path))):
			undecoded = append(undecoded, path)
		}
		return nil
	})
	if err != nil {
		return skill, nil, err
	}
	skill.Digest = fmt.Sprintf("%x", hash.Sum(nil))
	err = skill.parse(skill.Files[skillFile], filepath.Base(folder))
	delete(skill.Files, skillFile)
	return skill, undecoded, err
}

var (
	frontMatter = regexp.MustCompile(`(?s)^(\s*---[ \t]*\n.*?\n)---[ \t]*(?:\n|$)(.*)`)
	validName   = regexp.MustCompile(`^[\pL\pN][\pL\pN _.-]*$`)
)

// parse reads the text of SKILL.md. A skill that gives no name has that of its folder.
func (s *Skill) parse(text, folder string) error {
	parts := frontMatter.FindStringSubmatch(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	if parts == nil {
		return fmt.Errorf(`%s must be a UTF-8 file of at most %d KiB that starts with YAML between two "---" lines`,
			skillFile, maxText>>10)
	}
	front, err := readFront(parts[1])
	if err != nil {
		return fmt.Errorf("%s: %w", skillFile, err)
	}

	s.Name = cmp.Or(front.Name, folder)
	s.Description = strings.TrimSpace(front.Description)
	s.Version = cmp.Or(front.Metadata.Version, front.Version)
	s.Body = strings.TrimSpace(parts[2])
	switch {
	case !validName.MatchString(s.Name) || utf8.RuneCountInString(s.Name) > maxName:
		return fmt.Errorf("its name %.100q must be at most %d letters, digits and hyphens", s.Name, maxName)
	case s.Description == "":
		return errors.New("it has no description, by which it would be found")
	}
	return nil
}
