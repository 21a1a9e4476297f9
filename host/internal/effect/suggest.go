package effect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
)

// Suggest returns, for each tool of a source that changes or deletes and has no declared read, the read that its name
// and its parameters make likely, as a line of config.
func Suggest(source bridge.SourceReport) (suggestions []string) {
	for _, write := range source.Tools {
		_, short := SplitName(write.Tool)
		name := parseToolName(short)
		if write.Path != "gated" || write.HasBefore || name.kind == actions.Concerns {
			continue
		}
		for _, read := range source.Tools {
			if isLikelyPair(name, write, read) {
				suggestions = append(suggestions, suggestion(short, read))
				break
			}
		}
	}
	return suggestions
}

func isLikelyPair(writeName toolName, write, read bridge.ToolReport) bool {
	_, short := SplitName(read.Tool)
	name := parseToolName(short)
	identifies := func(parameter string) bool {
		id, isIdentifier := identifierOf(parameter)
		return isIdentifier && id.isOf(name.noun())
	}
	isUnknown := func(parameter string) bool { return !slices.Contains(write.Required, parameter) }
	getsSameKind := name.gets && !name.lists && name.noun() == writeName.noun()
	return read.Path == "direct" && getsSameKind &&
		slices.ContainsFunc(read.Required, identifies) && !slices.ContainsFunc(read.Required, isUnknown)
}

func suggestion(write string, read bridge.ToolReport) string {
	var arguments []string
	for _, name := range read.Required {
		arguments = append(arguments, name+": $arguments."+name)
	}
	_, short := SplitName(read.Tool)
	return fmt.Sprintf("%s: {before: {tool: %s, arguments: {%s}}}", write, short, strings.Join(arguments, ", "))
}
