package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	bareVariable    = regexp.MustCompile(`\$([A-Za-z_]\w*)`)
	foreignVariable = regexp.MustCompile(`\$\{[^}]*\}?`)
	withDefault     = regexp.MustCompile(`\$\{\w+:-([^}]*)\}`)
	notInSecretName = regexp.MustCompile(`[^\w.-]+`)
)

func (c *conversion) translateAll(values map[string]scalar) map[string]string {
	translated := map[string]string{}
	for _, key := range sortedKeys(values) {
		translated[key] = c.translate(string(values[key]))
	}
	return translated
}

// translate turns another program's variables into ours.
func (c *conversion) translate(text string) string {
	switch c.dialect {
	case codex:
		return strings.ReplaceAll(text, "${", "$${")
	case gemini:
		text = bareVariable.ReplaceAllString(text, "$${$1}")
	}
	return foreignVariable.ReplaceAllStringFunc(text, c.translateVariable)
}

func (c *conversion) translateVariable(match string) string {
	project := cmp.Or(c.listed.project, c.folder)
	kind, name, _ := strings.Cut(strings.Trim(match, "${}"), ":")
	switch kind {
	case "env":
		match = "${" + name + "}"
	case "input":
		name = notInSecretName.ReplaceAllString(name, "-")
		c.notes = append(c.notes, "the editor asked for a value; give it with: drawbridge secrets set "+name)
		match = "${secret:" + name + "}"
	case "workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR":
		return project
	case "workspaceFolderBasename":
		return filepath.Base(project)
	case "userHome":
		return Config{}.path("~/")
	case "/", "pathSeparator":
		return string(filepath.Separator)
	}

	if name == "" && c.isFilledInByServer(kind) {
		return "$" + match // escaped, so that the server gets it as it is
	}
	if !reference.MatchString(match) && c.err == nil {
		c.err = fmt.Errorf("the variable ${%.40s…} has no counterpart", kind)
	}
	return match
}

// isFilledInByServer reports whether the entry's own env sets a variable, other than from a variable of the same name.
// A proxy such as mcp-remote fills in its own arguments from there.
func (c *conversion) isFilledInByServer(name string) bool {
	value, isSet := c.foreign.Env[name]
	refersToItself := strings.Contains(string(value), "$"+name) || strings.Contains(string(value), name+"}")
	return isSet && !refersToItself
}
