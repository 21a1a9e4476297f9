package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// read returns the entries of a file in JSON or TOML, and notes its dialect and its project.
func (in *importer) read(path string, data []byte) ([]listed, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d is not UTF-8, as when a file is saved as ANSI or Windows-1252; "+
				"save it as UTF-8", i+1)
		}
	}
	if err := in.locate(path); err != nil {
		return nil, err
	}
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		return in.readTOML(data)
	}
	return in.readJSON(data)
}

// locate takes from the file's place which project it is for, and whether it is Gemini CLI's.
func (in *importer) locate(path string) error {
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	folderName := filepath.Base(folder)
	if folderName == ".gemini" {
		in.dialect = gemini
	}
	switch folderName {
	case ".vscode", ".cursor", ".gemini", ".codex":
		home, _ := os.UserHomeDir() // without one, no file is taken for the user's own
		in.folder = filepath.Dir(folder)
		in.isProject = in.folder != home
	default:
		in.folder = folder
		in.isProject = filepath.Base(path) == ".mcp.json"
	}
	return nil
}

// project returns the folder of the project that the file belongs to, or "".
func (in *importer) project() string {
	if in.isProject {
		return in.folder
	}
	return ""
}

func (in *importer) readTOML(data []byte) (entries []listed, err error) {
	var file struct {
		Servers map[string]any `toml:"mcp_servers"`
	}
	err = toml.Unmarshal(data, &file)
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := fault.Position()
		return nil, fmt.Errorf("line %d: %s", line, strings.TrimPrefix(fault.Error(), "toml: "))
	}
	in.dialect = codex
	for _, name := range sortedKeys(file.Servers) {
		data, _ := json.Marshal(file.Servers[name]) // an entry that JSON cannot hold is then refused by itself
		entries = append(entries, listed{name: name, data: data, project: in.project()})
	}
	return entries, err
}

func (in *importer) readJSON(data []byte) (entries []listed, err error) {
	root, err := hujson.Parse(data)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	root.Standardize()

	allowed := names(root.Find("/mcp/allowed"))
	excluded := names(root.Find("/mcp/excluded"))
	for _, pointer := range []string{"/mcpServers", "/servers", "/mcp/servers"} {
		for _, member := range members(root.Find(pointer)) {
			name := nameOf(member)
			isAllowed := len(allowed) == 0 || slices.Contains(allowed, name)
			entries = append(entries, listed{
				name:       name,
				data:       member.Value.Pack(),
				project:    in.project(),
				isDisabled: !isAllowed || slices.Contains(excluded, name),
			})
			if slices.ContainsFunc(members(&member.Value), isGeminiKey) {
				in.dialect = gemini
			}
		}
	}
	return append(entries, projectEntries(&root)...), nil
}

// projectEntries returns the servers that Claude Code lists for each of its projects.
func projectEntries(root *hujson.Value) (entries []listed) {
	for _, project := range members(root.Find("/projects")) {
		disabled := names(project.Value.Find("/disabledMcpServers"))
		for _, member := range members(project.Value.Find("/mcpServers")) {
			name := nameOf(member)
			entries = append(entries, listed{
				name:       name,
				data:       member.Value.Pack(),
				project:    nameOf(project),
				isDisabled: slices.Contains(disabled, name),
			})
		}
	}
	return entries
}

func isGeminiKey(member hujson.ObjectMember) bool {
	return slices.Contains([]string{"httpUrl", "includeTools", "excludeTools", "trust"}, nameOf(member))
}

// members returns the members of a JSON object. Any other value, or nil, has none.
func members(value *hujson.Value) []hujson.ObjectMember {
	if value == nil {
		return nil
	}
	if object, ok := value.Value.(*hujson.Object); ok {
		return object.Members
	}
	return nil
}

func nameOf(member hujson.ObjectMember) string { return member.Name.Value.(hujson.Literal).String() }

// names returns the strings in a JSON array, which may be nil.
func names(value *hujson.Value) (list []string) {
	if value != nil {
		_ = json.Unmarshal(value.Pack(), &list) // anything else names nothing
	}
	return list
}
