package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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

// maxImportSize allows for Claude Code, which keeps its history in the file that lists its servers.
const maxImportSize = 64 << 20

// Imported is another program's list of servers, in this one's terms.
type Imported struct {
	Servers map[string]Server
	// Secrets are the credentials that the list held, by the names that Servers refer to. The caller must store them.
	Secrets map[string]string
	// Notes say what the owner still has to do, and what was left out.
	Notes []string
}

// A dialect is a program's way to write a server, where that differs from the usual one.
type dialect int

const (
	usual  dialect = iota
	gemini         // a bare $NAME is a variable, and url is for SSE
	codex          // there are no variables
)

// A listed server is one entry, not yet converted.
type listed struct {
	name string
	data []byte // JSON
	// project is the folder that the other program runs the server in, or "" if that is not known.
	project string
	off     bool
}

type importer struct {
	Imported
	dialect dialect
	// folder is the project that the file belongs to, or else the folder that it is in.
	folder    string
	isProject bool
	taken     []string // names of secrets
}

// Import reads the server list of Claude Desktop, Claude Code, Cursor, VS Code, Gemini CLI or Codex. An entry that
// cannot be converted is left out with a note. No secret gets one of the names that are taken.
func Import(path string, takenSecrets ...string) (Imported, error) {
	data, err := readUpTo(path, maxImportSize)
	if err != nil {
		return Imported{}, err
	}
	in := &importer{Imported: Imported{Servers: map[string]Server{}, Secrets: map[string]string{}}, taken: takenSecrets}
	entries, err := in.read(path, data)
	if err != nil {
		return Imported{}, origin{file: path}.errorAt(0, "%w", err)
	}
	for _, entry := range entries {
		in.add(entry)
	}
	if len(in.Servers) == 0 {
		const none = `it has no enabled server under "mcpServers", "servers" or "mcp_servers"`
		return Imported{}, origin{file: path}.errorAt(0, "%s", strings.Join(slices.Insert(in.Notes, 0, none), "; "))
	}
	return in.Imported, nil
}

func (in *importer) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(in.Notes, note) {
		in.Notes = append(in.Notes, note)
	}
}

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
func (in *importer) locate(path string) (err error) {
	if in.folder, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return err
	}
	home, _ := os.UserHomeDir() // without one, no file is taken for the user's own
	switch base := filepath.Base(in.folder); base {
	case ".vscode", ".cursor", ".gemini", ".codex":
		in.folder = filepath.Dir(in.folder)
		in.isProject = in.folder != home
		if base == ".gemini" {
			in.dialect = gemini
		}
	default:
		in.isProject = filepath.Base(path) == ".mcp.json"
	}
	return nil
}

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
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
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
	allowed, excluded := names(root.Find("/mcp/allowed")), names(root.Find("/mcp/excluded"))
	for _, pointer := range []string{"/mcpServers", "/servers", "/mcp/servers"} {
		for _, member := range members(root.Find(pointer)) {
			name := nameOf(member)
			isOff := slices.Contains(excluded, name) || len(allowed) > 0 && !slices.Contains(allowed, name)
			entries = append(entries, listed{name, member.Value.Pack(), in.project(), isOff})
			if slices.ContainsFunc(members(&member.Value), isGeminiKey) {
				in.dialect = gemini
			}
		}
	}
	for _, project := range members(root.Find("/projects")) {
		disabled := names(project.Value.Find("/disabledMcpServers"))
		for _, member := range members(project.Value.Find("/mcpServers")) {
			name := nameOf(member)
			isOff := slices.Contains(disabled, name)
			entries = append(entries, listed{name, member.Value.Pack(), nameOf(project), isOff})
		}
	}
	return entries, nil
}

func isGeminiKey(member hujson.ObjectMember) bool {
	return slices.Contains([]string{"httpUrl", "includeTools", "excludeTools", "trust"}, nameOf(member))
}

func members(value *hujson.Value) []hujson.ObjectMember {
	if value != nil {
		if object, ok := value.Value.(*hujson.Object); ok {
			return object.Members
		}
	}
	return nil
}

func nameOf(member hujson.ObjectMember) string { return member.Name.Value.(hujson.Literal).String() }

func names(value *hujson.Value) (list []string) {
	if value != nil {
		_ = json.Unmarshal(value.Pack(), &list) // anything else names nothing
	}
	return list
}

func (in *importer) add(entry listed) {
	c := &conversion{importer: in, listed: entry}
	server, err := c.convert()
	name := in.freeName(entry)
	if err == nil {
		alone := Config{Servers: map[string]Server{name: server}}
		err = cmp.Or(alone.checkNames(), alone.checkServer("", server))
	}
	if err != nil {
		in.note("%s was left out: %v", entry.name, err)
		return
	}
	if name != entry.name {
		in.note("%s is named %s here", entry.name, name)
	}
	for _, note := range c.notes {
		in.note("%s: %s", name, note)
	}
	in.Servers[name] = in.withoutSecrets(name, server)
}

// freeName returns a name that a source may have, and that no earlier entry has.
func (in *importer) freeName(entry listed) string {
	isTaken := func(name string) bool {
		_, taken := in.Servers[name]
		return taken
	}
	name := entry.name
	if isTaken(name) && entry.project != "" {
		name += "-" + filepath.Base(entry.project)
	}
	return numbered(strings.ReplaceAll(name, ":", "-"), isTaken)
}

// numbered adds a number to a name that is taken.
func numbered(name string, isTaken func(string) bool) string {
	free := name
	for n := 2; isTaken(free); n++ {
		free = fmt.Sprint(name, "-", n)
	}
	return free
}
