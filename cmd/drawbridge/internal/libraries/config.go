package libraries

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const byteOrderMark = "\ufeff"

var plainPath = regexp.MustCompile(`^[\w./-]+$`)

// withFolder returns a config's text with a folder first in libraries.folders. It edits the text, since encoding the
// document again would lose the owner's layout.
func withFolder(config []byte, folder string) ([]byte, error) {
	text, hasMark := strings.CutPrefix(string(config), byteOrderMark)
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, err
	}

	item := folder
	if !plainPath.MatchString(folder) {
		item = strconv.Quote(folder)
	}
	e := editor{lines: strings.SplitAfter(text, "\n"), newline: "\n"}
	if strings.Contains(text, "\r\n") {
		e.newline = "\r\n"
	}
	e.addFolder(&document, item)

	edited := strings.Join(e.lines, "")
	if !addsOnly(text, edited, folder) {
		return nil, invalidf("the config's layout cannot be edited safely; "+
			"put %s under libraries.folders yourself, and run the command again", item)
	}
	if hasMark {
		edited = byteOrderMark + edited
	}
	return []byte(edited), nil
}

// addsOnly reports whether an edited config means the same as before, but for one more folder.
func addsOnly(before, after, folder string) bool {
	type meaning struct {
		Libraries struct {
			Folders []string
			Rest    map[string]any `yaml:",inline"`
		}
		Rest map[string]any `yaml:",inline"`
	}
	var want, got meaning
	if yaml.Unmarshal([]byte(before), &want) != nil || yaml.Unmarshal([]byte(after), &got) != nil {
		return false
	}
	want.Libraries.Folders = slices.Insert(want.Libraries.Folders, 0, folder)
	return reflect.DeepEqual(want, got)
}

// An editor inserts text into a YAML file, at the places of its nodes.
type editor struct {
	lines   []string
	newline string
}

func (e *editor) addFolder(document *yaml.Node, item string) {
	root := &yaml.Node{Column: 1}
	if len(document.Content) > 0 && document.Content[0].Kind == yaml.MappingNode {
		root = document.Content[0]
	}
	librariesKey, libraries := child(root, "libraries")
	foldersKey, folders := child(libraries, "folders")
	list := "[" + item + "]"

	switch {
	case libraries == nil && isFlow(root):
		e.prependToFlow(root, `"libraries": {"folders": `+list+"}")
	case libraries == nil:
		e.insertLines(e.endOf(root), root.Column, "libraries:", "  folders: "+list)
	case libraries.Tag == "!!null":
		e.replaceNull(libraries, "{folders: "+list+"}")
	case folders == nil && isFlow(libraries):
		e.prependToFlow(libraries, "folders: "+list)
	case folders == nil:
		e.insertLines(librariesKey.Line, libraries.Column, "folders: "+list)
	case folders.Tag == "!!null":
		e.replaceNull(folders, list)
	case isFlow(folders):
		e.prependToFlow(folders, item)
	default:
		e.insertLines(foldersKey.Line, folders.Column, "- "+item)
	}
}

// child returns the key and the value of an entry of a mapping, or nil for both.
func child(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	if mapping == nil {
		return nil, nil
	}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

// endOf returns the number of the last line of the document that root is in.
func (e *editor) endOf(root *yaml.Node) int {
	for i, line := range e.lines {
		isMarker := strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")
		if isMarker && root.Line > 0 && i >= root.Line {
			return i
		}
	}
	return len(e.lines)
}

// insertLines adds lines after a line, starting at a column. Lines and columns count from 1.
func (e *editor) insertLines(after, column int, lines ...string) {
	after = min(after, len(e.lines))
	last := &e.lines[after-1]
	if *last != "" && !strings.HasSuffix(*last, "\n") {
		*last += e.newline
	}
	for _, line := range lines {
		*last += strings.Repeat(" ", column-1) + line + e.newline
	}
}

// prependToFlow adds a first entry to a list or a mapping that is written in brackets.
func (e *editor) prependToFlow(node *yaml.Node, entry string) {
	if len(node.Content) > 0 {
		entry += ", "
	}
	e.splice(node, func(before, rest string) string {
		inside := strings.IndexAny(rest, "[{") + 1
		return before + rest[:inside] + entry + rest[inside:]
	})
}

// replaceNull puts a value in place of "null", "~" or nothing.
func (e *editor) replaceNull(node *yaml.Node, value string) {
	e.splice(node, func(before, rest string) string {
		return strings.TrimRight(before, " ") + " " + value + strings.TrimPrefix(rest, node.Value)
	})
}

// splice rewrites the line of a node, given the text before the node and the rest.
func (e *editor) splice(node *yaml.Node, rewrite func(before, rest string) string) {
	index := min(node.Line, len(e.lines)) - 1
	line := []rune(e.lines[index])
	column := min(node.Column-1, len(line))
	e.lines[index] = rewrite(string(line[:column]), string(line[column:]))
}
