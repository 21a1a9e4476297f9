package workspace

import (
	"encoding/json"
	"strings"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// object returns the schema of an object that has no other properties than the given ones.
func object(required, properties string) json.RawMessage {
	return json.RawMessage(`{"type": "object", "additionalProperties": false, ` +
		`"required": [` + required + `], "properties": {` + properties + `}}`)
}

// list returns a property that is a list of objects.
func list(name, properties string) string {
	return `"` + name + `": {"type": "array", "items": {"type": "object", "properties": {` + properties + `}}}`
}

// listOf returns the schema of a result that has a list, which may be truncated.
func listOf(name, properties string, others ...string) json.RawMessage {
	fields := append([]string{list(name, properties), `"truncated": {"type": "boolean"}`}, others...)
	return object(`"`+name+`", "truncated"`, strings.Join(fields, ", "))
}

const (
	filePath   = `"path": {"type": "string", "description": "Relative, such as notes/plan.md."}`
	folderPath = `"path": {"type": "string", "description": "A folder. Default: the top."}`
	glob       = `"glob": {"type": "string", "description": "Only files with such a name, such as *.md."}`
	encoding   = `"encoding": {"enum": ["text", "base64"], "description": "Default text, which is UTF-8."}`
)

// definitions are the five tools. A change to one voids the approvals that wait for it.
var definitions = []tool.Definition{
	{
		Name:        "list",
		Description: "List the files and folders in a workspace folder, up to 2,000.",
		InputSchema: object(``, folderPath+`, "recursive": {"type": "boolean"}, `+glob),
		OutputSchema: listOf("entries", `"path": {"type": "string"}, "type": {"type": "string"}, `+
			`"size": {"type": "integer"}, "modified": {"type": "string"}`),
	},
	{
		Name: "read",
		Description: "Read a workspace file's content and version.\n\n" +
			"It returns up to 4 MiB. If there is more, read again from next_offset.",
		InputSchema: object(`"path"`, filePath+`, "offset": {"type": "integer", "minimum": 0}, `+
			`"limit": {"type": "integer", "minimum": 4, "description": "In bytes."}, `+encoding),
		OutputSchema: object(`"content", "version", "size"`,
			`"content": {"type": "string"}, "version": {"type": "string"}, `+
				`"size": {"type": "integer"}, "next_offset": {"type": "integer"}`),
	},
	{
		Name: "search",
		Description: "Search the text of workspace files for a regular expression, like grep. " +
			"It finds up to 500 lines.",
		InputSchema: object(`"pattern"`, `"pattern": {"type": "string", "maxLength": 500, `+
			`"description": "RE2 syntax. Start with (?i) to ignore case."}, `+folderPath+`, `+glob),
		OutputSchema: listOf("matches",
			`"path": {"type": "string"}, "line": {"type": "integer"}, "text": {"type": "string"}`,
			list("unsearched", `"path": {"type": "string"}, "reason": {"type": "string"}`)),
	},
	{
		Name: "write",
		Description: "Create or replace a workspace file. To replace one, give the version that read returned.\n\n" +
			"It fails if the file has changed since.",
		InputSchema: object(`"path", "content"`, filePath+`, "content": {"type": "string"}, `+
			`"version": {"type": ["string", "null"], "description": "Leave it out for a new file."}, `+encoding),
		OutputSchema: object(`"version"`, `"version": {"type": "string"}`),
	},
	{
		Name: "delete",
		Description: "Delete a workspace file, given the version that read returned.\n\n" +
			"It fails if the file has changed since.",
		InputSchema: object(`"path", "version"`, filePath+`, "version": {"type": "string"}`),
		Annotations: json.RawMessage(`{"destructiveHint": true}`),
	},
}
