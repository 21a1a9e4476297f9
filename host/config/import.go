package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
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
	// isDisabled says that the file turns the server off, outside the server's own entry.
	isDisabled bool
}

// An importer reads one file, and gathers what it converts.
type importer struct {
	Imported
	dialect dialect
	// folder is the project that the file belongs to, or else the folder that it is in.
	folder    string
	isProject bool
	// takenSecrets are the names of the secrets that exist already.
	takenSecrets []string
}

// Import reads the server list of Claude Desktop, Claude Code, Cursor, VS Code, Gemini CLI or Codex. An entry that
// cannot be converted is left out with a note. No secret gets one of the names that are taken.
func Import(path string, takenSecrets ...string) (Imported, error) {
	data, err := readFile(path, maxImportSize)
	if err != nil {
		return Imported{}, err
	}
	in := &importer{
		Imported:     Imported{Servers: map[string]Server{}, Secrets: map[string]string{}},
		takenSecrets: takenSecrets,
	}
	entries, err := in.read(path, data)
	if err != nil {
		return Imported{}, origin{file: path}.wrap(err)
	}
	for _, entry := range entries {
		in.add(entry)
	}
	if len(in.Servers) == 0 {
		const none = `it has no enabled server under "mcpServers", "servers" or "mcp_servers"`
		reasons := slices.Insert(in.Notes, 0, none)
		return Imported{}, origin{file: path}.errorAt(noLine, "%s", strings.Join(reasons, "; "))
	}
	return in.Imported, nil
}

func (in *importer) note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.Contains(in.Notes, note) {
		in.Notes = append(in.Notes, note)
	}
}

// add converts and checks one entry, or notes why it is left out.
func (in *importer) add(entry listed) {
	name := in.freeName(entry)
	c := &conversion{importer: in, listed: entry}
	server, err := c.convert()
	if err == nil {
		err = checkAlone(name, server)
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

// checkAlone checks a server as if it were the only one in a config.
func checkAlone(name string, server Server) error {
	alone := Config{Servers: map[string]Server{name: server}}
	return cmp.Or(alone.checkSourceNames(), alone.checkServer("", server))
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
